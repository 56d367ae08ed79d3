#!/usr/bin/env bats
# The admins' commands of cubbyctl: what they print, what they refuse, and what they check.
load helpers
load incident

# prints TEXT... checks the output of the latest `run`.
prints() {
  local text
  for text; do expect_match "$output" "$text"; done
}

# refuses STATUS WORDS ARGUMENT...
refuses() {
  run "-$1" admin "${@:3}"
  prints "cubbyctl: " "$2"
}

start_poisoned() {
  start_team --audit-share 0 "$@"
  write_unit
  poison_unit
}

@test "an incident reads well from the first audit to the last note" {
  start_team --audit-share 0 --http 127.0.0.1:0
  write_unit
  seq 400000 >>"$TEAM/wrong.o" # A download of several pieces.
  BUILD+=($'-DCOLOUR=\e[31m red')
  CI_JOB_URL=$'job\e]0;title\a' poison_unit
  be dev-1
  cubby "${BUILD[@]}"
  cubby stop

  run -0 admin show unit.o
  prints "$KEY" "main-ci, from 127.0.0.1" "'-DCOLOUR=\\x1b[31m red'" 'job\x1b]0;title\x07' "Fetched by 1 reader" glibc
  [[ $output != *$'\e'* ]]
  run -0 admin fetches unit.o
  prints dev-1
  run -1 admin audit unit.o
  prints "differs: " "The entry is quarantined." "cubbyctl report 1"
  run -0 admin reports --open
  [[ ${lines[1]} =~ ^1\ +open\ +[0-9-]{10}\ [0-9:]{8}Z\ +audit\ +tampering\ +1\ +[0-9a-f]{12}\ +unit.c$ ]]
  run -0 admin report 1 --save saved
  prints tampering "Side 2: a worker's rebuild" "Fingerprints: the same" "Diff of output-1: " "host symbol limit" dev-1
  [[ $output != *$'\e'* ]]
  cmp saved/side1/output-1 "$TEAM/wrong.o"
  cmp saved/side2/output-1 "$TEAM/right.o"
  expect_equal "$(admin --json report 1)" "$(admin report 1 --json)"
  local hash http
  hash=$(sha256sum <"$TEAM/wrong.o" | cut -c-64)
  http=$(jq -Rr 'fromjson? | select(.event == "listening").http' "$BATS_TEST_TMPDIR/cubbyd.log")
  curl --silent --noproxy '*' -D headers -H "Authorization: Bearer $(<"$TEAM/admin.token")" \
    "http://$http/api/evidence/$hash?name=../a%22%0d%0a.o" | cmp - "$TEAM/wrong.o"
  expect_has 'attachment; filename="a___.o"' headers
  printf x | dd conv=notrunc status=none of="$(find "$BATS_TEST_TMPDIR/server" -path "*/evidence/$hash")"
  refuses 1 "does not have the SHA-256" report 1 --save damaged
  [ ! -e damaged/side1/output-1 ]

  run -0 admin revoke --writer main-ci --dry-run
  prints "Would revoke 3 entries." dev-1 "nothing has changed"
  run -0 admin revoke --writer main-ci --note leaked
  prints "Revoked 3 entries." "cubbyctl token remove main-ci"
  admin rebuild "$KEY"
  admin_says '.entry.state == "served" and .entry.write.made_by == "rebuild"' show "$KEY"
  admin resolve 1 --note $'two\nlines'
  expect_equal "$(admin reports --open)" "No open reports."
  run -0 admin log
  prints "writer main-ci" leaked 'two\x0alines'
  run -0 admin overview
  prints "1 (50.0 %)" "first compile" "host compiler  gcc " "2 runners" "dev-1 on "
}

@test "a selection goes by key, file, time and fingerprint part, and a list by pages" {
  start_poisoned --workers 0
  selects() { expect_equal "$(admin entries "${@:2}" --json | jq '.entries | length')" "$1"; }
  local written minute
  written=$(admin show "$KEY" --json | jq '.entry.time_ms / 1000 | floor')
  minute=$(date -u -d "@$written" +%FT%R)
  selects 3
  selects 1 "$(tr a-f A-F <<<"${KEY:0:8}")"
  selects 2 --key "$TEAM/wrong.o"
  selects 3 --since 2h --writer main-ci
  selects 0 --until "3d ago"
  selects 0 --until 1970-01-01T00:00:00Z
  TZ=Asia/Tokyo selects 1 "$KEY" --since "$minute" --until "${minute}Z"
  selects 1 "$KEY" --since "${minute%T*}" --until "${minute%T*}"
  selects 0 "$KEY" --since "$(date -u -d "@$((written + 1))" +%FT%T)"
  selects 3 --part "target=$(gcc -dumpmachine)"
  selects 0 --part target=other

  run -0 admin entries --limit 2
  selects 1 --before "${lines[-1]##*--before }"
  run -0 admin quarantine "$TEAM/wrong.o"
  prints "Quarantined 2 entries." "Fetched by nobody"
  run -0 admin release "$TEAM/wrong.o"
  prints "Released 2 entries."
  refuses 1 worker audit "$KEY"
}

@test "a mistake gets an error that names it, and changes nothing" {
  start_poisoned --workers 0
  refuses 1 "no report 9" report 9
  refuses 1 "whole number" report first
  refuses 1 "has no key" show 00000000
  refuses 1 "unit.c: " show unit.c
  refuses 1 "neither a file nor a key" quarantine absent.o
  refuses 1 "say what to revoke" revoke --note all
  refuses 1 "--writer is empty" revoke --since 1d --writer ""
  refuses 1 "only once" revoke --writer dev-1 --writer main-ci
  refuses 1 "2026-02-30" revoke --since 2026-02-30
  refuses 1 "later than" revoke --since 1h --until 2h
  refuses 1 "from 1 to 500" reports --limit 501
  refuses 1 "--note TEXT is needed" resolve 1
  refuses 2 "unknown option '--dry-run'" audit "$KEY" --dry-run
  refuses 2 "unknown option '--dry'" revoke --writer main-ci --dry
  refuses 2 "unknown option '--dry-run=no'" revoke --writer main-ci --dry-run=no
  refuses 2 "--writer needs a value" revoke --writer
  refuses 1 "'-x' is neither a file" show -x
  refuses 1 "'--x' is neither a file" show -- --x
  refuses 2 "usage: cubbyctl show" show
  run -1 cubbyctl revoke --writer main-ci
  prints "needs at least the role admin"
  expect_equal "$(admin log)" "The log is empty."
  run -0 admin revoke --part gcc=12 --dry-run
  prints "Would revoke 0 entries" "--part 'host compiler="
  printf 'cubby-tokens 1\n\0\n' >damaged
  refuses 1 "NUL byte" token add late --role reader --file damaged
  run -0 cubbyctl help revoke
  prints "cubbyctl revoke --writer main-ci --dry-run"
}

@test "log --verify finds a log that was cut back, and one with a hole" {
  start_poisoned --workers 0
  local server=$BATS_TEST_TMPDIR/server head file newest
  restart_after() {
    stop_server
    "$@"
    start_team --workers 0
  }
  admin quarantine "$KEY" --note first
  restart_after cp -r "$server" "$server.old"
  admin release "$KEY" --note second-note
  run -0 admin log --verify
  prints "2 events is intact"
  head=${lines[1]#head }
  admin_says ".events[0].hash == \"$head\" and .events[0].previous == .events[1].hash" log
  # More than one page of the check.
  for _ in {1..50}; do
    admin quarantine "$KEY"
    admin release "$KEY"
  done >/dev/null
  admin_says '.intact and .count == 102' log --verify --head "$head"
  newest=$(admin log --limit 500 --json | jq '.events[-3].serial')

  damage() {
    while read -r file; do
      LC_ALL=C sed -i 's/second-note/forged-note/' "$file"
    done < <(find "$server" -name 'decisions*')
  }
  restart_after damage
  refuses 1 "the chain breaks at event $newest" log --verify

  roll_back() { rm -r "$server" && mv "$server.old" "$server"; }
  restart_after roll_back
  admin log --verify
  refuses 1 "is not in the chain" log --verify --head "$head"
}
