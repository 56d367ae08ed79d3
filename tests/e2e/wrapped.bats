#!/usr/bin/env bats
# Links and other caches between Cubby and the compiler; terminals and signals.
# shellcheck disable=SC2016
load helpers
load script_helpers

GCC=$(command -v gcc)

@test "a link named after a compiler caches that compiler" {
  ln -s "$BIN_DIR/cubby" bin/gcc
  for outcome in miss hit; do
    rm -f a.o
    PATH=$PWD/bin:$PATH gcc -c a.c
    expect "$outcome"
    expect_has plain a.o
  done
}

@test "Cubby behind the compiler's name, or before it twice, compiles once" {
  ln -s "$BIN_DIR/cubby" bin/gcc
  script bin/cc "exec cubby $GCC \"\$@\""
  PATH=$PWD/bin:$PATH cubby gcc -c a.c
  expect_all miss 1
  cubby cubby gcc -c a.c
  cubby bin/cc -c a.c
  expect_all hit 2
  expect_has plain a.o
}

@test "ccache behind the compiler's name is skipped" {
  needs ccache-4.14
  ccache=${TEST_CCACHE:?}/bin/ccache
  export CCACHE_DIR=$PWD/ccache
  ln -s "$ccache" bin/gcc
  script bin/cc "exec $ccache $GCC \"\$@\""
  PATH=$PWD/bin:$PATH cubby gcc -c a.c
  expect_all miss 1
  cubby "$ccache" gcc -c a.c
  cubby bin/cc -c a.c
  expect_all hit 2
  expect_equal "$("$ccache" --print-stats | awk '$1 == "cache_miss" { print $2 }')" 0
}

on_terminal() { command script -qec "stty cols 40; $*" /dev/null </dev/null; }

@test "on a terminal, warnings have the bare compiler's colours, hit or miss" {
  export TERM=xterm
  for cc in gcc clang; do
    on_terminal "$cc -Wall -c a.c" >bare
    expect_has $'\033[' bare
    for outcome in miss hit; do
      on_terminal "cubby $cc -Wall -c a.c" >ours
      expect "$outcome"
      cmp bare ours
    done
    like_bare miss a.o "$cc" -Wall -c a.c
  done
}

@test "a compile without messages is shared between a terminal, a CI job and another language" {
  for cc in gcc clang; do
    TERM=xterm on_terminal "cubby $cc -c a.c"
    TERM=dumb LANG=C CI=true like_bare hit a.o "$cc" -c a.c
  done
}

@test "an interrupt ends every child, leaves no output, and is passed on" {
  script bin/as 'echo partial >a.o; sleep 60 & echo $! $$ >pids.tmp; mv pids.tmp pids; wait'
  mkdir tmp
  for signal in INT TERM; do
    rm -f pids
    TMPDIR=$PWD/tmp PATH=$PWD/bin:$PATH env --default-signal=INT cubby gcc -c a.c 3>&- &
    wrapper=$!
    for _ in {1..600}; do [ -e pids ] || sleep 0.05; done
    kill "-$signal" "$wrapper"
    status=0
    wait "$wrapper" || status=$?
    expect_equal "$(kill -l "$status")" "$signal"
    read -ra children <pids
    [ ${#children[@]} -gt 0 ]
    for pid in "${children[@]}"; do
      run ! grep -s '^State:.[^Z]' "/proc/$pid/status"
    done
    [ ! -e a.o ]
    expect_equal "$(ls -A tmp 2>&1)" ""
  done
}
