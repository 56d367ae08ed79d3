#!/usr/bin/env bats
# The ways to a compilation database that docs/usage.md gives.
load helpers

setup() {
  cubby_setup
  echo 'int v;' >a.c
}

@test "bear's wrappers record a miss and a hit, under the compiler's own name" {
  needs bear
  # shellcheck disable=SC2016 # make expands it.
  printf 'a.o: a.c\n\t$(CC) -DONE -c a.c -o a.o\n' >Makefile
  for outcome in miss hit; do
    rm -f a.o compile_commands.json
    bear --force-wrapper -- make CC="cubby gcc"
    expect "$outcome"
    expect_equal "$(jq -r '.[] | "\(.file) \(.arguments[:2] | join(" "))"' compile_commands.json)" \
      "$PWD/a.c $(command -v gcc) -DONE"
  done
}

@test "CMake's database leaves the launcher out" {
  printf '%s\n' 'cmake_minimum_required(VERSION 3.17)' 'set(CMAKE_C_COMPILER_FORCED ON)' \
    'project(a C)' 'add_library(a a.c)' >CMakeLists.txt
  CC=gcc cmake -B build -G Ninja -DCMAKE_C_COMPILER_LAUNCHER=cubby -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  expect_match "$(ninja -C build -t commands)" "cubby $(command -v gcc)"
  expect_equal "$(jq -r '.[].command | split(" ")[0]' build/compile_commands.json)" "$(command -v gcc)"
}
