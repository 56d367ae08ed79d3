#!/usr/bin/env bats
# A few fixed seeds of tests/differential/run, which docs/testing.md describes.
load helpers
all_need python3 perl

# play OPTION... prints the totals, or a fault with its history.
play() {
  TMPDIR=$BATS_TEST_TMPDIR PYTHONDONTWRITEBYTECODE=1 \
    "$BATS_TEST_DIRNAME/../differential/run" --jobs 2 "$@"
}

# with_faulty_cubby puts a stand-in for cubby into BIN_DIR. Standard input has the lines that it
# runs after the real one.
with_faulty_cubby() {
  mkdir faulty
  ln -s "$BIN_DIR/cubbyd" faulty
  {
    printf '#!/bin/bash\n%q "$@"\nstatus=$?\n' "$BIN_DIR/cubby"
    cat
    # shellcheck disable=SC2016 # The script expands it.
    echo 'exit $status'
  } >faulty/cubby
  chmod +x faulty/cubby
  BIN_DIR=$PWD/faulty
}

@test "gcc matches the bare compiler after any changes" {
  play --seed 1 --compilers gcc --episodes 10 --rounds 15
}

@test "clang matches the bare compiler after any changes" {
  play --seed 2 --compilers clang --episodes 8 --rounds 15
}

@test "hipcc matches the bare compiler after any changes" {
  needs hipcc
  play --seed 3 --compilers hipcc --episodes 2 --rounds 4
}

@test "nvcc matches the bare compiler after any changes" {
  needs nvcc
  play --seed 4 --compilers nvcc --episodes 2 --rounds 3
}

@test "a changed object, a stray file, a message and an exit code are each a fault" {
  real=$BIN_DIR
  while IFS='|' read -r kind line; do
    rm -rf faulty
    BIN_DIR=$real
    with_faulty_cubby <<<"[[ \$* != *unit.c* ]] || $line"
    run -1 play --seed 1 --compilers gcc --episode 1 --rounds 1
    expect_match "$output" "FAULT: $kind wrong after miss"
    expect_match "$output" "--seed 1 --rounds 1 --compilers gcc --episode 1"
  done <<'END'
.o|echo >>unit.o
.tmp|touch stray.tmp
stderr|echo note >&2
exit code|status=3
END
}

@test "a cache that never hits does not pass" {
  with_faulty_cubby <<<"[[ \$* != *unit.c* ]] || $(printf %q "$BIN_DIR/cubby") clear >/dev/null"
  run -1 play --seed 1 --compilers gcc --episode 1 --rounds 1
  expect_match "$output" "no call of gcc was a hit"
}
