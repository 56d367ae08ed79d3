#!/usr/bin/env bats
# `cubby export` and `cubby import`. Hostile packs are in tests/unit/server/pack_test.c.
# shellcheck disable=SC2030,SC2031 # Each test is a subshell.
load helpers
load signing

setup() {
  cubby_setup
  start_signing
  BUCKET=$CUBBY_REMOTE
  unset CUBBY_REMOTE CUBBY_TRUST_KEYS
}

# exported FILTER ARG... and imported FILTER FILE apply a jq filter to the answer.
exported() { cubby export --json "${@:2}" | jq -r "$1"; }
imported() { cubby import --json "${@:2}" | jq -r "$1"; }

@test "a pack gives a fresh machine the hit, and the record that explains its next miss" {
  on ci main-ci
  build miss
  run -0 cubby export "new folder/a.pack"
  expect_match "$output" "Exported 6 entries to new folder/a.pack"
  expect_equal "$(ls -A "new folder")" a.pack
  fresh
  expect_equal "$(imported '[.entries, .blobs, .refused] | @text' new*/a.pack)" "[6,1,0]"
  run -0 cubby import new*/a.pack
  expect_match "$output" "The store had 6 entries already."
  echo '#define LIMIT 11' >limit.h
  like_bare miss unit.o "${BUILD[@]}"
  expect_match "$(last .reason)" "limit.h changed"
  echo '#define LIMIT 10' >limit.h
  build hit
  expect_equal "$(last .found_by)" manifest
}

@test "--used has what was hit or made since the import or the zeroing, also after a restart" {
  echo 'int other;' >other.c
  build miss
  cubby gcc -c other.c
  both=$(exported .entries all.pack --used)
  cubby stats --zero
  expect_equal "$(exported .entries --used none.pack)" 0
  cubby stop
  build hit
  expect_equal "$(last .found_by)" recall
  cubby stop
  expect_equal "$(exported .entries all.pack)" "$both"
  expect_equal "$(exported .entries one.pack --used)" 6
  cubby import none.pack
  expect_equal "$(exported .entries none.pack --used)" 0

  fresh
  cubby import one.pack
  build hit
  like_bare miss other.o gcc -c other.c
}

@test "a pack that goes from run to run does not grow, whatever is edited" {
  for run in 1 2 3; do
    fresh
    [ ! -e ci.pack ] || cubby import ci.pack
    build "$([ "$run" = 1 ] && echo miss || echo hit)"
    echo "int run_$run;" >edited.c
    cubby gcc -c edited.c
    counts[run]=$(exported .entries ci.pack --used)
  done
  expect_equal "${counts[*]}" "12 12 12"
}

@test "after a run that only hits, the pack still has the steps that a host-only edit needs" {
  needs nvcc
  kernel() { printf '__global__ void k(int *p) { *p = 1; }\nint %s() { return 1; }\n' "$1" >k.cu; }
  kernel host_one
  cubby nvcc -arch=sm_80 -c k.cu
  mv k.o first.o
  entries=$(exported .entries ci.pack --used)
  fresh
  cubby import ci.pack
  cubby nvcc -arch=sm_80 -c k.cu
  expect_equal "$(last .found_by)" manifest
  cmp k.o first.o
  expect_equal "$(exported .entries ci.pack --used)" "$entries"
  fresh
  cubby import ci.pack
  kernel host_two
  cubby nvcc -arch=sm_80 -c k.cu
  expect partial source_changed
  expect_equal "$(ran)" "cicc:compute_80 cudafe++ gcc"
  expect_has host_two k.o
}

@test "trust_keys and the namespace decide what is taken, and exporting again signs nothing" {
  on ci main-ci
  build miss
  cubby export signed.pack
  CUBBY_SIGN_KEY='' cubby export unsigned.pack
  CUBBY_SIGN_KEY=$TEAM/stranger.key cubby export stranger.pack
  # A dependency file changes no step, so the new manifest is made here, from the imported step.
  fresh main-ci
  cubby import unsigned.pack
  like_bare hit other.o gcc -O1 -MD -c unit.c -o other.o
  expect_equal "$(last .found_by)" steps
  cubby export laundered.pack

  export CUBBY_TRUST_KEYS=$TRUSTED
  fresh
  run -0 cubby import unsigned.pack
  expect_match "$output" "Refused 6 entries: it is not signed, and trust_keys is set"
  run -0 cubby import stranger.pack
  expect_match "$output" "Refused 6 entries: its signer is not in trust_keys: $(<"$TEAM/stranger.pub")"
  CUBBY_NAMESPACE=other run -0 cubby import signed.pack
  expect_match "$output" "Refused 6 entries: it was made for another namespace"
  run -0 cubby import laundered.pack
  expect_match "$output" "Refused 1 entry: main-ci built it from an entry whose signer is not in trust_keys: unsigned"
  build miss

  fresh stranger
  cubby import signed.pack
  cubby export carried.pack
  fresh
  expect_equal "$(imported '[.entries, .refused] | @text' carried.pack)" "[6,0]"
  build hit
}

@test "a server's decision holds, whether it is heard before the import or after it" {
  start_server --workers 0
  server=$CUBBY_REMOTE
  on ci main-ci
  poison
  cubby export bad.pack
  fresh main-ci
  build hit wrong
  cubby export fetched.pack
  CUBBY_TRUST_KEYS=$TRUSTED run -0 cubby import fetched.pack
  expect_match "$output" "it is not signed"
  cubbyctl revoke "$KEY" --note wrong

  fresh
  run -0 cubby import bad.pack
  expect_match "$output" "has been withdrawn"
  build miss
  # This store has heard the decision, and then dropped it.
  cubby clear
  cubby import bad.pack
  build miss

  # This one has asked the server before, which had nothing to tell so young a store.
  fresh
  cubby start
  unset CUBBY_REMOTE
  cubby stop
  cubby import bad.pack
  build hit wrong
  CUBBY_REMOTE=$server build miss
}

@test "a bucket's decisions hold, but not against what was released or made again, and nothing imported is uploaded" {
  on ci main-ci
  build miss
  cubby export ci.pack
  export CUBBY_REMOTE=$BUCKET
  fresh nightly-ci
  cubby import ci.pack
  build hit
  expect_equal "$(says '.entries | length' entries)" 0

  fresh main-ci
  build miss
  key=$(last .key)
  admin quarantine "$key" --note doubt
  fresh
  expect_equal "$(imported '.refused > 0' ci.pack)" true
  admin release "$key"
  fresh
  expect_equal "$(imported .refused ci.pack)" 0

  admin revoke "$key" --note wrong
  admin revoke --writer main-ci --note stolen
  fresh
  expect_equal "$(imported .entries ci.pack)" 0
  fresh
  CUBBY_REMOTE='' cubby import ci.pack
  build miss

  rm "$TEAM/main-ci.key"
  cubbyctl key new main-ci --file "$TEAM/main-ci.key"
  CUBBY_SIGN_KEY=$TEAM/main-ci.key cubby export renewed.pack --used
  fresh
  cubby import renewed.pack
  build hit
}

@test "a pack that does not fit gives its most recently used entries, and says so" {
  for name in old new; do
    head -c 600000 /dev/urandom >"$name.bin"
    echo "__asm__(\".incbin \\\"$name.bin\\\"\");" >"$name.c"
    cubby gcc -c "$name.c"
  done
  cubby export ci.pack
  fresh
  export CUBBY_MAX_SIZE=1M
  run -0 cubby import ci.pack
  expect_match "$output" "the pack does not fit in max_size"
  expect_equal "$(cubby stats --json | jq '.store | .size <= .max_size')" true
  like_bare hit new.o gcc -c new.c
  like_bare miss old.o gcc -c old.c
}

@test "a file that is no whole pack is refused with the cause, and the store keeps what it has" {
  refused() {
    run -1 cubby import "$1"
    expect_match "$output" "$2"
  }
  build miss
  cubby export ci.pack
  : >empty
  tar -cf tar unit.c
  head -c -1 ci.pack >short
  sed '1s/1/2/' ci.pack >later
  sed 's/$/\r/' ci.pack >crlf
  cp ci.pack flipped
  printf XXXX | dd of=flipped bs=1 seek=100 conv=notrunc
  mkfifo fifo
  refused absent "cannot open absent: No such file"
  refused empty "it is empty"
  refused tar "it is not a pack"
  refused crlf "it is not a pack"
  refused short "short: the pack is truncated"
  refused later "in a later format"
  refused flipped "fails its checksum"
  refused fifo "not a plain file"
  refused . "not a plain file"
  expect_equal "$(exported .entries ci.pack --used)" 6
  build hit
}

@test "an export that fails leaves the old pack, a link stays a link, and a damaged blob is left out" {
  build miss
  echo old >ci.pack
  echo 'no key' >bad.key
  CUBBY_SIGN_KEY=$PWD/bad.key run ! cubby export ci.pack
  expect_match "$output" sign_key
  expect_equal "$(<ci.pack)" old
  run -1 cubby export .
  run -2 cubby export ci.pack --all
  run -2 cubby export --used

  for blob in "$CUBBY_DIR"/store/blobs/*/*; do printf XXXX | dd of="$blob" bs=1 seek=50 conv=notrunc; done
  ln -s ci.pack link
  expect_equal "$(exported '[.entries, .blobs] | @text' link)" "[4,0]"
  [ -L link ]
  fresh
  expect_equal "$(imported .entries ci.pack)" 4
  build miss
}

@test "the sample of each format opens whole" {
  for sample in "$BATS_TEST_DIRNAME"/../stores/packs/*.pack; do
    fresh
    expect_equal "$(CUBBY_TRUST_KEYS=$(<"${sample%.pack}.pub") imported '[.entries, .blobs, .refused] | @text' "$sample")" \
      "[6,1,0]"
    expect_equal "$(tail -c +33 "$CUBBY_DIR"/store/blobs/*/* | zstd -d | grep -ac sample_function)" 1
  done
}
