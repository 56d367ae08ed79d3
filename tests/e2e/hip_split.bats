#!/usr/bin/env bats
# The setting split_hip, beyond the one case that hip.bats has.
# shellcheck disable=SC2154 # split() sets `parts`.
load helpers
load gpu_helpers
load hip_split
load incident
all_need hipcc

@test "split_hip splits only with the clang release for which that is proven" {
  write_light_unit '*p = 1;'
  SPLIT_NEEDS=hipcc split "${LIGHT[@]}"
  expect_equal "$parts" "$(is_here hipcc-15 && echo back front || echo whole)"
  like_bare hit a.o hipcc "${LIGHT[@]}" -c a.hip
}

@test "split_hip keeps architectures and optimisation levels apart" {
  write_light_unit 'p[0] = p[1] * p[2];'
  split "${LIGHT[@]}"
  echo 'int host_only;' >>a.hip
  split "${LIGHT[@]}" --offload-arch=gfx90a:xnack-
  expect_equal "$parts" "back front front"
  split "${LIGHT[@]}" -O1
  expect_equal "$parts" "back front"
  CUBBY_SPLIT_HIP=yes like_bare miss a.o hipcc "${LIGHT[@]}" -O0 -c a.hip
}

@test "split_hip prints the messages of front end and back end as the bare compiler does" {
  write_light_unit 'int idle;'
  CUBBY_SPLIT_HIP=yes like_bare miss a.o hipcc "${LIGHT[@]}" -Wall -MD -c a.hip
  sed -i '1i // A comment.' a.hip
  CUBBY_SPLIT_HIP=yes like_bare partial a.o hipcc "${LIGHT[@]}" -Wall -MD -c a.hip

  write_light_unit '#pragma clang loop unroll(full)' 'while (*p) { *p++ = 1; __builtin_amdgcn_s_barrier(); }'
  split "${LIGHT[@]}" -Wno-pass-failed
  expect_equal "$parts" "back front whole"
  sed -i '1i #pragma clang diagnostic warning "-Wpass-failed"' a.hip
  split "${LIGHT[@]}" -Wno-pass-failed 2>messages
  expect_equal "$parts" "front whole"
  expect_has 'a.hip:2:' messages
  hipcc "${LIGHT[@]}" -Wno-pass-failed -c a.hip 2>&1 | diff - messages

  write_light_unit 'asm volatile("no_such_instruction");'
  CUBBY_SPLIT_HIP=yes like_bare bypass a.o hipcc "${LIGHT[@]}" -c a.hip
  write_light_unit '__attribute__((device, warning("avoid"))) void bad(); bad();' '} __attribute__((device, noinline, optnone)) void bad() {'
  CUBBY_SPLIT_HIP=yes like_bare miss a.o hipcc "${LIGHT[@]}" -O0 -c a.hip
}

@test "split_hip leaves other options and embedded files to one compile" {
  write_light_unit '#pragma clang fp contract(off)' 'p[0] = p[1] * p[2] + p[3];'
  for option in -ffp-contract=fast -g -fgpu-rdc -Rpass=inline; do
    split "${LIGHT[@]}" "$option"
    expect_equal "$option $parts" "$option whole"
  done
  echo data >blob
  write_light_unit 'asm volatile(".incbin \"blob\", 0, 4");'
  split "${LIGHT[@]}"
  expect_equal "$parts" whole
  write_light_unit 'asm volatile(".inc" "bin \"blob\", 0, 4");'
  CUBBY_SPLIT_HIP=yes like_bare bypass a.o hipcc "${LIGHT[@]}" -c a.hip
}

@test "split_hip's results are shared with, and verified by, compiles in one piece" {
  start_server
  write_light_unit 'p[0] = p[1] * p[2];'
  split "${LIGHT[@]}"
  echo 'int host_only;' >>a.hip
  split "${LIGHT[@]}"
  expect_equal "$parts" front
  CUBBY_VERIFY=1 split "${LIGHT[@]}"
  expect_equal "$parts $(last .cause)" "front whole verified"
  mv a.o split.o
  new_client
  cubby hipcc "${LIGHT[@]}" -c a.hip
  expect hit
  CUBBY_VERIFY=1 cubby hipcc "${LIGHT[@]}" -c a.hip
  expect_equal "$(last .cause)" verified
  cmp a.o split.o
  write_light_unit 'p[0] = 2;'
  CUBBY_SPLIT_HIP=yes CUBBY_EXEC=remote like_bare miss a.o hipcc "${LIGHT[@]}" -c a.hip
  expect_equal "$(last '[.steps[].outcome] | unique | join(" ")')" remote
}

@test "an audit confirms what split_hip made, and revoking its writer ends the reuse" {
  start_team --audit-share 1
  be main-ci
  write_light_unit 'p[0] = p[1] * p[2];'
  CUBBY_SPLIT_HIP=yes cubby hipcc "${LIGHT[@]}" -c a.hip
  cubby stop
  await audits_done
  expect_equal "$(admin overview --json | jq -r '[.totals | from_entries | keys[] | select(startswith("audit."))] | join(" ")')" audit.confirmed

  cubby stats >/dev/null
  admin revoke --writer main-ci >/dev/null
  await withdrawals 1
  echo 'int host_only;' >>a.hip
  split "${LIGHT[@]}"
  expect_equal "$parts" "back front"
}
