# shellcheck shell=bash
# For the long runs: a folder with a copy of the programs, servers in it, and the checks at the end.
# A run that fails keeps its folder.

# shellcheck source=tests/e2e/waiting.bash
. "${BASH_SOURCE[0]%/*}/../e2e/waiting.bash"

programs=$(realpath "${BIN_DIR:-$(dirname "$0")/../../build/bin}")
work=$(mktemp -d)
mkdir "$work"/{bin,project,project/.git}
# A daemon would leave when its program is rebuilt.
cp "$programs"/{cubby,cubbyd,cubbyctl} "$work/bin"
cd "$work/project" || exit
unset "${!CUBBY_@}" "${!CUBBYD_@}"
export PATH=$work/bin:$PATH CUBBY_CONFIG=/dev/null CUBBY_LOG=$work/calls CUBBY_REMOTE_TIMEOUT=30
export CUBBY_FETCH_GRACE=30
declare -A pids # Of servers, by name.
stores=()       # The names of local stores.
doing="the start"
trap 'echo "failed in $doing; see $work" >&2; stop_all' EXIT

die() {
  echo "$*" >&2
  exit 1
}

eventually() { poll 3000 0.02 "$@" || exit 1; }

# start_server NAME OPTION... sets `address` and `http`.
# shellcheck disable=SC2034 # For the caller.
start_server() {
  local log=$work/$1.log
  [ ! -e "$log" ] || cat "$log" >>"$work/earlier.log"
  : >"$log"
  cubbyd --dir "$work/$1" --listen 127.0.0.1:0 --http 127.0.0.1:0 "${@:2}" 2>>"$log" &
  pids[$1]=$!
  eventually grep -q '"listening"' "$log"
  [[ $(<"$log") =~ \"address\":\"([^\"]*)\",\"http\":\"([^\"]*) ]]
  address=${BASH_REMATCH[1]} http=${BASH_REMATCH[2]}
}

stop_server() {
  local pid=${pids[$1]}
  unset "pids[$1]"
  kill "$pid" && wait "$pid"
}

stop_all() {
  local name failed=0
  for name in "${stores[@]}"; do CUBBY_DIR=$work/$name cubby stop || failed=1; done
  for name in "${!pids[@]}"; do stop_server "$name" || failed=1; done
  return "$failed"
}

finish() {
  local name folders=("${stores[@]}" "${!pids[@]}")
  stop_all
  # Given a file that is missing, grep exits with 2 even where another one matches.
  ! { cat "$work"/*.log "$work"/*/cubbyd.log || true; } | grep -A 30 -E 'Sanitizer|runtime error' || exit 1
  for name in "${folders[@]}"; do
    [ ! -d "$work/$name" ] || cubbyd fsck --dir "$work/$name" >"$work/fsck" || die "$(<"$work/fsck")"
  done
  trap - EXIT
  rm -rf "$work"
}
