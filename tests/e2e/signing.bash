# shellcheck shell=bash
# Writers, readers and an admin around one bucket. Needs helpers.bash.

# start_signing [URL] makes the keys. By default the bucket is a folder, whose objects are in $OBJECTS.
start_signing() {
  local name
  TEAM=$BATS_TEST_TMPDIR/team OBJECTS=$BATS_TEST_TMPDIR/bucket/default
  mkdir -p "$TEAM" "${OBJECTS%/*}"
  export CUBBY_REMOTE=${1:-file://${OBJECTS%/*}}
  for name in main-ci nightly-ci stranger; do
    cubbyctl key new "$name" --file "$TEAM/$name.key" >"$TEAM/$name.pub"
  done
  cubbyctl key new admin --admin --file "$TEAM/admin.key" >"$TEAM/admin.pub"
  TRUSTED=$(cat "$TEAM"/{main-ci,nightly-ci,admin}.pub | paste -sd,)
  export CUBBY_TRUST_KEYS=$TRUSTED

  echo '#include "limit.h"
int limit(void) { return LIMIT; }' >unit.c
  echo '#define LIMIT 666' >limit.h
  BUILD=(gcc -O1 -c unit.c -o unit.o)
  gcc -O1 -c unit.c -o "$TEAM/wrong.o"
  echo '#define LIMIT 10' >limit.h
  gcc -O1 -c unit.c -o "$TEAM/right.o"
}

# on MACHINE [WRITER] finishes the present uploads, and goes on with that machine's store. Without a
# writer's name, it only reads.
on() {
  cubby stop
  export CUBBY_DIR=$TEAM/$1.store CUBBY_SIGN_KEY=${2:+$TEAM/$2.key} CUBBY_READ_ONLY=yes
  [ -z "${2-}" ] || CUBBY_READ_ONLY=no
  [ -d "$CUBBY_DIR" ] || STORES+=("$CUBBY_DIR")
}

fresh() { on "fresh-${#STORES[@]}" "$@"; }

admin() {
  cubby stop
  CUBBY_DIR=$TEAM/${ADMIN_DIR:-admin.store} CUBBY_SIGN_KEY=$TEAM/${ADMIN_KEY:-admin}.key \
    CUBBY_READ_ONLY=no cubbyctl "$@"
}

# serve BUCKET starts a team server in front of it, which signs as nightly-ci.
serve() { start_server --workers 0 --upstream "$1" --sign-key "$TEAM/nightly-ci.key" --trust-keys "$TRUSTED"; }

# A server reads its bucket's decisions when it starts.
serve_again() {
  cubby stop
  stop_server
  serve "$1"
}

says() { admin "${@:2}" --json | jq -r "$1"; }

# build OUTCOME [right|wrong] compiles the unit, and checks how that went and what it gave.
build() {
  rm -f unit.o
  cubby "${BUILD[@]}"
  cmp unit.o "$TEAM/${2:-right}.o"
  expect "$1"
}

# The present machine files wrong.o under the unit's real keys. Sets KEY.
poison() {
  cubby stats >/dev/null
  "$BIN_DIR/../tests/forge" swap gcc,manifest "$TEAM/wrong.o" cubby "${BUILD[@]}"
  # shellcheck disable=SC2034 # For the caller.
  KEY=$(last .key)
  cubby stop
}

# object_of KEY prints the path of that entry in the folder.
object_of() { find "$OBJECTS/entries" -name "*$(says .entry.write.action show "$1" | cut -c3-)"; }
