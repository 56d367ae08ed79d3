# shellcheck shell=bash
# A team around one server, and a compromised machine among it. Needs helpers.bash.

# start_team [OPTION...] starts a server with these identities.
start_team() {
  local pair
  TEAM=$BATS_TEST_TMPDIR/team
  mkdir -p "$TEAM"
  unset CUBBY_SHIP_SOURCES
  for pair in admin:admin main-ci:trusted nightly-ci:trusted dev-1:contributor dev-2:contributor viewer:reader; do
    [ -e "$TEAM/${pair%:*}.token" ] ||
      cubbyctl token add "${pair%:*}" --role "${pair#*:}" --file "$TEAM/tokens" >"$TEAM/${pair%:*}.token"
  done
  start_server --tokens "$TEAM/tokens" "$@"
}

# be NAME [MACHINE] goes on as that identity, with that machine's store and checkout.
be() {
  local machine=${2:-$1}
  CUBBY_TOKEN=$(<"$TEAM/$1.token")
  export CUBBY_TOKEN CUBBY_DIR=$TEAM/$machine.store
  [ -d "$CUBBY_DIR" ] || STORES+=("$CUBBY_DIR")
  mkdir -p "$TEAM/$machine/.git" "$CUBBY_DIR"
  cp -ru "$BATS_TEST_TMPDIR/work/." "$TEAM/$machine"
  cd "$TEAM/$machine" || return
}

admin() { CUBBY_TOKEN=$(<"$TEAM/admin.token") cubbyctl "$@"; }

# forge ARGS... COMMAND... is described in forge.c.
forge() {
  cubby stats >/dev/null
  "$BIN_DIR/../tests/forge" "$@"
}

await() { poll 1200 0.1 "$@" || fail "the server said: $(tail -n 5 "$BATS_TEST_TMPDIR/cubbyd.log")"; }

# admin_says FILTER COMMAND... is true if the jq filter holds for the command's JSON.
# With plain -e, jq 1.6 takes no input for a yes.
admin_says() { admin "${@:2}" --json | jq -en "input | $1" >/dev/null; }
# says FILTER COMMAND... prints what the filter makes of it.
says() { admin "${@:2}" --json | jq -r "$1"; }
audits_done() { admin_says '.audits_waiting == 0' overview; }
# withdrawals N is true once this machine's daemon has heard of N of them.
withdrawals() { [ "$(grep -c '"event":"withdrawn"' "$CUBBY_DIR/cubbyd.log")" -ge "$1" ]; }

# A C unit, for what needs no GPU compiler. Sets BUILD, and leaves right.o and wrong.o in $TEAM.
write_unit() {
  echo '#include "limit.h"
int limit(void) { return LIMIT; }' >unit.c
  echo '#define LIMIT 666' >limit.h
  BUILD=(gcc -O1 -MD -c unit.c -o unit.o)
  gcc -O1 -c unit.c -o "$TEAM/wrong.o"
  echo '#define LIMIT 10' >limit.h
  gcc -O1 -c unit.c -o "$TEAM/right.o"
}

# poison_unit [NAME] has that trusted identity file wrong.o under the unit's real keys. Sets KEY.
poison_unit() {
  be "${1:-main-ci}"
  forge swap gcc,manifest "$TEAM/wrong.o" cubby "${BUILD[@]}"
  KEY=$(last .key)
  cubby stop
}

# poison_kernel has main-ci file a CUDA object whose sm_90 code is wrong. Sets BUILD and KEY, and
# leaves right.o and wrong.o in $TEAM. SOURCE may name the file.
poison_kernel() {
  local source=${SOURCE:-kernel.cu} program='
__global__ void scale(int *values) {
#if __CUDA_ARCH__ == 900
  values[threadIdx.x] *= FACTOR;
#else
  values[threadIdx.x] *= 3;
#endif
}'
  BUILD=(nvcc -gencode "arch=compute_80,code=sm_80" -gencode "arch=compute_90,code=sm_90" "$@" -c "$source" -o kernel.o)
  echo "${program/FACTOR/7}" >"$source"
  be main-ci
  CUBBY_REMOTE='' cubby "${BUILD[@]}"
  mv kernel.o "$TEAM/wrong.o"
  echo "${program/FACTOR/3}" | tee "$BATS_TEST_TMPDIR/work/$source" >"$source"
  cubby clear
  forge swap gcc,manifest "$TEAM/wrong.o" cubby "${BUILD[@]}"
  # shellcheck disable=SC2034 # For the caller.
  KEY=$(last .key)
  cp kernel.o "$TEAM/right.o"
  cubby stop
}

# poison_rival NAME has nightly-ci store the unit, and NAME then offer wrong.o for it. Sets KEY.
poison_rival() {
  be nightly-ci
  cubby "${BUILD[@]}"
  cubby stop
  CUBBY_RECACHE=1 poison_unit "$1"
  await audits_done
}
