#!/usr/bin/env bats
# The dashboard's builds in headless Chromium.
load helpers
load incident
load ../browser/webdriver
load ../browser/dashboard

MARKUP='<img src=x onerror=alert(1)>'

# job ID COMMIT RUNNER
job() {
  local unit
  for unit in *.c; do
    CI_JOB_ID=$1 CI_COMMIT_SHA=$2 CI_RUNNER_DESCRIPTION=$3 cubby gcc -c "$unit"
  done
}

@test "builds are found by job, commit and runner, have the summary's page, and are compared" {
  unset "${!CI_@}" "${!GITHUB_@}"
  start_team --workers 0 --http 127.0.0.1:0
  be main-ci
  echo '#define N 1' >common.h
  printf '#include "common.h"\nint a = N;\n' >"$MARKUP.c"
  echo 'int b;' >b.c
  job 41 aaa111 left
  visit "$(dashboard)#/builds"
  sign_in admin
  sees main aaa111 "1 build"

  echo '#define N 2' >common.h
  job 42 bbb222 "$MARKUP"
  sees main bbb222 "$MARKUP" "50.0%" "2 builds" # Without a reload.
  press left
  sees main aaa111 "1 build"
  press "Compare…"
  sees main chosen
  type_in '[name=runner]' ' '
  type_in '[name=commit]' BBB
  press Search
  sees main bbb222 "1 build"
  press Compare
  sees main Comparison "common.h changed" b.c # Whether the other unit is listed depends on its times.

  click 'h1 a:last-child'
  sees main "Build: " Timeline "common.h changed" "Slowest units" "$MARKUP.c"
  expect_equal "$(count_of '.call.is-hit'),$(count_of '.call.is-miss')" 1,1
  expect_equal "$(in_page 'return getComputedStyle(document.querySelector(".call")).position')" absolute
  press Trace
  await compgen -G "$BROWSER_DIR/downloads/build-*.trace.json"
  expect_equal "$(jq -c '[.traceEvents[].name]' "$BROWSER_DIR"/downloads/*.trace.json)" \
    "$(cubby summary --format trace | jq -c '[.traceEvents[].name]')"
  nothing_became_markup

  cubby stop # The overview counts what daemons have reported.
  press Overview
  sees main "header or other input changed"
  click '.bars a[href*=header_changed]'
  sees main "with this cause: header or other input changed" bbb222 "1 build"
  press "Show all"
  sees main "2 builds"

  visit "$(dashboard)#/build/0000"
  sees main "Not found" "there is no build"
  browser_console >/dev/null
}
