#!/usr/bin/env bats
# Plays an incident, and takes a picture of every page. picture.png is docs/dashboard.png.
#   BIN_DIR=$PWD/build/bin PICTURES=$PWD/build/pictures bats tests/browser/screenshots.bats
load ../e2e/helpers
load ../e2e/incident
load webdriver
load dashboard

# take NAME TEXT waits for the text first.
take() {
  sees body "$2"
  screenshot "$PICTURES/$1.png"
  screenshot "$PICTURES/$1-dark.png" dark
}

@test "every page can be drawn" {
  mkdir -p "${PICTURES:?names a folder}"
  start_team --audit-share 0 --http 127.0.0.1:0
  CI_JOB_URL=pipeline/41 CI_COMMIT_SHA=0123abc poison_kernel
  developers_build
  run -1 admin audit "$KEY"

  visit "$(dashboard)#/?range=1h"
  take sign-in "Admin token"
  sign_in admin
  take overview "Hit rate"
  press Reports
  take reports Verdict
  press kernel.cu
  take report Exposure
  screenshot "$PICTURES/picture.png" light 1290
  press "Revoke writer"
  sees dialog "Dry run:"
  screenshot "$PICTURES/revoke.png" light 900
  confirm Revoke "the runner was compromised"
  sees .side.left revoked
  click '.side.left a[href^="#/write/"]'
  take entry Provenance
  press Entries
  take entries Search
  press "Audit log"
  take log "log --verify"
}
