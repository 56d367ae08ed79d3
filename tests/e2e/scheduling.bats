#!/usr/bin/env bats
# Where steps run: within the cores and make's jobs, and on workers.
load helpers
load gpu_helpers

# Puts a tool into bin/ that logs its start and end.
slow_tool() {
  mkdir -p bin
  printf '#!/bin/sh\necho 1 >>%s/events; sleep 0.4; echo -1 >>%s/events\nexec %s "$@"\n' \
    "$PWD" "$PWD" "$(command -v "$1")" >"bin/$1"
  chmod +x "bin/$1"
  : >events
}
most_at_once() { awk '{ now += $1; if (now > most) most = now } END { print most }' events; }

write_units() {
  for unit in $(seq "$1"); do echo "int unit$unit;" >"u$unit.c"; done
}

@test "make -j100 runs no more steps at once than there are slots" {
  slow_tool as
  write_units 8
  CUBBY_JOBS=2 PATH=$PWD/bin:$PATH make -s -j100 CC="cubby gcc" u{1..8}.o
  expect_all miss 8
  expect_equal "$(wc -l <events)" 16
  [ "$(most_at_once)" -le 2 ]
}

@test "a file's architectures run side by side, as far as make's jobserver allows" {
  needs clang++-15
  # Each waits a while for the other, so the two overlap whenever they may.
  mkdir bin
  cat >bin/lld <<EOF
#!/bin/sh
echo 1 >>$PWD/events
for _ in \$(seq "\$PATIENCE"); do [ "\$(wc -l <$PWD/events)" -gt 1 ] || sleep 0.1; done
sleep 0.2
echo -1 >>$PWD/events
exec $(command -v lld) "\$@"
EOF
  chmod +x bin/lld
  echo '__attribute__((device)) int cell;' >a.hip
  printf 'all:\n\t+cubby clang++-15 -B bin -nogpuinc -nogpulib --offload-arch=gfx906 --offload-arch=gfx908 -c a.hip\n' >Makefile
  for case in "1 5 1" "2 300 2"; do
    read -r jobs patience expected <<<"$case"
    : >events
    new_client
    CUBBY_JOBS=8 PATIENCE=$patience run -0 make -s "-j$jobs"
    expect_equal "$output" ""
    expect miss
    expect_equal "$(most_at_once)" "$expected"
  done
}

@test "auto fills the local slots, and sends the rest to workers" {
  needs nvcc
  start_server
  export CUBBY_EXEC=auto CUBBY_JOBS=1
  write_kernel a.cu
  nvcc_for "80 86 90" -c a.cu
  expect_equal "$(last '[.steps[].outcome] | unique | join(" ")')" "local remote"
  mv a.o mixed.o
  new_client
  CUBBY_REMOTE='' nvcc_for "80 86 90" -c a.cu
  cmp a.o mixed.o
}

@test "with ship_toolchain off, a step goes only to a worker that has the tools" {
  export CUBBY_EXEC=remote CUBBY_SHIP_TOOLCHAIN=false
  printf '#include <stdio.h>\nint v = VALUE;\n' >a.c
  start_server
  like_bare miss a.o gcc -DVALUE=1 -c a.c
  expect_equal "$(last '.steps[0].outcome')" local
  expect_match "$(last .reason)" "ship_toolchain is off"
  stop_server

  seeds=$({
    cubby fingerprint --json gcc | jq -r '.parts[].files[].path' | grep -vx /usr/include
    ldd "$(gcc -print-prog-name=cc1)" "$(command -v as)" | grep -o '/[^ ]*\.so[^ ]*'
    printf '%s\n' /usr/include/{stdio,stdc-predef,features*}.h "$(gcc -print-file-name=include)"
  } | xargs realpath | sort -u | paste -sd,)
  start_server --seed "$seeds"
  for _ in {1..600}; do grep -q '"seeded"' "$BATS_TEST_TMPDIR/cubbyd.log" || sleep 0.1; done
  like_bare miss a.o gcc -DVALUE=2 -c a.c
  expect_equal "$(last '.steps[0].outcome + " " + .cause + (.reason | sub("[^;]*"; ""))')" "remote flags_changed"
}

@test "a frozen server costs one deadline, not one for each file" {
  start_server
  write_units 4
  kill -STOP "$SERVER_PID"
  for unit in 1 2 3 4; do
    CUBBY_REMOTE_TIMEOUT=1 CUBBY_EXEC=remote like_bare miss "u$unit.o" gcc -c "u$unit.c"
  done
  kill -CONT "$SERVER_PID"
  expect_equal "$(grep -c 'no answer within 1000 ms; it is skipped' "$CUBBY_LOG")" 4
}

@test "twenty clients that ask for one cold object cause one compile" {
  start_server
  printf '#include <string>\nstd::string text;\n' >a.cpp
  clients=()
  for client in {1..20}; do
    STORES+=("$BATS_TEST_TMPDIR/client$client")
    CUBBY_DIR=${STORES[-1]} CUBBY_EXEC=remote cubby g++ -c a.cpp 3>&- &
    clients+=($!)
  done
  for pid in "${clients[@]}"; do wait "$pid"; done
  jq -se '[.[].steps[].outcome] | length > 0 and all(. != "local")' "$CUBBY_LOG"
  expect_equal "$(grep -c '"event":"action"' "$BATS_TEST_TMPDIR/cubbyd.log")" 1
}
