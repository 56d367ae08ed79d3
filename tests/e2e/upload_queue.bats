#!/usr/bin/env bats
# Uploads wait on the disk until a caller brings a way to their remote.
# shellcheck disable=SC2030,SC2031
load helpers
load faults
load buckets

teardown() {
  kill -CONT "${FROZEN[@]}" 2>/dev/null || true
  cubby_teardown
  stop_nginx
}

token() { cubbyctl token add "$1" --role "$2" --file tokens; }
serve() { start_server --workers 0 --listen "${ADDRESS:-127.0.0.1:0}" "$@" && ADDRESS=${CUBBY_REMOTE#grpc://}; }
pending() { stats .remote.uploads_pending; }
none_pending() { [ "$(pending)" = 0 ]; }
left() { cubby stop --json "$@" | jq .uploads_pending; }

kill_daemon() {
  local pid
  pid=$(stats .daemon.pid)
  kill -KILL "$pid"
  eventually is_gone "$pid"
}

# What a kill does to the entries of its last moments, done to all.
lose_index() { rm "$CUBBY_DIR/store/index"; }

@test "what a killed daemon compiled while the server was away is shared by the next stop" {
  CUBBY_TOKEN=$(token main-ci trusted)
  export CUBBY_TOKEN CUBBY_HEADERS=x-api-key=open-sesame
  serve --tokens tokens
  stop_server
  for name in a b c; do
    unit "$name" 100000
    build "$name" miss
  done
  waiting=$(pending)
  expect_equal "$(stats '.remote | .pending_entries >= 6 and .pending_bytes > 300000')" true
  expect_match "$(cubby stats)" "$waiting uploads pending ("
  kill_daemon
  lose_index
  run ! grep -rF -e "$CUBBY_TOKEN" -e open-sesame "$CUBBY_DIR"

  run -0 --separate-stderr cubby stop
  expect_equal "$output" ""
  # shellcheck disable=SC2154
  [[ $stderr == *"$waiting uploads pending ("*"last error: $CUBBY_REMOTE"* ]]

  serve --tokens tokens
  expect_equal "$(CUBBY_READ_ONLY=true left)" "$waiting"
  expect_equal "$(CUBBY_NAMESPACE=other left)" "$waiting"
  expect_equal "$(CUBBY_REMOTE=file://$PWD left)" "$waiting"
  expect_equal "$(CUBBY_NAMESPACE=other stats '.remote | "\(.uploads_pending) \(.uploads_for_others)"')" "0 $waiting"
  expect_equal "$(cubbyctl status --json | jq '.entries // 0')" 0

  kill_daemon
  run -0 cubby stop
  expect_equal "$output" ""
  expect_equal "$(ls "$CUBBY_DIR/uploads")" ""
  new_client
  for name in a b c; do build "$name" hit; done
}

@test "a token that is refused keeps the work for the next, which a reader's does not take" {
  reader=$(token fork reader)
  writer=$(token main-ci trusted)
  serve --tokens tokens
  unit a
  CUBBY_TOKEN=expired build a miss
  waiting=$(CUBBY_TOKEN=expired left)
  ((waiting > 0))
  expect_equal "$(CUBBY_TOKEN=$reader left)" "$waiting"

  export CUBBY_TOKEN=$writer
  cubby start
  eventually none_pending
  expect_equal "$(stats '.faults.upload_failed // 0')" 0
  new_client
  export CUBBY_TOKEN=$reader
  build a hit
  unit b
  build b miss
  expect_equal "$(left)" 0
}

@test "a result that was revoked while it waited stays revoked" {
  CUBBY_TOKEN=$(token admin admin)
  export CUBBY_TOKEN
  serve --tokens tokens
  stop_server
  unit a
  unit b
  for _ in kept lost; do
    new_client 2>/dev/null
    build a miss
    build b miss
  done
  kill_daemon
  lose_index

  serve --tokens tokens
  CUBBY_REMOTE='' new_client 2>/dev/null
  build a miss
  key=$(last .key)
  cubby stop
  cubbyctl revoke "$key"
  for store in "${STORES[@]:1:2}"; do
    expect_equal "$(CUBBY_DIR=$store left)" 0
    expect_equal "$(cubbyctl show "$key" --json | jq -r .entry.state)" revoked
  done
  new_client
  build b hit
  build a miss
}

@test "the oldest uploads give way at half of the store's limit, and every loss is counted" {
  serve
  stop_server
  export CUBBY_MAX_SIZE=2M
  for name in a b c d; do
    unit "$name" 300000
    build "$name" miss
  done
  expect_equal "$(stats '.remote.pending_bytes | . > 900000 and . <= 1048576')" true
  dropped=$(stats .faults.upload_failed)
  ((dropped > 0))
  cubby stop 2>/dev/null
  rm "$CUBBY_DIR"/store/blobs/*/"$(sha256sum <b.o | cut -c1-64)"-*
  newest=$(printf '%s\n' "$CUBBY_DIR"/uploads/*/* | tail -n 1)
  truncate -s -1 "$newest"

  serve
  expect_equal "$(left)" 0
  expect_equal "$(stats .faults.upload_failed)" $((dropped + 2))
  new_client
  build c hit
  build a miss
  build b miss
}

@test "a stop has a deadline, an idle daemon leaves its queue behind, and clear drops that" {
  serve
  unit a
  build a miss
  eventually none_pending
  freeze "$SERVER_PID"
  unit b
  CUBBY_FETCH_GRACE=1ms CUBBY_REMOTE_TIMEOUT=1h build b miss
  waiting=$(CUBBY_REMOTE_TIMEOUT=1h left --timeout 100ms)
  ((waiting > 0))
  run -2 cubby stop --timeout soon
  expect_match "$output" "expected a duration"

  kill -KILL "$SERVER_PID"
  wait "$SERVER_PID" || true
  SERVER_PID=
  eventually is_gone "$(CUBBY_IDLE_TIMEOUT=200ms stats .daemon.pid)"
  expect_equal "$(pending)" "$waiting"
  CUBBY_REMOTE='' cubby stop 2>/dev/null
  CUBBY_REMOTE='' cubby clear
  expect_equal "$(pending)" 0
}

@test "the sample of the queue's format is uploaded" {
  # shellcheck disable=SC2119
  start_nginx
  mkdir "$CUBBY_DIR"
  tar -C "$CUBBY_DIR" -xzf "$BATS_TEST_DIRNAME/../stores/uploads-1.tgz" --no-same-owner
  export CUBBY_REMOTE=http://cache.invalid/sample http_proxy=$NGINX_URL
  expect_equal "$(left)" 0
  expect_equal "$(stats '.faults.upload_failed // 0')" 0
  expect_match "$(cubbyctl show "$(<"$CUBBY_DIR/key")" --json)" "$(sha256sum <"$CUBBY_DIR/a.o" | cut -c1-64)"
}
