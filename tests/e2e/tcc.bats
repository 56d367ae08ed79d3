#!/usr/bin/env bats
# Adding a compiler is one file, tcc_driver.c, and one row in the table of drivers.
load helpers

setup() {
  cubby_setup
  needs tcc
  echo '#define TAG "first"' >tag.h
  printf '#include "tag.h"\n#include <stdio.h>\nconst char *tag = TAG;\n' >a.c
}

# The daemon is the usual one, which the usual wrapper starts.
use_driver() {
  cubby stats >/dev/null
  PATH=$BIN_DIR/../tests/with_tcc:$PATH
}

@test "without its driver, a compiler is passed through" {
  like_bare bypass a.o tcc -c a.c -o a.o
  expect bypass unknown_compiler
}

@test "with it, the compiler is cached, and its misses are explained" {
  use_driver
  like_bare miss a.o tcc -c a.c -o a.o
  like_bare hit a.o tcc -c a.c -o a.o
  like_bare hit b.o tcc -c a.c -o b.o
  echo '#define TAG "second"' >tag.h
  like_bare miss a.o tcc -c a.c -o a.o
  expect miss header_changed
  expect_has second a.o
  like_bare miss a.o tcc -DIDLE -c a.c -o a.o
  expect miss flags_changed
  expect_match "$(cubby fingerprint tcc)" "$(command -v tcc)"
}

@test "an option that its driver does not know is cached as a whole" {
  use_driver
  like_bare miss a.o tcc -g -c a.c -o a.o
  expect_match "$(last .reason)" "the option -g is not known"
  like_bare hit a.o tcc -g -c a.c -o a.o
}

@test "its steps run on workers, and are shared" {
  start_server
  use_driver
  CUBBY_EXEC=remote like_bare miss a.o tcc -c a.c -o a.o
  expect_equal "$(last '.steps[0].outcome')" remote
  new_client
  PATH=$BIN_DIR:$PATH use_driver
  like_bare hit a.o tcc -c a.c -o a.o
}
