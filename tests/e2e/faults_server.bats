#!/usr/bin/env bats
# Servers that freeze, restart or hold damaged blobs, and connections that are cut.
load helpers
load faults

# Goes on through a relay that cuts the first connection to carry 200 kB.
cut_next() {
  : "${DIRECT:=$CUBBY_REMOTE}"
  : >relay
  "$BIN_DIR/../tests/cut" "${DIRECT##*:}" 200000 >>relay 3>&- &
  HELPERS+=($!)
  eventually test -s relay
  CUBBY_REMOTE=grpc://127.0.0.1:$(head -n 1 relay)
}

@test "a frozen server is named in the statistics, and used again when it thaws" {
  start_server --workers 0
  unit a
  freeze "$SERVER_PID"
  CUBBY_REMOTE_TIMEOUT=300ms build a miss
  expect_fault server_failed "no answer within 300 ms"
  kill -CONT "$SERVER_PID"
  new_client
  build a hit
}

@test "an upload that is cut is sent again, and a download that is cut gives the right object" {
  start_server --workers 0
  # The one travels in a batch, the other as a stream.
  for size in 400000 5000000; do
    unit a "$size"
    cut_next
    build a miss
    eventually grep -qx cut relay
    new_client
    cut_next
    build a
    grep -qx cut relay
    [ "$(last .outcome)" = hit ] || expect_fault server_failed
    new_client
    CUBBY_REMOTE=$DIRECT build a hit
  done
  stop_server
  cubbyd fsck --dir "$BATS_TEST_TMPDIR/server"
}

@test "a server that restarts during a compile gets its result" {
  start_server --workers 0
  unit a
  unit b
  start_held a
  kill -KILL "$SERVER_PID"
  wait "$SERVER_PID" || true
  build b miss
  expect_fault server_failed "${CUBBY_REMOTE#grpc://}"
  start_server --workers 0 --listen "${CUBBY_REMOTE#grpc://}"
  finish_held a
  new_client
  build b hit
}

@test "a truncated or changed blob at the server is compiled again, reported and repaired" {
  start_server --workers 0
  for size in 400000 5000000; do
    unit a "$size"
    build a miss
    for how in truncate flip; do
      new_client
      damage "$how" "$BATS_TEST_TMPDIR/server"
      build a miss
      expect_equal "$(stats '.miss_reasons | length')" 1
    done
    new_client
    build a hit
  done
  expect_match "$(cubbyctl reports)" corruption
}
