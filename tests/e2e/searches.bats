#!/usr/bin/env bats
# An admin finds on a server what a page has shown.
load helpers
load incident
load searches

@test "entries are found by source, state and any digest, by compile, and page both ways" {
  start_team --workers 0
  be main-ci
  local digest
  write_five_units
  check_searches
  cubby gcc -c a.c
  expect_equal "$(last .found_by)" recall
  cubby stop
  # A hit that started no compiler counts for its toolchain too.
  admin_says '[.parts[].compiles] | unique == [6]' overview

  for digest in $(says '.events[0] | .hash[:12], .decision.ids[0][:8]' log); do
    expect_equal "$(says .total log --digest "$digest")" 1
  done
  # The quarantine named a file, and lists ids.
  expect_equal "$(says .total log --digest "$(says '.entry.write.key[:8]' show d.o)")" 1
  expect_equal "$(says .total log --digest "$(says '.entry.write.key[:8]' show c.o)")" 0
  cubby report b.o
  expect_equal "$(says .total reports --source b.c) $(says .total reports --source c.c)" "1 0"
  expect_equal "$(says .total reports --digest "$(sha256sum <b.o | cut -c-8)")" 1
  expect_equal "$(says .count revoke --source e.c)" 3
}
