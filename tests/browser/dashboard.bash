# shellcheck shell=bash
# What tests of the dashboard share. Needs helpers.bash, incident.bash and webdriver.bash.

all_need chromium chromedriver

setup_file() {
  if is_here chromium && is_here chromedriver; then browser_start "$BATS_FILE_TMPDIR/browser"; fi
}

teardown_file() { browser_stop; }

# The address of the running server's dashboard.
dashboard() {
  jq -Rr 'fromjson? | select(.event == "listening") | "http://\(.http)/"' "$BATS_TEST_TMPDIR/cubbyd.log"
}

sign_in() {
  type_in '[name=token]' "$(<"$TEAM/$1.token")"
  press "Sign in"
}

# confirm BUTTON [NOTE] answers the open dialog.
confirm() {
  [ -z "${2-}" ] || type_in '[name=note]' "$2"
  press "$1"
}

# The policy would block a script anyway, but the console would tell of that.
nothing_became_markup() {
  expect_equal "$(count_of 'main img, dialog img, #notice img')" 0
  console=$(browser_console)
  expect_equal "$(grep -v 'api/.* status of 40[01349]' <<<"$console")" ""
}

developers_build() {
  local developer
  for developer in dev-1 dev-2; do
    be "$developer"
    cubby "${BUILD[@]}"
    expect hit
    cubby stop
  done
}
