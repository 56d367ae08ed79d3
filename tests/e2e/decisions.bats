#!/usr/bin/env bats
# A decision does what it says.
# shellcheck disable=SC2016
load helpers
load incident

# builds right|wrong OUTCOME [OPTION...]
builds() {
  rm -f unit.o
  cubby "${BUILD[@]}" "${@:3}"
  cmp unit.o "$TEAM/$1.o"
  expect "$2"
  cubby stop
}

@test "a row is one write, and its number opens that write and no other writer's" {
  start_team --workers 0
  write_unit
  be main-ci
  builds right miss
  local key first
  key=$(last .key)
  first=$(says .entry.serial show "$key")
  admin revoke --writer main-ci
  be nightly-ci
  builds right miss
  expect_equal "$(says '[.entries[].write.id] | unique | length' entries "$key")" 1
  expect_equal "$(says '[.entry, .compile, .parents[], .others[]] | map("\(.write.writer) \(.state)") | join(", ")' show --write "$first")" \
    "main-ci revoked, main-ci revoked, main-ci revoked, nightly-ci served"
  expect_match "$(admin entries "$key" --writer main-ci)" "$first"
  expect_equal "$(says .count revoke --write "$first" --dry-run)" 0
  builds right hit -MP
  admin quarantine "$key"
  expect_equal "$(says '.count + .derived' revoke --writer main-ci --dry-run)" 0
  run -1 admin show --write 5
  expect_match "$output" "no write 5"
}

@test "a contributor's row is its own copy, and a preview lists every write that goes" {
  start_team --workers 0
  write_unit
  be dev-1
  builds right miss
  be main-ci
  builds right miss
  local row writers='[.entries[].write.writer] | unique | join(" ")'
  row=$(says '.entries[0].serial' entries --writer dev-1 --compiles)
  expect_equal "$(says '[.entries[], .equal_writes[]] | length' revoke unit.o --dry-run)" 4
  expect_match "$(admin revoke unit.o --dry-run)" "are the same results"
  expect_equal "$(says "$writers" revoke --write "$row")" dev-1
  expect_equal "$(says "$writers" entries --state revoked)" dev-1
  be viewer
  builds right hit

  admin quarantine unit.o
  expect_equal "$(says .total entries --compiles --state served)" 0
}

@test "a key and a writer together take that writer's steps too" {
  start_team --workers 0
  write_unit
  poison_unit
  expect_equal "$(says .count revoke "$KEY" --writer main-ci)" 2
  be viewer
  builds right miss
}

@test "a decision is held to its dry run" {
  start_team --workers 0
  write_unit
  be main-ci
  builds right miss
  local preview verb
  run -0 admin revoke --writer main-ci --dry-run
  preview=${lines[-1]##*--confirm }
  echo 'int other;' >other.c
  cubby gcc -c other.c
  cubby stop
  run -1 admin revoke --writer main-ci --confirm "$preview"
  expect_match "$output" "nothing was changed: this would now take 6 entries"
  expect_equal "$(admin log)" "The log is empty."
  for verb in quarantine release revoke; do
    preview=$(says .preview "$verb" unit.o --dry-run)
    run -1 admin "$verb" other.o --confirm "$preview"
    expect_equal "$(says '"\(.count) \(.preview)"' "$verb" unit.o --confirm "$preview" --note ' ')" "2 $preview"
  done
  expect_equal "$(says '[.total, (.events[].decision.note | length)] | join(" ")' log)" "3 0 0 0"
}

@test "a forgery is not released with what an honest writer built from it, but by an override with a note" {
  start_team --audit-share 0
  write_unit
  poison_unit
  be nightly-ci
  builds wrong hit -MP
  local honest
  honest=$(last .key)
  run -1 admin audit "$KEY"
  await audits_done
  admin_says '.entry | .write.writer == "nightly-ci" and .state == "quarantined"' show "$honest"
  expect_equal "$(says '[.entry.step_writers[], .causes[].write.writer] | join(" ")' show "$honest")" "main-ci main-ci"
  expect_match "$(admin show "$honest")" "Audits trace the fault to"

  run -0 admin release "$honest" --dry-run
  expect_match "$output" "Releasing needs --override-audit"
  expect_equal "$(says '[.disproved[].write.writer] | unique[]' release "$honest" --dry-run)" main-ci
  run -1 admin release "$honest" --note "nightly-ci is honest"
  expect_match "$output" "an audit has disproved"
  run -1 admin release "$honest" --override-audit --note $' \t'
  expect_match "$output" "needs a note"
  run -1 admin resolve 1 --note $' \n'
  be viewer
  builds right miss -MP

  admin release "$honest" --override-audit --note "the worker's compiler is at fault"
  expect_match "$(admin log --limit 1)" "release (overrides an audit)"
  be dev-1
  builds wrong hit -MP
}

@test "a forged rival is blamed, has the report's exposure, and is not served when it comes again" {
  start_team --audit-share 0
  write_unit
  poison_rival main-ci
  expect_equal "$(says '[.report.verdict, .causes[].write.writer, .wrong_exposure.writers[].reader] | join(" ")' report 1)" \
    "tampering main-ci main-ci"
  expect_match "$(admin report 1)" "Also written by main-ci"
  # Only its step was audited. Its object does not go free when the one that it contradicted goes.
  admin quarantine "$TEAM/wrong.o"
  expect_equal "$(says .released_count revoke --writer nightly-ci --dry-run)" 0
  admin revoke "$KEY"
  cubby clear
  poison_unit
  admin_says '.total == 0' entries --digest "$(sha256sum <"$TEAM/wrong.o" | cut -c-64)" --state served
  be viewer
  builds right miss
}

@test "exposure has every host that holds the bytes, behind one token too, and is the same everywhere" {
  start_team --audit-share 0
  write_unit
  seq 200000 >>"$TEAM/wrong.o" # Evidence of more than 1 MiB.
  poison_unit
  builds_on() {
    be viewer "$1"
    bwrap --unshare-user --unshare-uts --hostname "$1" --dev-bind / / \
      sh -c 'cubby "$@" && cubby stop' - "${BUILD[@]}" "${@:3}"
    cmp unit.o "$TEAM/wrong.o"
    expect_equal "$(last .found_by)" "$2"
  }
  builds_on host-a manifest
  builds_on host-b steps -MP
  # The same bytes under other keys, which nothing links to the first.
  be nightly-ci
  forge swap gcc,manifest "$TEAM/wrong.o" cubby "${BUILD[@]}" -fwrapv
  cubby stop
  builds_on host-c manifest -fwrapv

  be viewer host-a
  cubby report unit.o "the limit is off"
  await audits_done
  local serial hosts='[.readers[].host] | join(" ")' all="host-a host-b host-c"
  expect_equal "$(says ".exposure | $hosts" report 1)" "$all"
  expect_equal "$(says '[.exposure.writers[].reader] | join(" ")' report 1)" "main-ci nightly-ci"
  for serial in $(says '.entries[].serial' entries --writer main-ci); do
    expect_equal "$(says ".exposure | $hosts" show --write "$serial")" "$all"
    expect_equal "$(says "$hosts" revoke --write "$serial" --dry-run)" "$all"
    expect_equal "$(says '[.fetches[].fetch.host] | sort | join(" ")' fetches --write "$serial")" "$all"
  done
  expect_equal "$(says "$hosts" revoke --writer main-ci --dry-run)" "$all"
  expect_equal "$(says '[.exposure.readers[].host] | join(" ")' show "$KEY" --skip 2)" host-c
  expect_equal "$(says '[.runners[] | select(.hits == 1).name] | join(", ")' runners)" \
    "viewer on host-a, viewer on host-b, viewer on host-c"

  # The developer's report has the rebuilt object, although the fault is first found in a step.
  admin report 1 --save saved --json >report.json
  expect_equal "$(jq -r '[.report.verdict, (.sides[].write | .kind, .made_by)] | join(" ")' report.json)" \
    "tampering manifest client manifest rebuild"
  jq -en 'input | .diffs[0].places | any(.name == "limit")' report.json
  cmp saved/side1/output-1 "$TEAM/wrong.o"
  cmp saved/side2/output-1 "$TEAM/right.o"
}

@test "a pointer stands for its compile" {
  start_team --audit-share 0
  write_unit
  poison_unit
  local pointer
  pointer=$(says '.entries[].write | select(.kind == "pointer").key' entries)
  expect_equal "$(says .count quarantine "$pointer")" 3
  be dev-1
  builds right miss
  expect_equal "$(says .count release "$KEY")" 3
  be viewer
  builds wrong hit
  expect_equal "$(last .found_by)" manifest
  run -1 admin audit "$pointer"
  expect_match "$output" "differs: "
}
