#!/usr/bin/env bats
# C and C++ projects under CMake, make, Meson and autoconf.
load helpers
load builds

# write_cmake_project [LINE...]
write_cmake_project() {
  write_project
  printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(two LANGUAGES C CXX)' \
    'add_executable(program main.cpp in_c.c)' 'target_include_directories(program PRIVATE include)' \
    "$@" >src/CMakeLists.txt
}

# check_build COUNT BUILD... takes a project of COUNT compiles through a developer's day.
check_build() {
  cold_then_warm "$@"
  expect_equal "$(out/program)" "1 1"
  nothing_to_do "${@:2}"
  touch_rebuilds src/include/value.h "$@"
  edit_rebuilds "$@"
  expect_equal "$(out/program)" "2 2"
}

# check_precompiled C_COMPILER CXX_COMPILER
check_precompiled() {
  write_cmake_project 'target_precompile_headers(program PRIVATE include/value.h)'
  CC=$1 CXX=$2 configure_cmake -G Ninja
  cold_then_warm 4 ninja -C out
  expect_equal "$(out/program)" "1 1"
  nothing_to_do ninja -C out
  # clang refuses a precompiled header whose source has another date, so this may miss.
  touch src/include/value.h
  ninja -C out
  expect_equal "$(jq -s length "$CUBBY_LOG")" 4
  : >"$CUBBY_LOG"
  edit_rebuilds 4 ninja -C out
  expect_equal "$(out/program)" "2 2"
}

@test "CMake's interprocedural optimisation with gcc is cached" {
  write_cmake_project
  configure_cmake -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON
  expect_has -flto out/build.ninja
  check_build 2 ninja -C out
}

@test "CMake's Makefiles with clang and response files are cached" {
  write_cmake_project 'set(CMAKE_C_USE_RESPONSE_FILE_FOR_INCLUDES ON)' 'set(CMAKE_CXX_USE_RESPONSE_FILE_FOR_INCLUDES ON)'
  CC=clang CXX=clang++ configure_cmake -G "Unix Makefiles" -DCMAKE_BUILD_TYPE=Debug
  expect_has includes_CXX.rsp out/CMakeFiles/program.dir/flags.make
  check_build 2 make -C out
}

@test "CMake's precompiled headers with gcc are cached, and follow an edit" {
  check_precompiled gcc g++
}

@test "CMake's precompiled headers with clang are cached, and follow an edit" {
  check_precompiled clang clang++
}

@test "plain make with its built-in rules is cached" {
  write_project
  mkdir out
  cat >out/Makefile <<'MAKEFILE'
VPATH = ../src
CPPFLAGS = -I../src/include -MMD -MP
program: main.o in_c.o ; $(CXX) $^ -o $@
-include *.d
MAKEFILE
  check_build 2 make -j2 -C out CC="cubby gcc" CXX="cubby g++"
}

@test "Meson is cached" {
  write_project
  cat >src/meson.build <<'PROJECT'
project('two', 'c', 'cpp')
executable('program', 'main.cpp', 'in_c.c', include_directories: 'include')
PROJECT
  CC="cubby gcc" CXX="cubby g++" meson setup out src
  check_build 2 ninja -C out
  expect_match "$(ninja -C out)" "no work to do"
}

@test "an autoconf configure finds what it finds with the bare compiler, cold and warm" {
  cat >configure.ac <<'PROJECT'
AC_INIT([probes], [1])
AC_CONFIG_HEADERS([config.h])
AC_PROG_CC
AC_CHECK_HEADERS([sys/epoll.h no_such_header.h])
AC_CHECK_FUNCS([strdup no_such_function])
AC_CHECK_DECLS([EXIT_FAILURE, NO_SUCH_MACRO])
AC_CHECK_SIZEOF([long])
AC_C_BIGENDIAN
AC_OUTPUT
PROJECT
  autoheader
  autoconf
  ./configure CC=gcc >want.txt
  mv config.h want.h
  expect_has '#define HAVE_SYS_EPOLL_H 1' want.h
  for _ in cold warm; do
    : >"$CUBBY_LOG"
    ./configure CC="cubby gcc" >got.txt
    diff want.txt <(sed 's/cubby gcc/gcc/g' got.txt)
    diff want.h config.h
    rm config.h
  done
  expect_equal "$(jq -rs 'map(.outcome) | unique | join(" ")' "$CUBBY_LOG")" "bypass hit"
  expect_lacks internal_error "$CUBBY_LOG"
}
