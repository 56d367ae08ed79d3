# shellcheck shell=bash
# Shared by the tests of faults. Needs helpers.bash.

setup() {
  cubby_setup
  export TMPDIR=$BATS_TEST_TMPDIR/tmp
  mkdir "$TMPDIR"
  HELPERS=()
}

teardown() {
  kill -CONT "${FROZEN[@]}" 2>/dev/null || true
  kill "${HELPERS[@]}" 2>/dev/null || true
  cubby_teardown
}

# unit NAME [BYTES] writes NAME.c, with that much that does not compress, and the object NAME.right.
unit() {
  echo "const char *name(void) { return \"$1\"; }" >"$1.c"
  if [ -n "${2-}" ]; then
    head -c "$2" /dev/urandom >"$1.bin"
    printf '__asm__(".incbin \\"%s.bin\\"");\n' "$1" >>"$1.c"
  fi
  gcc -c "$1.c" -o "$1.right"
}

# build NAME [OUTCOME [CAUSE]] must give the right object without a word.
build() {
  local said
  rm -f "$1.o"
  said=$(timeout 120 cubby gcc -c "$1.c" 2>&1 3>&-) || fail "the compile failed: $said"
  expect_equal "$said" ""
  cmp "$1.o" "$1.right"
  [ $# = 1 ] || expect "${@:2}"
}

stats() { cubby stats --json | jq -r "$1"; }

# expect_fault NAME [TEXT] checks that `cubby stats` counts the fault, and shows the text.
expect_fault() {
  [ "$(stats ".faults.$1 // 0")" != 0 ] || fail "no $1 in: $(cubby stats)"
  expect_match "$(cubby stats)" "${2-}"
}

eventually() { poll 1200 0.05 "$@"; }

is_gone() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

freeze() {
  FROZEN+=("$1")
  kill -STOP "$1"
}

# start_held NAME starts a compile whose assembler has written half an object, and waits at a gate
# until `finish_held NAME`. Sets HELD to the wrapper's id, and ASSEMBLER to the assembler's.
start_held() {
  mkdir -p held
  cat >held/as <<END
#!/bin/bash
[[ " \$* " == *" -o $1.o "* ]] || exec $(command -v as) "\$@"
echo half >$1.o
echo \$\$ >"$TMPDIR/../held"
until [ -e "$TMPDIR/../gate" ]; do sleep 0.05; done
exec $(command -v as) "\$@"
END
  chmod +x held/as
  cubby gcc -B held -c "$1.c" -o "$1.o" 3>&- &
  HELD=$!
  HELPERS+=("$HELD")
  eventually test -s "$TMPDIR/../held"
  # shellcheck disable=SC2034 # For the caller.
  ASSEMBLER=$(<"$TMPDIR/../held")
}

finish_held() {
  touch "$TMPDIR/../gate"
  wait "$HELD"
  cmp "$1.o" "$1.right"
}

# inside BWRAP_OPTION... -- FUNCTION runs a test's function with other mounts.
inside() {
  needs sandbox
  export -f "${@: -1}" unit build stats expect expect_{equal,match,fault} last fail
  bwrap --unshare-user --dev-bind / / "${@:1:$#-1}" bash -ec "trap 'cubby stop' EXIT; ${*: -1}" 3>&-
}

# damage HOW FOLDER truncates the folder's largest blob, or flips a bit in its middle.
damage() {
  local size file byte
  read -r size file < <(find "$2" -path '*/blobs/*' -type f -printf '%s %p\n' | sort -rn)
  if [ "$1" = truncate ]; then
    truncate -s $((size / 2)) "$file"
  else
    byte=$(od -An -tu1 -j $((size / 2)) -N 1 "$file")
    printf '%b' "\\x$(printf %02x $((byte ^ 16)))" |
      dd of="$file" bs=1 seek=$((size / 2)) conv=notrunc status=none
  fi
}
