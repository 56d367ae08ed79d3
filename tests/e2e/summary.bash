# shellcheck shell=bash
# What tests of builds' summaries share. Needs helpers.bash.

setup() {
  cubby_setup
  unset "${!CI_@}" "${!GITHUB_@}" "${!BUILD@}" "${!CIRCLE_@}"
}

# says FILTER [ARGUMENT...] applies a jq filter to a summary.
says() { cubby summary --format json "${@:2}" | jq -rc "$1"; }

# saves SETTING COUNT FUNCTION calls the function with "one" and then with "two". The second build's
# summary must say that the setting would have made that many hits, and with the setting it must.
saves() {
  local word settings=()
  CUBBY_BUILD=one "$3" one
  CUBBY_BUILD=two "$3" two
  expect_equal "$(says '[.hits, (.savings[] | .setting, .calls)]')" "[0,\"$1\",$2]"
  for word in "${1% and *}" "${1#* and }"; do
    word=${word// /}
    settings+=("CUBBY_$(tr '[:lower:]' '[:upper:]' <<<"${word%%=*}")=${word#*=}")
  done
  new_client
  (export "${settings[@]}" && CUBBY_BUILD=one "$3" one && CUBBY_BUILD=two "$3" two)
  expect_equal "$(says .hits)" "$2"
}
