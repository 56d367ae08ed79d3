#!/usr/bin/env bats
# The dashboard in headless Chromium, as an admin uses it.
load helpers
load incident
load oidc
all_need chromium chromedriver
load ../browser/webdriver
load ../browser/dashboard

teardown() {
  stop_issuer
  cubby_teardown
}

MARKUP='<img src=x onerror=alert(1)>'

@test "an admin follows an incident whose names, flags and notes are markup" {
  needs nvcc
  start_team --audit-share 0 --http 127.0.0.1:0
  SOURCE=$MARKUP.cu CI_JOB_URL=javascript:$MARKUP CI_COMMIT_SHA=$'\e[31m\xe2\x80\xae' \
    poison_kernel "-DNAME=$MARKUP"
  developers_build
  run -1 admin audit "$KEY"

  visit "$(dashboard)#/reports"
  sign_in main-ci
  sees .problem "main-ci has the role trusted"
  sign_in admin
  sees tbody "$MARKUP.cu" "Suspected tampering"
  expect_equal "$(in_page 'return document.cookie')" ""
  press "$MARKUP"
  sees .side.left "Written by main-ci" "'-DNAME=$MARKUP'" "javascript:$MARKUP" '\x1b[31m\u202e'
  sees .side.right "A worker's rebuild"
  sees .summary "only the sm_90 code differs" "sm_80 same" "sm_90 differs"
  sees main "Fetched by 2 readers" dev-1 dev-2 "Toolchain fingerprints"
  [ "$(count_of '.lines .left mark')" -gt 0 ]
  nothing_became_markup
  click '.side.left .download'
  await cmp "$BROWSER_DIR/downloads/_img_src_x_onerror_alert_1__.cu-side1-output_1" "$TEAM/wrong.o"
  click '.side.right .download'
  await cmp "$BROWSER_DIR/downloads/_img_src_x_onerror_alert_1__.cu-side2-output_1" "$TEAM/right.o"

  press "Revoke writer"
  sees dialog "Dry run: this would revoke" dev-1 dev-2 "$MARKUP.cu"
  nothing_became_markup
  admin_says '.entry.state == "quarantined"' show "$KEY"
  confirm Revoke "$MARKUP"
  sees .side.left revoked
  admin_says '.entry.state == "revoked"' show "$KEY"
  press Resolve
  confirm Resolve "done $MARKUP"
  sees .resolution "Resolved by admin: done $MARKUP"
  click '.side.left a[href^="#/write/"]'
  sees main Provenance "'-DNAME=$MARKUP'" Fetches dev-2
  nothing_became_markup
  press "Audit log"
  sees tbody "writer main-ci" "done $MARKUP"
  nothing_became_markup
  press Overview
  sees main "of 3 compiles" "first compile" "main-ci on " nvcc
  [ "$(count_of '.plot .series-0')" -gt 1 ]
  press "Sign out"
  sees h1 "Sign in"
  nothing_became_markup
}

@test "an entry shows the run that its writer signed in from, which leads to the run's other entries" {
  make_issuer_key first
  start_issuer
  start_oidc_server --http 127.0.0.1:0
  github_rules
  github_job "$(jq -n --arg text "$MARKUP" '{workflow_ref: $text, sha: "c0ffee0123"}')"
  echo 'int a;' >a.c
  cubby gcc -c a.c
  cubby stop
  visit "$(dashboard)#/entry/$(last .key)"
  sign_in admin
  sees main "Verified repository" "acme/kernels (id 74)" refs/heads/main "$MARKUP"
  nothing_became_markup
  press 1001
  sees tbody a.c object pointer
  press Reports
  sees h1 Reports
  visit "$(dashboard)#/entries?target=c0ffee01"
  sees .total "1 compile"
}

@test "lists are paged and searched, in the namespace that is chosen, while the token lasts" {
  start_team --audit-share 0 --http 127.0.0.1:0 --namespaces other
  write_unit
  poison_unit
  echo 'int other;' >other.c
  cubby gcc -c other.c
  cubby stop
  visit "$(dashboard)#/entries?limit=1"
  sign_in admin
  sees main other.c "2 compiles"
  expect_equal "$(count_of 'tbody tr:not([hidden])')" 1
  press "2 more"
  sees 'tbody tr:not([hidden])' pointer gcc
  press Older
  sees tbody unit.c
  press Newer
  sees tbody other.c
  click 'option[value=quarantined]'
  press Search
  sees main "No entry matches"
  click '[name=state] option[value=""]'
  type_in '[name=source]' unit
  press Search
  sees .total "1 compile"
  type_in '[name=writer]' "$MARKUP"
  press Search
  sees main "No entry matches"
  type_in '[name=writer]' main-ci
  type_in '[name=target]' "${KEY:0:8}"
  press Search
  sees .footer "Revoke all that match"
  press "${KEY:0:12}"

  press Quarantine
  confirm Quarantine
  sees .heading quarantined
  admin_says '.entry.state == "quarantined"' show "$KEY"
  press Release
  confirm Release
  sees .heading served
  # The outcome comes by itself, and the keyboard stays where it was.
  press Rebuild
  sees dialog "Its steps"
  confirm Rebuild
  sees .heading revoked
  sees main differs "Other writes that match"
  expect_equal "$(in_page 'return document.activeElement.textContent')" "Rebuild…"
  await admin_says '.entry.write.made_by == "rebuild"' show "$KEY"

  click 'option[value=other]'
  sees main "Nothing has been written yet"
  visit "$(dashboard)#/entry/$(printf 'f%.0s' {1..64})"
  sees main "Not found"
  cubbyctl token remove admin --file "$TEAM/tokens"
  press Reports
  sees main "Sign in" "The session has ended"
  nothing_became_markup
}

@test "a page offers no audit without workers, keeps names as they are, and outlasts an outage" {
  start_server --workers 0 --http 127.0.0.1:0
  echo 'int one = 1;' >one.c
  cubby gcc -c one.c
  cubby stop
  local site
  site=$(dashboard)
  visit "$site#/entry/$(last .key)"
  sees .actions Quarantine "No audit: this server runs no actions"
  expect_equal "$(count_of '.actions button')" 3
  visit "$site#/entries?target=main-ci"
  sees .problem "'main-ci' is no key"
  expect_equal "$(in_page 'return getComputedStyle(document.querySelector(".problem"), "::first-letter").textTransform')" none

  stop_server
  press Search
  sees '#outage' "the server cannot be reached"
  press Reports
  sees main "as soon as the server answers"
  site=${site#http://}
  start_server --workers 0 --http "${site%/}"
  sees main "There are no"
  browser_console >/dev/null
}

@test "another site's page cannot act, even where everyone is an admin" {
  start_server --workers 0 --http 127.0.0.1:0
  echo 'int one = 1;' >one.c
  cubby gcc -c one.c
  cubby stop
  visit "$(dashboard)#/entries"
  sees body "everyone is an admin" one.c served

  # As text/plain, the field's name and value are sent with '=' between them, which makes JSON.
  echo "<form method=post enctype=text/plain action='$(dashboard)api/Act'>
    <input name='{\"verb\": \"revoke\", \"selection\": {\"since_ms\": 1}, \"note\": \"' value='\"}'>
    <button>Send</button></form>" >other.html
  visit "file://$PWD/other.html"
  expect_equal "$(in_page '
    const request = {method: "POST", credentials: "include", body: "{\"verb\": \"revoke\", \"selection\": {\"since_ms\": 1}}"};
    await fetch(arguments[0], {...request, mode: "no-cors"}).catch(() => {});
    return fetch(arguments[0], {...request, headers: {Authorization: "Bearer none"}}).then(() => "sent", () => "refused");
    ' "$(dashboard)api/Act")" refused
  press Send
  sees body "may not call the server"
  cubbyctl log --json | jq -en 'input | .events == []'
  cubbyctl show one.o --json | jq -en 'input | .entry.state == "served"'
}
