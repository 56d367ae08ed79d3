#!/usr/bin/env bats
# What a compile on workers sends after an edit.
load helpers
load gpu_helpers

await_uploads() {
  until cubby stats --json | jq -en 'input | .remote.uploads_pending == 0' >/dev/null; do sleep 0.05; done
}

received() {
  local address
  await_uploads
  address=$(jq -Rr 'fromjson? | select(.event == "listening") | .http' "$BATS_TEST_TMPDIR/cubbyd.log")
  curl --silent --noproxy '*' --fail "http://$address/metrics" |
    awk '$1 == "cubby_received_bytes_total" { print $2 }'
}

on_workers() {
  CUBBY_EXEC=remote cubby "$@"
  expect_equal "$(last '[.steps[].outcome | select(. != "hit")] | unique | join(" ")')" remote
}

# edit_costs_little SOURCE COMMAND... changes host_one to host_two between two compiles.
edit_costs_little() {
  local source=$1 tools first second
  shift
  start_server --http 127.0.0.1:0
  : >"empty.${source##*.}"
  on_workers "$@" -c "empty.${source##*.}"
  tools=$(received)
  new_client
  on_workers "$@" -c "$source" -o a.o
  first=$(($(received) - tools))
  sed -i s/host_one/host_two/ "$source"
  on_workers "$@" -c "$source" -o a.o
  second=$(($(received) - tools - first))
  ((second > 0 && second * 10 <= first)) || fail "$second bytes after $first"
  expect_has host_two a.o

  mv a.o remote.o
  new_client
  CUBBY_REMOTE='' cubby "$@" -c "$source" -o a.o
  cmp a.o remote.o
}

@test "an edit to a CUDA unit uploads a tenth of the first compile at most" {
  needs nvcc
  write_kernel a.cu
  edit_costs_little a.cu nvcc -arch=sm_90
}

@test "an edit to a long C unit uploads a tenth of the first compile at most" {
  seq 2000 | awk '{ printf "int v%d = %d;\n", $1, rand() * 1e9 }' >a.c
  echo 'const char *name = "host_one";' >>a.c
  edit_costs_little a.c gcc
}

@test "blobs that the server has lost since are sent again" {
  start_server
  printf '#include <stdio.h>\nint v = VALUE;\n' >a.c
  on_workers gcc -DVALUE=1 -c a.c
  await_uploads
  find "$BATS_TEST_TMPDIR/server/namespaces/default/blobs" -type f -delete
  CUBBY_EXEC=remote like_bare miss a.o gcc -DVALUE=2 -c a.c
  expect_equal "$(last '.steps[0].outcome')" remote
}

@test "a toolchain in use outlasts what came later, although workers have their own copy" {
  local blob first
  start_server --max-size 30M --workers 1
  printf '__asm__(".incbin \\"ballast\\"");\n' >large.c
  for round in {1..20}; do
    echo "int v = $round;" >a.c
    on_workers gcc -c a.c
    head -c 2M /dev/urandom >ballast
    cubby gcc -c large.c
    first=${first:-$(sha256sum <large.o | cut -c1-64)}
    await_uploads
  done
  blob=$(sha256sum <"$(gcc -print-prog-name=cc1)" | cut -c1-64)
  cd "$BATS_TEST_TMPDIR/server/namespaces/default/blobs"
  ls ./*/"$blob"-*
  run ! ls ./*/"$first"-*
}

@test "an entry is shared although the server has lost its object, which it once had" {
  start_server --workers 0
  echo 'int v;' >a.c
  cubby gcc -c a.c
  await_uploads
  find "$BATS_TEST_TMPDIR/server/namespaces/default/blobs" -type f -delete
  like_bare miss a.o gcc -Wall -c a.c
  new_client
  like_bare hit a.o gcc -Wall -c a.c
}

@test "a toolchain's first upload shows progress on a terminal, and later ones do not" {
  start_server
  export CUBBY_EXEC=remote
  echo 'int a;' >a.c
  echo 'int b;' >b.c
  expect_match "$(script -qec "cubby gcc -c a.c" /dev/null </dev/null)" "sending the toolchain, 0 B of"
  expect_equal "$(script -qec "cubby gcc -c b.c" /dev/null </dev/null)" ""
  expect_all miss 2
}
