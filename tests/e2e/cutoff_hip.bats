#!/usr/bin/env bats
# clang's back end is skipped where an edit leaves HIP's device code as it was.
load helpers
load cutoff
load cutoff_hip

setup() {
  hip_setup
  echo 'inline int host_limit() { return __LINE__; }' >common.h
  cat >k.hip <<'END'
#include "runtime.h"
#include "common.h"
static __device__ int factor = FACTOR;
static __global__ void scale(int *values) { int unused; asm volatile("s_nop 0"); *values *= factor; }
int launch(int *values) { scale<<<1, 32>>>(values); return host_limit(); }
END
  BUILD=("${HIP[@]}" --offload-arch=gfx90a -Wall -MD -DFACTOR=3 -c -o k.o)
}

move_lines() { sed -i '1i // a comment' common.h k.hip; }

@test "after host edits, another checkout skips the back end through a server, and audits agree" {
  unset CUBBY_SHIP_SOURCES
  start_server
  mkdir -p main/.git branch/.git
  cp ./*.h k.hip main
  move_lines
  cp ./*.h k.hip branch
  (cd main && cubby "${BUILD[@]}" "$PWD/k.hip" 2>/dev/null)
  new_client
  cd branch
  like_full k.o "${BUILD[@]}" -DBUILD_NUMBER=2 "$PWD/k.hip"
  expect_has 'branch/k.hip:5:' cut.err
  expect_equal "$(cut_off)" clang:gfx90a
  [[ $(ran) != *gfx90a* ]]
  cubby stop
  cubbyctl audit k.o
  expect_equal "$(cubbyctl reports --json | jq '.reports | length')" 0

  # Whatever withdraws the first compile's step withdraws all that came from its code.
  cubbyctl revoke ../main/k.o
  move_lines
  cubby "${BUILD[@]}" "$PWD/k.hip" 2>/dev/null
  expect_match "$(ran)" clang:gfx90a
}

@test "verify finds a forged product, and the right one takes its place" {
  cubby stats >/dev/null
  "$BIN_DIR/../tests/forge" swap 'clang back end' common.h cubby "${BUILD[@]}" k.hip 2>/dev/null
  move_lines
  CUBBY_VERIFY=1 run cubby "${BUILD[@]}" k.hip
  expect_equal "$(last .cause)" disproved
  move_lines
  like_full k.o "${BUILD[@]}" k.hip
  expect_equal "$(cut_off)" clang:gfx90a
}

@test "a source that is saved between the real run and the probe does not get the older code" {
  gcc -D_GNU_SOURCE -shared -fPIC "$BATS_TEST_DIRNAME/gate.c" -o "$BATS_TEST_TMPDIR/gate.so"
  cubby stats >/dev/null # The daemon starts outside the gate.
  local build=("${HIP[@]}" --offload-arch=gfx90a --cuda-device-only -DFACTOR=3 -c k.hip -o k.o) call
  export GATE=g$BASHPID
  gated() { LD_AUDIT=$BATS_TEST_TMPDIR/gate.so "$@"; }
  # Under `verify`, as on a unit's first compile, the probe comes last.
  CUBBY_VERIFY=1 GATE_START='* -disable-llvm-passes *' gated cubby "${build[@]}" 3>&- &
  call=$!
  poll 3000 0.01 pgrep -x "$GATE-start"
  sed -i 's/\*= factor/+= factor/' k.hip
  kill -USR2 "$(pgrep -x "$GATE-start")"
  wait "$call"
  gated like_full k.o "${build[@]}"
  expect_match "$(ran)" clang:gfx90a
}

@test "a unit that uses the date compiles in full" {
  echo '__device__ char built[] = __DATE__;' >>k.hip
  cubby "${BUILD[@]}" k.hip 2>/dev/null
  move_lines
  cubby "${BUILD[@]}" k.hip 2>/dev/null
  expect_match "$(ran)" clang:gfx90a
}

@test "by clang's own table, no warning that is listed as the front end's includes one of the back end" {
  local listed tree
  listed=$(sed -n '/front_end_warnings =/,/;/p' "$BATS_TEST_DIRNAME/../../client/drivers/clang_form.c" |
    grep -oP '"\K-W[^"]+')
  tree=$("$("${HIP[0]}" -print-prog-name=diagtool | tail -n 1)" tree --internal)
  # Prints each group that a message about a function or its assembly lies in, at any depth.
  awk '{ depth = match($0, /[^ ]/); group[depth] = $1 }
    $1 ~ /_fe_(backend_(frame|optim|plugin|resource|warning)|frame|inline_asm|linking|source_mgr)|data_misexpect/ {
      for (i = 1; i < depth; i += 2) print group[i] }' <<<"$tree" >back_end
  expect_has -Wpass-failed back_end
  expect_match "$listed" -Wunused
  for row in $listed; do expect_lacks "$row" back_end; done
}
