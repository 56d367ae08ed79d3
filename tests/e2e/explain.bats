#!/usr/bin/env bats
# explain names what really made a call miss, and compares it with the right compile.
# shellcheck disable=SC2016
load helpers

# project FOLDER [REPOSITORY]
project() {
  mkdir -p "$1/.git"
  [ -z "${2-}" ] || printf '[remote "origin"]\n\turl = %s\n' "$2" >"$1/.git/config"
  cd "$1" || return
}

wrapper() {
  printf '#!/bin/sh\n%s\n' "$1" >wrapper
  chmod +x wrapper
}

expect_reason() { expect_equal "$(last .reason)" "$1"; }

@test "a source of the same name in another project is no previous compile, but one in another checkout is" {
  project one git@example.org:ann/app.git
  echo 'int one;' >main.c
  cubby gcc -c main.c
  project ../other
  echo 'int other;' >main.c
  cubby gcc -O2 -c main.c
  expect miss first_compile

  # By the same headers, and by the same repository.
  echo 'int shared;' >shared.h
  echo '#include "shared.h"' >>main.c
  cubby gcc -c main.c
  cp -r ../other ../copy
  cd ../copy
  echo 'int more;' >>main.c
  cubby gcc -c main.c
  expect_reason "main.c changed"
  cd ../one
  cubby gcc -O1 -c main.c
  project ../clone https://job:secret@example.org/bob/app/
  echo 'int two;' >main.c
  cubby gcc -O1 -c main.c
  expect_reason "main.c changed"
}

@test "two repositories that are built at one path do not explain each other through a server" {
  start_server --workers 0
  project src https://example.org/app
  echo 'int app;' >main.c
  cubby gcc -c main.c
  new_client
  echo 'int app, more;' >main.c
  cubby gcc -c main.c
  expect miss source_changed
  new_client
  project . https://example.org/tool
  echo 'int tool;' >main.c
  cubby gcc -c main.c
  expect miss first_compile
}

@test "the previous compile is that of the same object, also if it was a direct hit" {
  project app
  mkdir debug release
  touch {debug,release}/build.ninja
  echo '#include "a.h"' >a.c
  for value in 1 2; do
    echo "int v = $value;" >a.h
    (cd debug && cubby gcc -O0 -c ../a.c -o a.o)
    first=$(last .reason)
    (cd release && cubby gcc -O2 -c ../a.c -o a.o)
  done
  expect_equal "$first" "a.h changed"
  expect_reason "a.h changed"

  cd release
  cubby gcc -O3 -c ../a.c -o a.o
  cubby gcc -O2 -c ../a.c -o a.o
  expect_equal "$(last .found_by)" recall
  echo 'int v = ;' >../a.h
  run -1 cubby gcc -O2 -c ../a.c -o a.o
  echo 'int v = 3;' >../a.h
  cubby gcc -O2 -c ../a.c -o a.o
  expect_reason "a.h changed"
  # Another name for the object is no cause.
  echo 'int v = 4;' >../a.h
  cubby gcc -O2 -c ../a.c -o b.o
  expect_reason "a.h changed"
}

@test "a link does not take the place of the compile that made its last object" {
  echo 'int main(void) { return 0; }' >a.c
  cubby gcc -c a.c
  cubby gcc -O2 -c a.c
  cubby gcc -c a.c
  cubby gcc a.o -o app
  expect_match "$(cubby explain a.o)" "/a.c: hit"
  expect_match "$(cubby explain app)" "/app: passed through"
  cubby gcc -O1 -c a.c
  expect_reason "flags: -O1 here, but not in the previous compile"
}

@test "a file's name never stands for another project's file while one of that name is here" {
  mkdir one other
  echo 'int v;' | tee one/a.c >other/a.c
  (cd one && cubby gcc -c a.c)
  expect_match "$(cubby explain a.c)" one/a.c
  cd other
  run -1 cubby explain a.c
  expect_match "$output" "no compile of a.c is on record"
}

@test "after an update, the library that changed is named, and no program or header that did not" {
  mkdir lib
  cp -L "$(ldd "$(gcc -print-prog-name=cc1)" | awk '/libgmp/ { print $3 }')" lib
  export LD_LIBRARY_PATH=$PWD/lib
  echo 'int v;' >a.c
  cubby gcc -c a.c
  echo patched >>lib/libgmp.so.10
  cubby gcc -c a.c
  expect miss toolchain_changed
  [[ $(last .reason) == "host compiler "*" in the previous compile, at $PWD/lib/libgmp.so.10" ]]

  # Of a library in a new folder, the header that differs, beside its own predecessor.
  mkdir -p v1/{net,sys} system-headers-with-a-long-name
  echo 'int net;' >v1/net/types.h
  echo 'int sys;' >v1/sys/types.h
  cp -r v1 v2
  echo 'long sys;' >v2/sys/types.h
  printf '#include <l/net/types.h>\n#include <l/sys/types.h>\n' >b.c
  for version in v1 v2; do
    ln -sfn "../$version" system-headers-with-a-long-name/l
    cubby gcc -isystem "$PWD/system-headers-with-a-long-name" -c b.c
  done
  [[ $(last .reason) == *"sys/types.h "@(changed|is now read in place of v1/sys/types.h) ]]
}

@test "a miss is blamed on the store only if its key is the earlier one" {
  echo 'int v;' >a.c
  mkdir folder
  cubby gcc -Ifolder -c a.c
  rmdir folder
  touch folder
  cubby gcc -Ifolder -c a.c 2>/dev/null
  expect miss key_changed
  BUILD_PATH_PREFIX_MAP=secret cubby gcc -Ifolder -c a.c 2>/dev/null
  expect_reason "variables: BUILD_PATH_PREFIX_MAP not as in the previous compile"
}

@test "under a wrapper, the reason is that of its work, and not of its questions to the compiler" {
  echo 'int v;' | tee a.c >probe.c
  wrapper 'gcc -ftime-report "$@" 2>/dev/null; gcc --version; gcc -c probe.c -o /dev/null'
  cubby ./wrapper -c a.c
  expect_reason "'-ftime-report' reports on this very run"
  wrapper 'gcc -c probe.c; gcc -ftime-report "$@" 2>/dev/null'
  cubby ./wrapper -c a.c
  expect bypass unsupported_option
  wrapper 'gcc --version'
  cubby ./wrapper -c a.c
  expect_reason "./wrapper did not compile a.c with a compiler that Cubby knows"
  cubby ./wrapper --version
  expect bypass no_object
}

@test "a wrapper's copy of the source is explained as that source" {
  echo 'int v;' >a.c
  wrapper 'cp a.c copy$$.c && gcc -c copy$$.c -o a.o'
  cubby ./wrapper -c a.c -o a.o
  cubby ./wrapper -c a.c -o a.o
  expect_match "$(cubby explain a.c)" "./wrapper compiles a copy, whose name is in the key"
  wrapper 'd=$(mktemp -dp .) && cp a.c $d && cd $d && gcc -c a.c && mv a.o ..'
  cubby ./wrapper -c a.c
  echo 'int w;' >a.c
  cubby ./wrapper -c a.c
  expect_match "$(cubby explain a.c)" "a.c changed, as the wrapper gave it to the compiler"
}

@test "duration_ms covers the run of a command that is passed through" {
  mkfifo slow.h
  (sleep 0.3 && echo 'int v;' >slow.h) 3>&- &
  echo '#include "slow.h"' >a.c
  cubby gcc -E a.c -o a.i
  expect bypass no_object
  [ "$(last .duration_ms)" -ge 200 ]
  CUBBY_DISABLE=true cubby sleep 0.1
  [ "$(last .duration_ms)" -ge 100 ]
}

@test "a command that is passed through keeps its descriptors, gets signals, and dies with the call" {
  export CUBBY_DISABLE=true
  expect_equal "$(cubby sh -c 'cat <&7' 7<<<seven)" seven
  run -3 cubby sh -c 'exit 3'
  run -134 bash -c 'ulimit -c 0; cubby sh -c "echo ran >>runs; kill -ABRT \$\$"; exit'
  expect_equal "$(<runs)" ran

  cubby sh -c 'trap "exit 9" TERM; echo $$ >pid; while :; do sleep 0.02; done' 3>&- &
  poll 1200 0.025 test -s pid
  kill $!
  status=0
  wait $! || status=$?
  expect_equal "$status" 9
  expect_equal "$(wc -l <"$CUBBY_LOG")" 4

  rm pid
  cubby sh -c 'echo $$ >pid; exec sleep 60' 3>&- &
  poll 1200 0.025 test -s pid
  kill -KILL $!
  poll 1200 0.025 bash -c "! grep -qs '^State:.[^Z]' /proc/$(<pid)/status"
}

@test "a path is blamed on the macro that has it, and no setting is offered that would not help" {
  for checkout in one two; do
    project "$BATS_TEST_TMPDIR/$checkout/app" git@example.org:ann/app.git
    echo 'const char *data = DATA;' >a.c
    echo 'const char *now = __TIME__;' >b.c
    cubby gcc -g -c b.c
    [[ $(last .reason) != *relative* ]]
    cubby gcc -DDATA="\"$PWD/data\"" -c a.c
  done
  expect_match "$(last .reason)" "reaches the object through -DDATA,"
}

@test "a withdrawn result is not blamed on the flags of another configuration" {
  start_server --workers 0
  echo 'int f(int x) { return x + 1; }' >a.c
  cubby gcc -O2 -c a.c
  key=$(last .key)
  new_client
  cubby gcc -O0 -c a.c
  new_client
  cubbyctl quarantine "$key"
  cubby gcc -O2 -c a.c
  expect_match "$(last .reason)" "unchanged, but the result is not in the store"
}
