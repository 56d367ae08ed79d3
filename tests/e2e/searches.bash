# shellcheck shell=bash
# Searches that a server and a bucket answer alike. Needs helpers.bash, and the functions `admin` and
# `says FILTER COMMAND...`.

# Compiles a.c to e.c in turn, each at its own commit, and puts d.o into quarantine.
write_five_units() {
  local name
  for name in a b c d e; do
    echo "int $name;" >"$name.c"
    CUBBY_COMMIT=$(sha1sum <"$name.c" | cut -c-40) cubby gcc -c "$name.c"
    cubby stop # So that the next compile's writes are all later.
  done
  admin quarantine d.o
}

sources() { says '[.entries[].write.source] | join(" ")' entries --compiles "$@"; }

check_searches() {
  local digest next previous
  expect_equal "$(sources --source b.)" b.c
  expect_equal "$(sources --source "$PWD/b.c") $(sources --source ./b.c) $(sources --source /ab.c)" "b.c b.c "
  expect_equal "$(sources --state quarantined)" d.c
  expect_equal "$(says .total entries --state served)" 13
  for digest in $(says '.entry | .write.key, .write.id, .write.outputs[1].hash, .origin.inputs[0].hash, .origin.commit' show c.o); do
    expect_equal "$(sources "${digest:0:12}") $(sources --digest "${digest:0:8}")" "c.c c.c"
  done
  expect_equal "$(says .entry.write.source show "$(sha256sum <c.o | cut -c-12)")" c.c
  expect_equal "$(sources --digest "$(says '.entry.origin.toolchain[0].hash[:12]' show c.o)")" "e.c d.c c.c b.c a.c"
  expect_equal "$(sources --digest 0123456789)" ""
  run -1 admin entries --state lost
  # shellcheck disable=SC2154 # Set by run.
  expect_match "$output" "'lost' is no state"

  expect_equal "$(says '[.total, (.entries[0] | .write.kind, (.steps[].write.kind | length))] | sort | join(" ")' entries --compiles --limit 1)" \
    "4 5 7 manifest"
  next=$(says .next entries --compiles --limit 2)
  expect_equal "$(sources --limit 2 --before "$next")" "c.c b.c"
  next=$(says .next entries --compiles --limit 2 --before "$next")
  previous=$(says .previous entries --compiles --limit 2 --before "$next")
  expect_equal "$(sources --limit 2 --after "$previous")" "c.c b.c"
  run -0 admin entries --compiles --limit 2 --after "$previous"
  expect_match "$output" "manifest +2"
  expect_match "$output" "In all: 5 compiles."
  previous=$(says .previous entries --compiles --limit 2 --after "$previous")
  expect_equal "$(says '[.previous, .entries[].write.source] | join(" ")' entries --compiles --limit 2 --after "$previous")" \
    "0 e.c d.c"
}
