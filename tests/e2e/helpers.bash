# shellcheck shell=bash
# Shared by the client's end-to-end tests. Each test runs in an empty folder with its own home,
# store and log. A missing compiler fails the test; see needs.bash.
bats_require_minimum_version 1.5.0
# shellcheck source=tests/e2e/needs.bash
. "${BASH_SOURCE[0]%/*}/needs.bash"
# shellcheck source=tests/e2e/waiting.bash
. "${BASH_SOURCE[0]%/*}/waiting.bash"

cubby_setup() {
  local variable
  for variable in ${!CUBBY_@} ${!NVCC_@} ${!ACTIONS_ID_@} GITHUB_ACTIONS \
    MAKEFLAGS MAKELEVEL XDG_CONFIG_HOME XDG_CACHE_HOME; do
    unset "$variable"
  done
  unset {grpc,https,http,no,no_grpc}_proxy {GRPC,HTTPS,HTTP,NO}_PROXY
  forbid_clouds
  export PATH=${BIN_DIR:?names the folder that holds cubby}:$PATH
  export HOME=$BATS_TEST_TMPDIR/home CUBBY_DIR=$BATS_TEST_TMPDIR/store
  export CUBBY_LOG=$BATS_TEST_TMPDIR/log CUBBY_IDLE_TIMEOUT=60
  # Audits have their own tests. Elsewhere they would only cost time, and disturb counts.
  export CUBBY_SHIP_SOURCES=no CUBBYD_AUDIT_SHARE=0
  export CUBBY_REMOTE_TIMEOUT=30 CUBBY_FETCH_GRACE=30 # A busy test machine is no dead or slow server.
  export CUBBYD_UPSTREAM_TIMEOUT=30
  STORES=("$CUBBY_DIR")
  SERVER_PID=
  mkdir "$HOME" "$BATS_TEST_TMPDIR/work"
  cd "$BATS_TEST_TMPDIR/work" || return
  needs "${FILE_NEEDS[@]}"
}

cubby_teardown() {
  local store
  [ -n "${BATS_TEST_COMPLETED-}" ] || tail -n 6 "$CUBBY_LOG" 2>/dev/null || true
  for store in "${STORES[@]}"; do
    CUBBY_DIR=$store cubby stop
  done
  stop_server
  # A daemon's sanitizer report goes to its log.
  for store in "${STORES[@]}" "$BATS_TEST_TMPDIR"; do
    if grep -s -A 20 -E 'Sanitizer|runtime error' "$store/cubbyd.log"; then return 1; fi
  done
}

setup() { cubby_setup; }
teardown() { cubby_teardown; }

fail() {
  echo "$*" >&2
  return 1
}

# Finishes the present client's uploads, and goes on as one with an empty store.
new_client() {
  cubby stop
  CUBBY_DIR=$BATS_TEST_TMPDIR/store${#STORES[@]}
  STORES+=("$CUBBY_DIR")
}

# start_server [OPTION...] starts a server with two workers on loopback, and sets CUBBY_REMOTE.
# shellcheck disable=SC2120 # The tests give the options.
start_server() {
  local log=$BATS_TEST_TMPDIR/cubbyd.log address
  [[ " $* " == *" --workers 0 "* ]] || needs sandbox
  cubbyd --dir "${SERVER_DIR:-$BATS_TEST_TMPDIR/server}" --listen 127.0.0.1:0 --workers 2 "$@" \
    2>"$log" 3>&- &
  SERVER_PID=$!
  for _ in {1..400}; do
    address=$(jq -Rr 'fromjson? | select(.event == "listening") | .address' "$log")
    [ -z "$address" ] || break
    sleep 0.05
  done
  [ -n "$address" ] || fail "the server did not start: $(cat "$log")"
  export CUBBY_REMOTE=grpc://$address
}

stop_server() {
  [ -n "$SERVER_PID" ] || return 0
  kill "$SERVER_PID"
  wait "$SERVER_PID" || true
  SERVER_PID=
}

# Starts a server, has a worker compile a.c, and expects another client to hit.
expect_remote_build() {
  start_server
  CUBBY_EXEC=remote like_bare miss a.o gcc -c a.c
  expect_equal "$(last '.steps[0].outcome')" remote
  new_client
  like_bare hit a.o gcc -c a.c
}

# From now on, every folder looks to cubbyd as if it were on NFS.
pretend_nfs() {
  gcc -shared -fPIC "$BATS_TEST_DIRNAME/on_nfs.c" -o on_nfs.so
  export ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0
  mkdir bin
  cp "$BIN_DIR/cubby" bin
  printf '#!/bin/bash\nLD_PRELOAD=%q exec %q "$@"\n' "$PWD/on_nfs.so" "$BIN_DIR/cubbyd" >bin/cubbyd
  chmod +x bin/cubbyd
  PATH=$PWD/bin:$PATH
}

# executions ARGUMENT... runs cubby under strace, and leaves the programs that it started in ~/calls.
# Cubby cannot follow a script in a compiler's place there, so nvcc has to be "$(nvcc_folder)/nvcc".
executions() {
  cubby stats >/dev/null # strace would wait for a daemon that starts under it.
  ASAN_OPTIONS=detect_leaks=0 strace -f -qq -s 999 --seccomp-bpf -e trace=execve -o "$HOME/calls" cubby "$@"
}

# last FILTER applies a jq filter to the latest log line.
last() {
  if [ -s "$CUBBY_LOG" ]; then tail -n 1 "$CUBBY_LOG" | jq -r "$1"; else
    # Printed too, since the status of a substitution in an argument is lost.
    echo "(the log is empty)"
    return 1
  fi
}

# The latest call's steps that were not hits, as "tool" or "tool:arch", sorted.
ran() {
  last '[.steps[] | select(.outcome != "hit") | .tool + (if .arch == "" then "" else ":" + .arch end)]
    | sort | join(" ")'
}

expect_equal() { [ "$1" = "$2" ] || fail "got '$1', expected '$2'"; }
expect_match() { [[ $1 == *"$2"* ]] || fail "'$1' does not contain '$2'"; }
expect_has() { grep -aqF -- "$1" "$2" || fail "$2 does not contain '$1'"; }

# Only grep's exit code 1 means "not there": a missing or unreadable file gives 2.
expect_lacks() {
  local code=0
  grep -aqF -- "$1" "$2" || code=$?
  [ "$code" != 0 ] || fail "$2 contains '$1'" || return
  [ "$code" = 1 ] || fail "$2 cannot be read"
}

# expect OUTCOME [CAUSE] checks the latest call.
expect() {
  [ "$(last .outcome)" = "$1" ] || fail "expected $1: $(last '.outcome + ": " + .reason')"
  [ -z "${2-}" ] || [ "$(last .cause)" = "$2" ] || fail "expected $2: $(last '.cause + ": " + .reason')"
}

# expect_all OUTCOME COUNT checks that the log has COUNT compiles, all with that outcome, and
# empties it. Links and version queries do not count.
expect_all() {
  local seen
  seen=$(jq -r 'select(.cause != "link" and .cause != "no_object") | .outcome' "$CUBBY_LOG" |
    sort | uniq -c | xargs)
  [ "$seen" = "$2 $1" ] || fail "expected $2 $1, got $seen: $(jq -r .reason "$CUBBY_LOG")"
  : >"$CUBBY_LOG"
}

# like_bare OUTCOME OBJECT COMMAND... runs the command bare and then through Cubby. Exit code,
# messages, object and dependency file must be the same.
like_bare() {
  local outcome=$1 object=$2 bare=$BATS_TEST_TMPDIR/bare want=0 got=0 file
  shift 2
  rm -rf "$bare" "$object" "${object%.*}.d"
  mkdir "$bare"
  "$@" >"$bare/stdout" 2>"$bare/stderr" || want=$?
  [[ $outcome == bypass || $want != 0 || -e $object ]] || fail "the bare command wrote no $object"
  for file in "$object" "${object%.*}.d"; do
    [ ! -e "$file" ] || mv "$file" "$bare/${file##*/}"
  done
  cubby "$@" >"$bare/stdout.cubby" 2>"$bare/stderr.cubby" || got=$?
  expect_equal "exit $got" "exit $want"
  diff "$bare/stdout" "$bare/stdout.cubby"
  diff "$bare/stderr" "$bare/stderr.cubby"
  for file in "$object" "${object%.*}.d"; do
    if [ -e "$file" ] || [ -e "$bare/${file##*/}" ]; then cmp "$file" "$bare/${file##*/}"; fi
  done
  expect "$outcome"
}
