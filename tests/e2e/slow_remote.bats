#!/usr/bin/env bats
# Remotes behind a slow link. Waiting for these results would take minutes, so no test here is a
# race. The rules are tested in unit/server/fetch_budget_test.c, and timed in bench/rows/slow-remote.
load helpers
load faults
load buckets

teardown() {
  cubby_teardown
  kill "${HELPERS[@]}" 2>/dev/null || true
  stop_nginx
}

# slow_link MILLISECONDS KBIT_PER_S goes on through a relay, and leaves the way past it in DIRECT.
slow_link() {
  local port=${CUBBY_REMOTE##*:}
  port=${port%%/*}
  DIRECT=$CUBBY_REMOTE
  "$BIN_DIR/../tests/delay" "$port" "$@" >relay 3>&- &
  HELPERS+=($!)
  eventually test -s relay
  CUBBY_REMOTE=${CUBBY_REMOTE/:$port/:$(<relay)}
}

gives_up_download() {
  unit a "$1"
  build a miss
  new_client
  slow_link 0 100
  CUBBY_READ_ONLY=true CUBBY_FETCH_GRACE=300ms build a miss slow_remote
  expect_match "$(cubby explain)" "the server is too slow"
  expect_equal "$(stats '.miss_reasons.slow_remote, .faults' | xargs)" "1 {}"
}

@test "a download that costs more than the compile is given up" {
  start_server --workers 0
  gives_up_download 5000000
}

@test "an entry that trickles in from a bucket is given up" {
  # shellcheck disable=SC2119
  start_nginx
  export CUBBY_REMOTE=$NGINX_URL/cache
  gives_up_download 3000000

  # A writer leaves that entry where it is, without fetching it either.
  new_client
  CUBBY_FETCH_GRACE=300ms build a miss slow_remote
  expect_equal "$(cubby stop --json | jq .uploads_pending)" 0
}

@test "an upload that gives way to look-ups arrives whole" {
  start_server --workers 0
  # shellcheck disable=SC2119
  start_nginx
  unit a 600000
  for CUBBY_REMOTE in "$CUBBY_REMOTE" "$NGINX_URL/cache"; do
    rm -f relay
    new_client
    slow_link 1 20000
    build a miss
    none_pending() { [ "$(stats .remote.uploads_pending)" = 0 ]; }
    eventually none_pending
    new_client
    CUBBY_REMOTE=$DIRECT build a hit
  done
}
