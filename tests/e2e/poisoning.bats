#!/usr/bin/env bats
# Each way of detecting a wrong result, and each remedy.
# shellcheck disable=SC2016
load helpers
load incident

teardown() {
  cubby_teardown || return
  SERVER_PID=${NODE_PID-} stop_server
}

# builds right|wrong OUTCOME
builds() {
  rm -f unit.o
  cubby "${BUILD[@]}"
  cmp unit.o "$TEAM/$1.o"
  expect "$2"
}

share_unit() {
  be "${1:-main-ci}"
  builds right miss
  KEY=$(last .key)
  cubby stop
}

expect_report() {
  await audits_done
  expect_equal "$(admin reports --json | jq -r '[.reports[] | "\(.trigger) \(.verdict)"] | join(", ")')" "$1"
}

blob_of() { ls "$BATS_TEST_TMPDIR"/server/namespaces/default/blobs/*/"$(sha256sum <"$1" | cut -c1-64)"-*; }
state() { admin show "${1:-$KEY}" --json | jq -r .entry.state; }

@test "the ledger says who wrote and who fetched, after a kill and after eviction" {
  start_team --audit-share 0
  write_unit
  be main-ci
  echo 'ref: refs/heads/main' >.git/HEAD
  echo 'fedcba98 refs/heads/main' >.git/packed-refs
  CUBBY_CI_JOB=$'job\e[31m' share_unit
  be dev-1
  builds right hit
  kill -KILL "$SERVER_PID"
  wait "$SERVER_PID" || true
  find "$BATS_TEST_TMPDIR/server/namespaces/default/blobs" -type f -delete
  start_team --audit-share 0

  admin show unit.o --json >shown.json
  expect_equal "$(jq -r '.entry | "\(.state) \(.write | "\(.key) \(.writer) \(.peer) \(.made_by)")"' shown.json)" \
    "evicted $KEY main-ci 127.0.0.1 client"
  expect_equal "$(jq -r '.entry.origin | "\(.command | join(" ")) \(.commit) \(.ci_job) \(.host)"' shown.json)" \
    "${BUILD[*]} fedcba98 job\\x1b[31m $(uname -n)"
  expect_equal "$(jq -r '.entry.origin.inputs[] | select(.name == "limit.h").hash' shown.json)  limit.h" "$(sha256sum limit.h)"
  expect_equal "$(jq -r '[.entry.origin.toolchain[].name, .exposure.readers[].reader, .parents[].write.tool] | join(",")' shown.json)" \
    "target,glibc,host compiler,dev-1,gcc"
  admin_says ".entry.write.key == \"$KEY\"" show "${KEY:0:8}"
  run -1 admin show 00000000
  run -1 cubbyctl reports
  expect_match "$output" "needs at least the role admin"
}

@test "a result is served no longer than the ledger knows its writer" {
  start_team --audit-share 0 --retention 1s
  write_unit
  share_unit
  sleep 1.1
  be dev-1
  builds right miss
}

@test "an audit agrees with a writer that checks contents, and relaxes its keys" {
  start_team --audit-share 1
  write_unit
  CUBBY_CHECK=contents CUBBY_RELAX=system_libraries share_unit
  expect_report ""
  expect_equal "$(admin show "$KEY" --json | jq -r .entry.audit.outcome)" confirmed
}

@test "an audit agrees with a writer whose compiler ran without the hook" {
  start_team --audit-share 1
  write_unit
  echo '#include <stdio.h>' >>unit.c
  be main-ci
  cubby stats >/dev/null
  (ulimit -f 60000 && builds right miss)
  KEY=$(last .key)
  cubby stop
  expect_report ""
  expect_equal "$(admin show "$KEY" --json | jq -r .entry.audit.outcome)" confirmed
}

@test "a compile through a script is audited as the command that it starts, without its files" {
  start_team --audit-share 1
  write_unit
  printf '#!/bin/sh\n. ./private\nLC_ALL=C exec gcc $MY_FLAGS "$@"\n' >shim
  chmod +x shim
  echo "password=$RANDOM$RANDOM" >private
  echo 'static int idle;' >>unit.c
  export MY_FLAGS='-O1 -Wall'
  BUILD=(./shim -MD -c unit.c -o unit.o)
  share_unit
  expect_report ""
  expect_equal "$(admin show "$KEY" --json | jq -r .entry.audit.outcome)" confirmed
  blob_of limit.h
  run ! blob_of private

  MY_FLAGS='-O1 -Wall -Wextra -fwrapv'
  poison_unit
  expect_report "audit tampering"
}

audit_honest_script() {
  start_team --audit-share 1
  write_unit
  printf '#!/bin/sh\n%s\n' "$1" >shim
  chmod +x shim
  echo "${BUILD[*]:1}" >words
  BUILD=(./shim @words)
  share_unit
  expect_report ""
  KEY=$(admin show "$KEY" --json | jq -r '.parents[0].write.key')
  expect_equal "$(admin show "$KEY" --json | jq -r .entry.audit.outcome)" "$2"
}

@test "a script that empties the environment gets no report" {
  audit_honest_script 'exec env -i PATH="$PATH" PWD="$PWD" gcc "$@"' confirmed
}

@test "a script that respells the source in a response file gets no report" {
  audit_honest_script 'sed s,unit.c,./unit.c, words >other; exec gcc @other' confirmed
}

@test "a compile that a script finishes is audited as the command that it starts" {
  start_team --audit-share 1
  write_unit
  printf '#!/bin/sh\ngcc "$@" && test -s unit.o\n' >finish
  chmod +x finish
  BUILD[0]=./finish
  share_unit
  expect_report ""
  admin_says '.entry.audit.outcome == "confirmed"' show "$KEY"
}

@test "a sampled audit catches a forged object by itself, and tells the webhook" {
  mkdir hook
  "$BIN_DIR/../tests/catch_post" hook/port hook/body 3>&- &
  local listener=$!
  await test -s hook/port
  CUBBYD_WEBHOOK="http://127.0.0.1:$(<hook/port)/a\"b" start_team --audit-share 1
  write_unit
  poison_unit
  wait "$listener"
  expect_report "audit tampering"
  expect_equal "$(jq -r '"\(.event) \(.report.number) \(.report.source)"' "$BATS_TEST_TMPDIR/work/hook/body")" "report_opened 1 unit.c"
  be dev-1
  builds right miss
}

@test "a manifest that points good sources at another valid object is caught" {
  start_team --audit-share 1
  write_unit
  be main-ci
  forge swap manifest "$TEAM/wrong.o" cubby "${BUILD[@]}"
  cubby stop
  expect_report "audit tampering"
  admin_says '.sides[0].write.kind == "manifest"' report 1
  be dev-1
  builds right hit # From its step, which is sound.
}

@test "so is one that comes with the true sources of that other object" {
  start_team --audit-share 1
  write_unit
  be main-ci
  CUBBY_REMOTE='' cubby "${BUILD[@]}"
  KEY=$(last .key)
  echo '#define LIMIT 666' >limit.h
  CUBBY_REMOTE='' cubby "${BUILD[@]}"
  local other
  other=$(last .key)
  cubby clear
  forge rekey "$other" "$KEY" cubby "${BUILD[@]}"
  cubby stop
  expect_report "audit tampering"
  admin_says '.entry | .audit.outcome == "other_key" and .state == "quarantined"' show "$KEY"
  be dev-1
  builds right miss
}

@test "a forgery that states old keys reaches no client with today's, and is still audited" {
  start_team --audit-share 0
  write_unit
  FORGE_AS_OLD=1 poison_unit
  admin_says '.entry | .write.key_version == 1 and .state == "served"' show "$KEY"
  be viewer
  builds right miss
  run -1 admin audit "$KEY"
  expect_report "audit tampering"
}

@test "two trusted results for one key are both kept and neither is served; a rebuild settles it" {
  start_team --audit-share 0
  write_unit
  poison_unit
  be nightly-ci
  stop_server
  # While the server is away, nightly-ci compiles the same. Its upload follows.
  local address=${CUBBY_REMOTE#grpc://}
  builds right miss
  start_team --audit-share 0 --listen "$address"
  cubby stop
  expect_report "conflict tampering"
  admin_says '[.sides[].write.writer] == ["main-ci", "nightly-ci", "cubbyd"]' report 1
  expect_equal "$(state)" quarantined
  be dev-1
  builds right miss

  admin rebuild "$KEY"
  be dev-2
  builds right hit
  admin_says '.entry | .write.made_by == "rebuild" and .state == "served"' show "$KEY"
}

@test "verification uses the fresh object; a contributor's word queues an audit, and stops nothing" {
  start_team --workers 0
  write_unit
  poison_unit
  be dev-1
  CUBBY_VERIFY=1 builds right miss
  expect miss disproved
  expect_match "$(last .reason)" "report 1"
  builds right hit
  cubby stop
  expect_report "verify unknown"
  admin_says '[.sides[].write.writer] == ["main-ci", "dev-1"] and .report.count > 1 and (.diffs | length > 0)' report 1
  be dev-2
  builds wrong hit

  be nightly-ci
  CUBBY_VERIFY=1 builds right miss
  expect_report "verify unknown"
  expect_equal "$(state)" quarantined
  be dev-2
  await withdrawals 1
  builds right miss
}

@test "a developer's report leads to an audit, and that machine stops using the object" {
  start_team --audit-share 0
  write_unit
  poison_unit
  be viewer
  builds wrong hit
  run -0 cubby report unit.o "the limit is off"
  expect_match "$output" "report 1"
  builds right miss
  expect_report "developer tampering"
  expect_equal "$(state)" quarantined
  admin_says '.report.sightings[0].detail | endswith("the limit is off")' report 1
  run -1 cubby report unit.c
  expect_match "$output" "no record of this file"
}

@test "a false report by a contributor leaves a sound result in service" {
  start_team --audit-share 0
  write_unit
  share_unit
  be dev-1
  builds right hit
  for _ in 1 2 3; do cubby report unit.o; done
  expect_report "developer unknown"
  admin_says '.report | .count == 3 and (.reason | contains("gives the result that is served"))' report 1
  be dev-2
  builds right hit
}

@test "without a server, a report drops the result from the local store" {
  TEAM=$BATS_TEST_TMPDIR
  write_unit
  builds right miss
  cubby report unit.o
  builds right miss
  builds right hit
  CUBBY_RECACHE=yes builds right miss
  expect miss recache
}

@test "quarantine stops a key and its steps, also in local stores, until it is released" {
  start_team --audit-share 0
  write_unit
  share_unit
  be dev-1
  builds right hit
  admin quarantine "$KEY"
  await withdrawals 1
  builds right miss
  share_unit nightly-ci
  be dev-2
  builds right miss
  admin release "$KEY"
  be viewer
  builds right hit
  admin_says '.reports == []' reports
  expect_equal "$(admin log | grep -c -E 'quarantine|release')" 2
}

@test "revoking by key, time or toolchain takes what matches, and an honest compile brings it back" {
  start_team --audit-share 0
  write_unit
  share_unit
  echo 'int other;' >other.c
  cubby clang -c other.c
  cubby stop
  local other
  other=$(last .key)
  admin_says '.count == 0' revoke --until 2001-01-01
  admin_says '.count == 6' revoke --since 1h --dry-run
  admin_says '.count == 3' revoke --part "host compiler=$(gcc -dumpfullversion)"
  expect_equal "$(state) $(state "$other")" "revoked served"
  run -1 admin revoke --writer nobody
  run admin revoke
  [ "$status" != 0 ]

  share_unit
  be dev-1
  builds right hit
  admin revoke "$KEY"
  be dev-2
  builds right miss
}

@test "a revocation reaches what others built from the revoked step" {
  start_team --audit-share 0
  write_unit
  poison_unit
  be nightly-ci
  BUILD+=(-MP)
  builds wrong hit
  KEY=$(last .key)
  cubby stop
  admin_says '.derived == 1' revoke --writer main-ci
  expect_equal "$(state)" revoked
  builds right miss
}

@test "a release build that requires workers takes nothing that a client wrote" {
  start_team --audit-share 0
  write_unit
  poison_unit
  be nightly-ci release
  builds wrong hit
  export CUBBY_REQUIRE=worker
  builds right miss
  expect_equal "$(last '.steps[0].outcome')" remote
  builds right hit
  cubby clear
  builds right hit
  expect_equal "$(last .found_by)" steps
  cubby clear
  stop_server
  builds right miss
  expect_match "$(last .reason)" "ran locally"
}

@test "a damaged blob is never served, and opens a report" {
  start_team --audit-share 0
  write_unit
  share_unit
  printf 'damage' | dd of="$(blob_of unit.o)" bs=1 seek=60 conv=notrunc status=none
  be dev-1
  builds right miss
  await admin_says '.open == 1' reports
  expect_report "corruption corruption"
}

@test "a compiler that leaves its output to chance is named so, and gcc's known ones get no report" {
  start_team --audit-share 1
  write_unit
  be main-ci
  cubby gcc -flto -c unit.c
  CUBBY_VERIFY=1 cubby gcc -flto -c unit.c
  expect miss verified
  cubby gcc -x c-header -c limit.h -o limit.pch
  cubby stop
  expect_report ""

  mkdir tools
  cat >dice.c <<'END'
#include <stdio.h>
#include <string.h>
#include <time.h>
int main(int argc, char **argv) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  for (int i = 1; i + 1 < argc; i++)
    if (!strcmp(argv[i], "-o")) fprintf(fopen(argv[i + 1], "w"), "%ld\n", now.tv_nsec);
}
END
  gcc dice.c -o tools/as
  cubby gcc -B tools -c unit.c
  cubby stop
  expect_report "audit nondeterministic"
}

@test "a compile that cannot be replayed says why, and a strict server does not serve it" {
  start_team --audit-share 1 --audit-strict
  write_unit
  CUBBY_SHIP_SOURCES=no share_unit
  expect_report "audit unknown"
  admin_says '.report.reason | contains("ship_sources")' report 1
  be dev-1
  builds right miss
}

@test "a damaged audit log revokes everything rather than forget a quarantine" {
  start_team --audit-share 0
  write_unit
  poison_unit
  be dev-1
  builds wrong hit
  cubby stop
  admin quarantine "$KEY"
  stop_server
  local file address=${CUBBY_REMOTE#grpc://}
  for file in "$BATS_TEST_TMPDIR"/server/namespaces/default/ledger/decisions*; do
    printf 'damage' | dd of="$file" bs=1 seek=120 conv=notrunc status=none
  done
  start_team --audit-share 0 --listen "$address"
  builds right miss
  admin log | grep -q revoke_all
}

@test "a hit shows in the overview, and a revocation reaches a store that finds its server at a new address" {
  start_team --audit-share 0
  write_unit
  poison_unit
  be dev-1
  builds wrong hit
  await admin_says '(.totals | from_entries["calls.hit"] == 1) and (.toolchains | length == 1)' overview
  cubby stop
  admin revoke --writer main-ci
  stop_server
  start_team --audit-share 0
  builds right miss
}

@test "a result that is disguised as a note, which no ledger lists, is not taken" {
  start_team --audit-share 0
  write_unit
  FORGE_AS_NOTE=1 poison_unit
  share_unit nightly-ci
  be dev-1
  builds right hit
}

@test "a report names the key that gave the file, although another key has that file too" {
  start_team --audit-share 0
  write_unit
  poison_unit
  be nightly-ci
  echo '#define LIMIT 666' >limit.h
  builds wrong miss
  cubby stop
  be viewer
  builds wrong hit
  cubby report unit.o
  expect_report "developer tampering"
}

@test "two results that each follow from their writer's inputs show a key that missed one" {
  start_team --audit-share 0
  mkdir tools
  gcc -x c -o tools/as - <<'END'
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
  for (int i = 1; i + 1 < argc; i++)
    if (!strcmp(argv[i], "-o")) fprintf(fopen(argv[i + 1], "w"), "%zu\n", strlen(getcwd(0, 0)));
}
END
  echo 'int unit;' >unit.c
  for name in main-ci nightly-ci; do
    be "$name"
    CUBBY_VERIFY=1 cubby gcc -B tools -c unit.c
    cubby stop
  done
  expect_report "verify missed_input"
  # The second compile's rebuild contradicts the first result, but does not prove it wrong.
  admin audit "$(admin report 1 --json | jq -r '.sides[1].write.id')" --no-wait
  expect_report "verify missed_input"
  admin_says '.sides[0].audit.detail | contains("own writer")' report 1
}

@test "executor nodes carry out audits too" {
  start_team --workers 0
  local team=${CUBBY_REMOTE#grpc://}
  stop_server
  CUBBYD_UPSTREAM_TOKEN=$(<"$TEAM/nightly-ci.token") SERVER_DIR=$TEAM/node start_server --upstream "grpc://$team"
  NODE_PID=$SERVER_PID
  mv "$BATS_TEST_TMPDIR/cubbyd.log" "$TEAM/node.log"
  start_team --workers 0 --listen "$team" --executors "$CUBBY_REMOTE" --audit-share 1
  write_unit
  poison_unit
  expect_report "audit tampering"
}
