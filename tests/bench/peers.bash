# shellcheck shell=bash
# Runs a compile bare or through one of the caches, and counts its CPU with that of their daemons.
# shellcheck source=tests/bench/common.bash
. "$(dirname "${BASH_SOURCE[0]}")/common.bash"
PATH=$PATH:$tools/ccache-4.14/bin:$tools/sccache/bin
hash -p "$tools/ccache-4.14/bin/ccache" ccache
export CUBBY_DIR=$work/store-peers CCACHE_DIR=$work/ccache SCCACHE_DIR=$work/sccache
export SCCACHE_SERVER_UDS=$work/sccache.sock SCCACHE_IDLE_TIMEOUT=0
declare -A launcher=([bare]=env [Cubby]=cubby [ccache]=$tools/ccache-4.14/bin/ccache [sccache]=sccache)
declare -A daemon=()
cd "$work" || exit

start_daemons() {
  daemon[Cubby]=$(cubby stats --json | jq .daemon.pid)
  SCCACHE_START_SERVER=1 SCCACHE_NO_DAEMON=1 sccache >/dev/null 2>&1 &
  daemon[sccache]=$!
  helpers+=($!)
  until [ -S "$SCCACHE_SERVER_UDS" ]; do
    kill -0 "${daemon[sccache]}" || die "sccache did not start"
    sleep 0.05
  done
}

# daemon_cpu WHO prints the seconds that its daemon and that daemon's children have used.
daemon_cpu() {
  [ -n "${daemon[$1]-}" ] || { echo 0 && return; }
  awk -v tick="$(getconf CLK_TCK)" '{ print ($14 + $15 + $16 + $17) / tick }' "/proc/${daemon[$1]}/stat"
}

# cpu_of WHO COMMAND... prints the CPU seconds of one compile, which must fail if FAILS is set.
cpu_of() {
  local before failed='' TIMEFORMAT='%U + %S'
  before=$(daemon_cpu "$1")
  { time "${launcher[$1]}" "${@:2}" 2>"$1.log"; } 2>"$1.time" || failed=yes
  [ "$failed" = "${FAILS-}" ] || die "$*: $(cat "$1.log")"
  [ "$1" != Cubby ] || cubby stats >/dev/null # Waits for the daemon's commit.
  jq -n "$(<"$1.time") + $(daemon_cpu "$1") - $before"
}
