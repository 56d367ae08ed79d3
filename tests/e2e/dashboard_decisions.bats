#!/usr/bin/env bats
# The dashboard's dialogs in headless Chromium.
load helpers
load incident
load ../browser/webdriver
load ../browser/dashboard

@test "a dialog warns of a forgery, is held to its preview, and cannot take back what it has sent" {
  start_team --audit-share 0 --http 127.0.0.1:0
  write_unit
  seq 200000 >>"$TEAM/wrong.o" # Evidence of more than 1 MiB.
  poison_unit
  be viewer
  cubby "${BUILD[@]}"
  cubby report unit.o
  visit "$(dashboard)#/report/1"
  sign_in admin
  sees main "Suspected tampering" "A worker's rebuild" "Diff" "Fetched by 1 reader"
  click '.side.left .download'
  await cmp "$BROWSER_DIR/downloads/unit.c-side1-output_1" "$TEAM/wrong.o"

  press Release
  sees dialog "An audit has disproved" "(required)"
  click '[name=override]'
  type_in '[name=note]' '  '
  expect_equal "$(count_of 'dialog .primary:disabled')" 1
  type_in '[name=note]' why
  expect_equal "$(count_of 'dialog .primary:disabled')" 0
  press Cancel

  press "Revoke writer"
  sees .dry-run "would revoke 3 entries" "1 reader is exposed"
  be main-ci
  echo 'int other;' >other.c
  cubby gcc -c other.c
  cubby stop
  confirm Revoke
  sees dialog "Not done: nothing was changed" "would revoke 6 entries"
  admin_says '.total == 0' entries --state revoked
  kill -STOP "$SERVER_PID"
  confirm Revoke
  sees dialog "can no longer be cancelled" || fail=1
  webdriver POST "/element/$(element '[name=note]')/value" '{"text": "\ue00c\ue00c"}' || fail=1
  local held
  held=$(count_of 'dialog[open] .buttons button:disabled')
  kill -CONT "$SERVER_PID"
  expect_equal "$held${fail-}" 2
  sees '#notice' "Revoked 6 entries"

  # A revoked write's row opens that write, although another writer has now stored the same result.
  be nightly-ci
  cp "$TEAM/main-ci/other.c" .
  cubby gcc -c other.c
  cubby stop
  visit "$(dashboard)#/entries?writer=main-ci&source=other"
  sees tbody other.c revoked
  click 'tr.compile a[href^="#/write/"]'
  sees .actions "Revoke writer main-ci"

  # One runner gets another assembler, and compiles more with it than the others do in all.
  mkdir tools
  cat "$(command -v as)" - <<<patched >tools/as
  chmod +x tools/as
  for _ in {1..5}; do cubby gcc -B tools -c other.c; done
  cubby stop
  press Overview
  sees 'tr:has(.part.unusual)' "nightly-ci on " "host compiler"
  expect_equal "$(count_of '.part.unusual')" 2
  press "3 runners"
  sees main "viewer on " "100.0%"
  press "Audit log"
  press 6
  sees main Decision named
  press Entries
  type_in '[name=writer]' nightly-ci
  press Search
  sees .total "2 compiles"
  cubbyctl token remove admin --file "$TEAM/tokens"
  press "Revoke all"
  press "Sign in"
  sees main "The session has ended"
  nothing_became_markup
}

writer_buttons() {
  in_page 'return [...document.querySelectorAll(".actions button")].map((each) => each.textContent)
    .filter((text) => text.startsWith("Revoke writer")).join(" ")'
}

@test "a report on an honest writer's object offers to revoke the writer of its forged step" {
  start_team --audit-share 0 --http 127.0.0.1:0
  write_unit
  poison_unit
  be nightly-ci
  cubby "${BUILD[@]}" -MP
  cubby stop
  cubby report unit.o
  visit "$(dashboard)#/report/1"
  sign_in admin
  sees main "Written by nightly-ci" "With steps by" "Audits trace the fault to" "A worker's rebuild"
  sees .verdict "that main-ci wrote, which rebuilds have disproved"
  expect_equal "$(writer_buttons)" "Revoke writer main-ci…"
  click '.side.left a[href^="#/write/"]'
  sees main Provenance "Audits trace the fault to"
  press "Revoke writer nightly-ci"
  sees dialog "Audits trace this fault to main-ci, and not to nightly-ci"
  press Cancel
  nothing_became_markup
}

@test "a report on a forged rival offers to revoke the rival's writer" {
  start_team --audit-share 0 --http 127.0.0.1:0
  write_unit
  poison_rival main-ci
  visit "$(dashboard)#/report/1"
  sign_in admin
  sees .side.good "Written by nightly-ci"
  sees .side.bad "A rival by main-ci"
  sees main "who holds what main-ci wrote"
  [ "$(count_of '.reversed .lines')" -gt 0 ]
  expect_equal "$(writer_buttons)" "Revoke writer main-ci…"
  press "Revoke writer"
  confirm Revoke
  sees .side.bad revoked
  press Release
  confirm Release
  sees .side.good served
  be viewer
  cubby "${BUILD[@]}"
  expect hit
  cmp unit.o "$TEAM/right.o"
  nothing_became_markup
}

@test "a conflict that no audit can settle offers both writers" {
  start_team --workers 0 --http 127.0.0.1:0
  write_unit
  poison_rival main-ci
  visit "$(dashboard)#/report/1"
  sign_in admin
  sees main "Cause unknown"
  expect_equal "$(writer_buttons)" "Revoke writer nightly-ci… Revoke writer main-ci…"
  expect_equal "$(count_of '.side.good, .side.bad')" 0
}

@test "a writer whose side is confirmed is not offered, and a contributor's result shows its scope" {
  start_team --audit-share 0 --http 127.0.0.1:0
  write_unit
  poison_rival dev-1
  expect_match "$(admin entries --writer dev-1)" "served, own scope"
  visit "$(dashboard)#/report/1"
  sign_in admin
  sees .side.right "A rival by dev-1" "own scope"
  expect_equal "$(writer_buttons)" "Revoke writer dev-1…"
  press Overview
  click 'a[href^="#/builds?runner="]'
  sees tbody nightly-ci dev-1
}
