# Starts and stops servers for the server's tests. Each lives in the test's own folder, under a name.
# shellcheck source=tests/e2e/needs.bash
. "${BASH_SOURCE[0]%/*}/needs.bash"
# shellcheck source=tests/e2e/waiting.bash
. "${BASH_SOURCE[0]%/*}/waiting.bash"

server_setup() {
  PATH=${BIN_DIR:?}:$PATH
  unset "${!CUBBY_@}" "${!CUBBYD_@}" "${!ACTIONS_ID_@}"
  unset {grpc,https,http,no,no_grpc}_proxy {GRPC,HTTPS,HTTP,NO}_PROXY
  forbid_clouds
  cd "$BATS_TEST_TMPDIR" || return
  export CUBBY_CONFIG=/dev/null CUBBY_REMOTE_TIMEOUT=30s CUBBY_FETCH_GRACE=30s
  declare -gA pids=()
}

# Fails unless every server ends with 0, which includes the sanitizers' verdicts.
server_teardown() {
  local name failed=0
  for name in "${!pids[@]}"; do
    stop_server "$name" || {
      cat "$name.log"
      failed=1
    }
  done
  return "$failed"
}

setup() { server_setup; }
teardown() { server_teardown; }

eventually() { poll 1200 0.025 "$@"; }

logged() {
  grep -q "\"event\":\"$2\"" "$1.log"
}

# address_of NAME [http]
address_of() {
  jq -Rr --arg field "${2:-address}" 'fromjson? | select(.event == "listening")[$field]' "$1.log"
}

# start_server NAME [FLAG]... also makes it the server that cubbyctl talks to.
start_server() {
  local name=$1
  shift
  [[ " $* " != *" --workers "[1-9]* ]] || needs sandbox
  : >"$name.log"
  ${LAUNCHER:+"$LAUNCHER"} cubbyd --dir "$name" --listen 127.0.0.1:0 --http 127.0.0.1:0 "$@" \
    2>>"$name.log" 3>&- &
  pids[$name]=$!
  eventually logged "$name" listening || {
    cat "$name.log"
    return 1
  }
  CUBBY_REMOTE=grpc://$(address_of "$name")
  export CUBBY_REMOTE
}

# stop_server NAME [SIGNAL] returns the server's exit code. Signal 0 only waits.
stop_server() {
  local pid=${pids[$1]}
  unset "pids[$1]"
  kill "-${2:-TERM}" "$pid" 2>/dev/null || true
  kill -CONT "$pid" 2>/dev/null || true
  wait "$pid"
}

signal_server() {
  kill "-$2" "${pids[$1]}"
}

fetch() {
  curl --silent --noproxy '*' --fail "http://$(address_of "$1" http)$2"
}

metric() {
  fetch "$1" /metrics | awk -v name="cubby_$2" '$1 == name { print $2 }'
}

metric_is() {
  [ "$(metric "$1" "$2")" = "$3" ]
}
