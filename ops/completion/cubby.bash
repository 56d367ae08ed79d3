# shellcheck shell=bash
# Completes cubby, cubbyctl and cubbyd. It is installed under each of those names.

_cubby() {
  local program=${COMP_WORDS[0]/#\~\//$HOME/}
  mapfile -t COMPREPLY < <("${BASH_SOURCE[0]%/*}/../../cubby/complete" \
    "$program" "${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f1)
}

complete -o default -F _cubby cubby cubbyctl cubbyd
