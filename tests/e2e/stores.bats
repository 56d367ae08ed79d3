#!/usr/bin/env bats
# The folders that each release wrote (tests/stores/make) open with all that is in them.
load helpers

as() { CUBBY_TOKEN=$(<"$1.token") cubbyctl "${@:2}"; }

# says FILTER COMMAND... applies a jq filter to an admin's answer.
says() { as admin "${@:2}" --json | jq -r "$1"; }

check_server() {
  local pair hash
  cubbyd fsck --dir server
  # The default would let the writes expire.
  SERVER_DIR=$PWD/server start_server --workers 0 --tokens tokens --retention 36500d
  as admin log --verify --head "$(<chain.head)"
  for pair in served:served quarantined:quarantined revoked:revoked reported:quarantined own:served; do
    hash=$(sha256sum <"${pair%:*}.o")
    expect_equal "$(says '.entry | "\(.state) \(.write.source) \(.write.outputs[1].hash)"' show "$(<"${pair%:*}.key")")" \
      "${pair#*:} ${pair%:*}.c ${hash%% *}"
  done
  expect_equal "$(says .entry.write.source show "${hash:0:8}")" own.c
  expect_equal "$(says '.entry.write | "\(.writer) \(.placed)"' show "$(<own.key)")" "dev-1 own"
  expect_equal "$(says '.entry.origin.command | join(" ")' show "$(<served.key)")" "gcc -fno-ident -c served.c"
  expect_equal "$(says '.fetches[0].fetch | "\(.reader) \(.host)"' fetches "$(<served.key)")" "dev-1 builder"
  expect_match "$(as admin log)" "known to be wrong"
  expect_equal "$(says '.report | "\(.state) \(.trigger) \(.source)"' report 1)" "open developer reported.c"
  as admin report 1 --save evidence
  cmp evidence/side1/output-1 reported.o

  run -1 as dev-1 release "$(<quarantined.key)"
  as admin release "$(<quarantined.key)"
  expect_equal "$(says .entry.state show "$(<quarantined.key)")" served
  stop_server
  unset CUBBY_REMOTE
  cubbyd fsck --dir server
}

check_local() {
  CUBBY_DIR=$PWD/dev-1
  STORES+=("$CUBBY_DIR")
  cubbyd fsck --dir dev-1
  expect_equal "$(cubby stats --json | jq -c '[.hit, .miss, .faults, .store.entries > 5]')" '[1,1,{},true]'
  expect_match "$(cubby explain /project/served.c)" "served.c: hit"
  expect_match "$(cubby explain /project/own.c)" "first compile"
  cubby stop
  cubbyd fsck --dir dev-1
}

@test "the stores of every release open" {
  for archive in "$BATS_TEST_DIRNAME"/../stores/*.tar.gz; do
    cd "$(mktemp -d -p "$BATS_TEST_TMPDIR")"
    tar -xzf "$archive" --no-same-owner
    check_server
    check_local
  done
}

@test "a ledger whose clock has jumped opens with all its fetches, at their true times" {
  local unit
  for archive in "$BATS_TEST_DIRNAME"/../stores/ledger-*.tgz; do
    cd "$(mktemp -d -p "$BATS_TEST_TMPDIR")"
    tar -xzf "$archive" --no-same-owner
    cubbyd fsck --dir server
    SERVER_DIR=$PWD/server start_server --workers 0 --retention 36500d
    for unit in before during after; do
      cubbyctl show "$(<$unit.key)" --json >shown
      cubbyctl fetches "$(<$unit.key)" --json >>shown
      expect_equal "$(jq -sr '"\(.[0].entry.state) \(.[1].fetches[0].fetch.host)"' shown)" "served builder"
      jq -se --argjson from "$(<started)" --argjson to "$(<ended)" \
        '[.[0].entry, .[1].fetches[0] | .time_ms | tonumber / 1000] | all(. >= $from and . <= $to)' shown
    done
    stop_server
    unset CUBBY_REMOTE
    cubbyd fsck --dir server
  done
}

@test "a compressed entry opens" {
  mkdir -p "$CUBBY_DIR"
  tar -C "$CUBBY_DIR" -xzf "$BATS_TEST_DIRNAME/../stores/entries-2.tgz" --no-same-owner
  LC_ALL=C grep -aqP '\x02\x28\xb5\x2f\xfd' "$CUBBY_DIR/store/index" # The version, and a zstd frame.
  expect_match "$(cubby export all.pack)" "Exported 6 entries"
}
