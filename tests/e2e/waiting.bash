# shellcheck shell=bash
# Tests wait for a state, not for a time.

# poll TRIES PAUSE COMMAND... runs the command until it succeeds. Only the last try is heard.
poll() {
  local tries
  for ((tries = 0; tries < $1; tries++)); do
    ! "${@:3}" >/dev/null 2>&1 || return 0
    sleep "$2"
  done
  ! "${@:3}" || return 0
  echo "never came true: ${*:3}" >&2
  return 1
}
