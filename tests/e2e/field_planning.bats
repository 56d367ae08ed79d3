#!/usr/bin/env bats
# Field cases in which asking a driver for its plan could leave a trace, or lose something.
load helpers
load compiles

@test "options that record the command line record the user's, with nothing added" {
  echo 'int f(void) { return 1; }' >a.c
  like_bare_twice a.o clang -frecord-command-line -c a.c -o a.o
  expect_has "-c a.c -o a.o" a.o
  like_bare_twice a.o clang -g -grecord-command-line -c a.c -o a.o
  expect_has "-c a.c -o a.o" a.o
}

@test "an option that lacks its value fails as it does bare, and leaves no file behind" {
  echo 'int f(void) { return 1; }' >a.c
  for cc in gcc clang; do
    for option in -MF -MT -I -o -D; do
      like_bare bypass a.o $cc -MD -c a.c $option
      expect_equal "$(ls -A)" a.c
    done
  done
}

@test "a log that clang writes because of a variable gets a line for each call" {
  echo '#include <stddef.h>' >a.c
  export CC_PRINT_PROC_STAT=1 CC_PRINT_PROC_STAT_FILE=stat.log
  for calls in 1 2; do
    bypasses clang -c a.c -o a.o
    expect_equal "$(wc -l <stat.log)" $calls
  done
}

@test "--fdevice-time-trace writes its file on the first compile and on a repeat" {
  needs cuda-13
  echo '__global__ void k(int *p) { *p = 1; }' >a.cu
  for _ in 1 2; do
    rm -f trace.json
    bypasses nvcc --fdevice-time-trace=trace -c a.cu -o a.o
    expect_has traceEvents trace.json
  done
}
