# shellcheck shell=bash
# Load it after compiles.

# cached_in_steps COMMAND... must miss, with its plan understood, and then hit with the same files.
cached_in_steps() {
  local depfile
  misses "$@"
  [[ $LOG_LINE != *"cached only as a whole"* ]] || fail "$(last .reason)"
  depfile=$(find . -name '*.d')
  [ -z "$depfile" ] || mv "$depfile" "$BATS_TEST_TMPDIR/first.d"
  repeats "$@"
  [ -z "$depfile" ] || cmp "$BATS_TEST_TMPDIR/first.d" "$depfile"
}

# The latest call's steps for a GPU architecture, as "tool:arch", sorted.
device_steps() { last '[.steps[] | select(.arch != "") | .tool + ":" + .arch] | sort | join(" ")'; }
