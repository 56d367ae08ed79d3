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

# ask_all PROGRAM KEY prints the JSON of that cubbyctl's commands and of the dashboard's routes, each
# as a list of its fields with their types. The requests are those that release 0.1.0 knows.
ask_all() {
  local http command route
  fields() {
    jq -r --arg name "$1" 'paths(scalars | true) as $path | (getpath($path) | type) as $type
      | "\($name): \($path | map(strings) | join(".")) \($type)"'
  }
  for command in status overview reports "report 1" "show $2" "show ${2:0:8}" "entries --writer main-ci --limit 1" \
    "fetches $2" "revoke $2 --dry-run" "revoke --since 1h --dry-run" log "log --verify"; do
    # shellcheck disable=SC2086 # Several words.
    CUBBY_TOKEN=$(<"$TEAM/admin.token") "$1" $command --json >answer.json
    fields "${command%% *}" <answer.json
    # shellcheck disable=SC2086
    CUBBY_TOKEN=$(<"$TEAM/admin.token") "$1" $command >/dev/null
  done
  http=$(jq -Rr 'fromjson? | select(.event == "listening").http' "$BATS_TEST_TMPDIR/cubbyd.log")
  for route in 'Overview {"range_ms":3600000}' 'Reports {"state":"open","before":0,"limit":0}' \
    'GetReport {"number":1}' "Show {\"target\":\"$2\"}" "Fetches {\"target\":\"$2\"}" 'Log {"limit":5}' \
    "Entries {\"selection\":{\"target\":\"$2\",\"writer\":\"\",\"part\":\"\",\"since_ms\":0}}" \
    'Act {"verb":"revoke","selection":{"writer":"main-ci"},"report":1,"dry_run":true}'; do
    curl --silent --show-error --fail --noproxy '*' -H "Authorization: Bearer $(<"$TEAM/admin.token")" \
      -d "${route#* }" "http://$http/api/${route%% *}" >answer.json
    fields "${route%% *}" <answer.json
  done
}

@test "each cubbyctl and the dashboard's routes still give every field that they gave for an old incident" {
  PATH=$TEST_RELEASE_0_1_0:$PATH start_team --audit-share 0 --http 127.0.0.1:0
  write_unit
  be main-ci
  builds old miss
  local key old=$TEST_RELEASE_0_1_0/cubbyctl ctl
  key=$(last .key)
  be nightly-ci
  builds old hit
  "$TEST_RELEASE_0_1_0/cubby" report unit.o
  "$TEST_RELEASE_0_1_0/cubby" stop
  await audits_done
  ask_all "$old" "$key" >before
  stop_server
  start_team --audit-share 0 --http 127.0.0.1:0
  for ctl in "$old" cubbyctl; do
    ask_all "$ctl" "$key" >after
    expect_equal "$(comm -23 <(sort -u before) <(sort -u after))" ""
  done
  for ctl in "release $key" "quarantine $key" "resolve 1 --note done" "revoke --writer main-ci"; do
    # shellcheck disable=SC2086 # Several words.
    CUBBY_TOKEN=$(<"$TEAM/admin.token") "$old" $ctl
  done
  admin_says '.entry.state == "revoked"' show "$key"
}
