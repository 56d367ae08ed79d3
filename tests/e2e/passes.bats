#!/usr/bin/env bats
# Preprocessing: it runs once, and its short cuts hide nothing.
load helpers
load gpu_helpers

# preprocessors COMMAND... compiles, and prints how often a preprocessor was started.
preprocessors() {
  needs strace
  executions "$@"
  grep -E '"a\.cu?"|\.directives"' "$HOME/calls" | grep -cE 'cc1(plus)?", .*"-E"|"-cc1", .*"-E"'
}

# follows_headers SOURCE COMMAND... changes which file <tag.h> means, in every way but an edit.
follows_headers() {
  local source=$1 name
  shift
  mkdir -p early one two
  for name in one two; do echo "#define TAG \"tag_$name\"" >"$name/tag.h"; done
  printf '#include <tag.h>\nconst char *tag() { return TAG; }\n' >"$source"
  set -- "$@" -Iearly -Iabsent/deep -isystem "$PWD/a-link-with-a-long-name" -c "$source" -o a.o
  tagged() {
    cubby "${@:2}"
    [ "$(last .outcome)" = partial ] || expect miss
    expect_has "tag_$1" a.o
    cubby "${@:2}"
    expect hit
    expect_has "tag_$1" a.o
  }
  for name in one two; do
    ln -sfn "$name" a-link-with-a-long-name
    tagged "$name" "$@"
  done
  mkdir -p absent/deep
  echo '#define TAG "tag_deep"' >absent/deep/tag.h
  tagged deep "$@"
  ln -s ../later.h early/tag.h
  cubby "$@"
  expect_has tag_deep a.o
  echo '#define TAG "tag_later"' >later.h
  tagged later "$@"
}

@test "gcc's and clang's passes run once" {
  printf '#include <stdio.h>\nint v;\n' >a.c
  for cc in gcc clang; do
    expect_equal "$cc $(preprocessors "$cc" -c a.c)" "$cc 1"
    expect miss
  done
  echo 'int v;' >a.c
  expect_equal "$(preprocessors gcc -nostdinc -c a.c)" 1
}

@test "nvcc's passes run once: for the host, for the device and for the generated code" {
  needs nvcc
  write_kernel a.cu
  expect_equal "$(preprocessors "$(nvcc_folder)/nvcc" -arch=sm_90 -c a.cu)" 3
  expect miss
}

@test "gcc's pass sees a link turn and a header appear" { follows_headers a.c gcc; }
@test "clang's pass sees a link turn and a header appear" { follows_headers a.c clang; }
@test "so does a pass under ptrace" { CUBBY_OBSERVE=ptrace follows_headers a.c gcc; }

@test "nvcc's passes see a link turn and a header appear" {
  needs nvcc
  follows_headers a.cu nvcc -arch=sm_90
}

@test "so does a pass beside the user's own preloaded library" {
  echo 'int unused;' | gcc -x c -shared - -o own.so
  export ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0
  cubby() { LD_PRELOAD=$PWD/own.so command cubby "$@"; }
  follows_headers a.c gcc
}

@test "headers that have settled give the key that new ones gave, and their edits count" {
  printf '#include "one.h"\n#include <stdio.h>\n#include "two.h"\nint v = ONE + TWO;\n' >a.c
  echo '#define ONE 1' >one.h
  sleep 2.2 # From this age on, the hook opens a file unobserved.
  for cc in gcc clang; do
    echo '#define TWO 2' >two.h
    like_bare miss a.o "$cc" -c a.c
    last .key >"$cc.key"
  done
  sleep 2.2
  new_client
  for cc in gcc clang; do
    like_bare miss a.o "$cc" -c a.c
    expect_equal "$(last .key)" "$(cat "$cc.key")"
  done
  echo '#define ONE 3' >one.h
  for cc in gcc clang; do like_bare miss a.o "$cc" -c a.c; done
}

@test "a system folder or header that becomes a link is a miss, with and without the hook" {
  for preload in '' 'env LD_PRELOAD='; do
    mkdir "in${#preload}"
    cd "in${#preload}" || return
    mkdir -p a-long-name/sub include other/{bin,include}
    echo '#define TAG "tag_one"' >include/t.h
    echo '#define TAG "tag_two"' >other/include/t.h
    echo 'const char *name = __FILE__;' >a-long-name/sub/name.h
    printf '#include <t.h>\n#include <sub/name.h>\nconst char *tag = TAG;\n' >a.c
    mkdir bin
    # shellcheck disable=SC2086
    cubby() { $preload "$BIN_DIR/cubby" "$@"; }
    set -- a.o gcc -isystem "$PWD/bin/../include" -isystem "$PWD/a-long-name" -c a.c
    like_bare miss "$@"
    for change in 'rmdir bin; ln -s other/bin bin' 'mv a-long-name v2; ln -s v2 a-long-name' \
      'mv v2/sub s; ln -s ../s v2/sub' 'mv s/name.h n.h; ln -s ../n.h s/name.h'; do
      like_bare hit "$@"
      eval "$change"
      like_bare miss "$@"
    done
    cd ..
  done
}

@test "the hook finds the inputs that full observation finds, as an audit requires" {
  mkdir -p real/sub other/{bin,include} bare/sub
  ln -s real a-long-link
  ln -s other/bin bin
  ln -s bare link-without-headers
  ln -s nowhere bare/stdio.h
  ln -s ../other/u.h real/u.h
  echo '#include "../u.h"' >real/sub/t.h
  touch other/u.h other/include/w.h
  printf '#include <cstdio>\n#include <sub/t.h>\n#include <w.h>\n' >a.cc
  cubby stats >/dev/null
  inputs() {
    cubby clear >/dev/null
    cubby "$1" -isystem link-without-headers -isystem "$PWD/a-long-link" -isystem bin/../include -c a.cc
    expect miss
    last .key
  }
  for cxx in g++ clang++; do
    expect_equal "$(inputs "$cxx")" "$(ulimit -f 60000 && inputs "$cxx")"
  done
}

@test "a compile that the hook would break is the bare compiler's" {
  cubby stats >/dev/null
  echo 'asm(".incbin \"/dev/fd/7\"");' >stream.c
  echo hello >data
  cubby clang -c stream.c 7<data
  expect bypass stream
  expect_has hello stream.o

  mkdir tools
  echo 'int execv(); int main(int n, char **v) { return execv("/usr/bin/as", v); }' |
    gcc -w -fsanitize=address -x c - -o tools/as
  echo 'int v;' >a.c
  ASAN_OPTIONS=detect_leaks=0 like_bare miss a.o gcc -Btools/ -c a.c
}

@test "a limit on addresses leaves the compiler all of it" {
  ! grep -q __asan_init "$BIN_DIR/cubby" || skip "ASan alone takes terabytes"
  cubby stats >/dev/null
  printf '#include <regex>\nbool f(const char *s) { return std::string(s).size(); }\n' >a.cc
  (ulimit -v 180000 && like_bare miss a.o g++ -c a.cc)
}

@test "a PID namespace may have its parent's /proc" {
  needs sandbox
  cubby stats >/dev/null
  echo 'int v;' >a.c
  ASAN_OPTIONS=detect_leaks=0 bwrap --unshare-user --unshare-pid --dev-bind / / cubby gcc -c a.c 2>said
  expect_equal "$(cat said 2>&1)" ""
  expect miss
  gcc -c a.c -o bare.o
  cmp a.o bare.o
}

@test "a limit on file sizes does not stop a pass" {
  echo 'int v;' >a.c
  cubby stats >/dev/null
  (ulimit -f 4096 && cubby gcc -c a.c)
  expect miss
  like_bare hit a.o gcc -c a.c
}

@test "a macro for nvcc's host compiler alone reaches the object" {
  needs nvcc
  echo 'int NAME() { return 1; }' >a.cu
  for name in first_name second_name; do
    nvcc_for 80 -Xcompiler "-DNAME=$name" -c a.cu
    expect_has "$name" a.o
  done
  nvcc_for 80 -Xcompiler -DNAME=first_name -Xcompiler -DUNUSED -c a.cu
  expect_equal "$(ran)" gcc
  expect_has first_name a.o
}

@test "among a thousand search folders, a header in a folder that was missing is a miss" {
  mkdir include{1..1000}
  printf '#include <stdlib.h>\n#include <sys/types.h>\n#include <sys/utsname.h>\nint size = sizeof(struct utsname);\n' >a.c
  set -- gcc -Iinclude{1..1000} -c a.c
  like_bare miss a.o "$@"
  like_bare hit a.o "$@"
  mkdir include900/sys
  echo 'struct utsname { char name[3]; };' >include900/sys/utsname.h
  like_bare miss a.o "$@"
}

@test "messages past the limit are printed whole, and not stored" {
  printf '#pragma message "%s"\n' "$(printf '%0100000d' 0)" >noisy.h
  printf '#include "noisy.h"\n%.0s' {1..170} >a.c
  like_bare miss a.o gcc -fno-diagnostics-show-caret -c a.c
  like_bare miss a.o gcc -fno-diagnostics-show-caret -c a.c
  expect_match "$(last .reason)" "prints more than 16 MiB"
}

@test "an edit to any of two thousand headers is a miss" {
  mkdir include
  for number in {1000..2999}; do
    echo "int v$number = 1;" >"include/$number.h"
    echo "#include \"include/$number.h\""
  done >a.c
  like_bare miss a.o gcc -c a.c
  for number in 1000 1999 2999; do
    like_bare hit a.o gcc -c a.c
    expect_equal "$(last .found_by)" recall
    echo "int v$number = 2;" >"include/$number.h"
    like_bare miss a.o gcc -c a.c
  done
}
