#!/usr/bin/env bats
# The real wrapper and daemon of release 0.1.0 against today's server. They are built from the
# repository's history, unless TEST_RELEASE_0_1_0 names the folder that holds them.
load helpers
load incident

setup_file() {
  [ -z "${TEST_RELEASE_0_1_0-}" ] || return 0
  local tree=$BATS_FILE_TMPDIR/0.1.0
  mkdir "$tree"
  git -C "$BATS_TEST_DIRNAME/../.." archive bd672b9 | tar -x -C "$tree"
  cmake -S "$tree" -B "$tree/build" -DCUBBY_WERROR=OFF
  cmake --build "$tree/build" --parallel "$(nproc)" --target cubby cubbyd cubbyctl
  export TEST_RELEASE_0_1_0=$tree/build/bin
}

# builds old|new OUTCOME compiles the unit with that release, and finishes its uploads.
builds() {
  local program=cubby
  [ "$1" = new ] || program=$TEST_RELEASE_0_1_0/cubby
  rm -f unit.o
  "$program" "${BUILD[@]}"
  cmp unit.o "$TEAM/right.o"
  expect "$2"
  "$program" stop
}

@test "old clients share results and use workers, and no new client takes what they wrote" {
  start_team --audit-share 0
  write_unit
  be main-ci
  CUBBY_EXEC=remote builds old miss
  expect_equal "$(last '.steps[0].outcome')" remote
  local old
  old=$(last .key)
  be dev-1
  builds old hit
  builds new miss
  expect_match "$(last .reason)" "a release of Cubby with other keys"
  be nightly-ci
  builds new miss
  expect_equal "$(admin show "$old" --json | jq -c '.entry | [.write.key_version, .origin.toolchain]')" \
    "$(admin show "$(last .key)" --json | jq -c '[1, .entry.origin.toolchain]')"
  CUBBY_TOKEN=$(<"$TEAM/admin.token") "$TEST_RELEASE_0_1_0/cubbyctl" revoke "$old"
  be dev-2
  builds old miss
  builds new hit
}

@test "a strict server that audits every compile holds nothing against an old writer" {
  start_team --audit-share 1 --audit-strict
  write_unit
  be main-ci
  builds old miss
  run -1 admin audit "$(last .key)"
  expect_match "$output" "inconclusive: it has the keys of an earlier release"
  expect_match "$output" "gives the same file"
  await audits_done
  admin_says '.open_reports == 0 and .quarantined == 0' overview
  be dev-1
  builds old hit
}

@test "the new wrapper explains and reports an object that the old one gave" {
  start_team --audit-share 0
  write_unit
  be main-ci
  builds old miss
  be dev-1
  builds old hit
  expect_match "$(cubby explain unit.o)" "unit.c: hit"
  expect_match "$(cubby report unit.o)" "report 1"
  await audits_done
  admin_says '.report.verdict == "unknown"' report 1
  cubby stop
  builds old miss
}

@test "min_key_version shuts out what old clients wrote and write" {
  start_team --workers 0
  write_unit
  be main-ci
  builds old miss
  stop_server
  start_team --workers 0 --min-key-version 2
  be nightly-ci
  builds old miss
  builds new miss
  be dev-1
  builds old miss
  builds new hit
}
