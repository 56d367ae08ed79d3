#!/usr/bin/env bats
# Paths that a source spells out, and what else about a header counts besides its contents.
load helpers

# copied_tree SOURCE TEXT makes two equal checkouts. In the text, @ is the folder above them.
copied_tree() {
  mkdir -p {one,two}/{.git,inc}
  echo '#define TAG "first"' | tee one/inc/t.h >two/inc/t.h
  printf '%b\n' "${2//@/$PWD}" 'const char *tag() { return TAG; }' | tee "one/$1" >"two/$1"
}

in_tree() { (cd "$1" && like_bare "$2" a.o "$3" -MD "-I$PWD/inc" -c "$PWD/a.c" -o a.o); }

@test "a header that a source names by its absolute path is that header in every checkout" {
  local top=$PWD text cc round=0
  for text in '#include "@/one/inc/t.h"' '#include <@//one/./inc/t.h>' \
    '#define S(x) #x\n#define AT(a, b) S(a/b/inc/t.h)\n#include AT(@, one)' \
    '#define S(x) #x\n#define AT(a, b) S(a/b/inc/t.h)\n#include <t.h>\n#undef TAG\n#include AT(@, one)' \
    '#if __has_include("@/one/inc/new.h")\n#define TAG "new"\n#else\n#define TAG "old"\n#endif' \
    '#define TAG "data"\n__asm__(".incbin \\"@/o" "ne/inc/t.h\\"");'; do
    for cc in gcc clang; do
      mkdir "$top/r$((++round))"
      cd "$top/r$round"
      touch Makefile
      export TMPDIR=$PWD
      copied_tree a.c "$text\n// $round"
      in_tree one miss "$cc"
      echo '#define TAG "second"' | tee one/inc/t.h >one/inc/new.h
      in_tree two miss "$cc"
      in_tree two hit "$cc"
    done
  done
}

@test "nvcc follows such a header too" {
  needs nvcc
  copied_tree a.cu '#define S(x) #x\n#define AT(a, b) S(a/b/inc/t.h)\n#include AT(@, one)'
  (cd one && cubby nvcc "-I$PWD/inc" -c "$PWD/a.cu")
  echo '#define TAG "second"' >one/inc/t.h
  (cd two && cubby nvcc "-I$PWD/inc" -c "$PWD/a.cu")
  expect partial
  expect_has second two/a.o
}

@test "a warning that quotes a path is not relocated" {
  copied_tree a.c '#define TAG ""\n#warning see @/one/a.c:1'
  in_tree one miss gcc
  in_tree two miss gcc
}

@test "a computed include costs another checkout the preprocessing, and no more" {
  copied_tree a.c '#define HEADER <t.h>\n#include HEADER'
  in_tree one miss gcc
  in_tree two hit gcc
  expect_equal "$(last .found_by)" steps
}

@test "paths = relative also names the sources of a command that is cached as a whole" {
  mkdir .git
  echo 'const char *file = __FILE__;' | tee a.c >b.c
  CUBBY_PATHS=relative cubby gcc -c "$PWD/a.c" "$PWD/b.c"
  expect miss
  expect_has ./b.c b.o
  expect_lacks "$PWD" b.o
}

twin_headers() {
  printf '#pragma once\n+ 1\n' >x.h
  printf 'int v = 0\n#include "x.h"\n#include "y.h"\n;\n' >a.c
}

# each_twin OUTCOME... makes y.h a link, a hard link, a copy with x.h's time and a later copy.
each_twin() {
  local how
  for how in 'ln -s' ln 'cp -p' cp; do
    rm -f y.h
    touch -d 2001-01-01 x.h
    $how x.h y.h
    like_bare "$1" a.o "$CC" -c a.c
    shift
  done
}

@test "equal headers are one header or two, as each compiler has it" {
  twin_headers
  CC=gcc each_twin miss hit hit miss
  CC=clang each_twin miss hit miss hit
  new_client
  CC=gcc each_twin miss hit hit miss
}

@test "workers and audits see equal headers as their client does" {
  twin_headers
  export CUBBY_SHIP_SOURCES=yes
  start_server
  CUBBY_EXEC=remote CC=gcc each_twin miss hit hit miss
  expect_equal "$(last '.steps[].outcome')" remote
  CUBBY_EXEC=remote CC=clang each_twin miss hit miss hit
  cubby stop
  for key in $(jq -r 'select(.outcome == "miss").key' "$CUBBY_LOG"); do
    expect_match "$(cubbyctl audit "$key")" confirmed
  done
}

@test "the time is noticed however its macro is spelled, and a string that looks like one is not" {
  printf '#define JOIN(a, b) a##b\nconst char *day = JOIN(__DA, TE__);\n' | tee a.c >b.c
  for epoch in 1000000000 1500000000; do
    SOURCE_DATE_EPOCH=$epoch like_bare miss a.o gcc -c a.c
    SOURCE_DATE_EPOCH=$epoch like_bare miss b.o gcc -c a.c b.c
  done
  expect_match "$(last .reason)" "not stored"
  echo 'const char *noon = "12:00:00"; /* not __TIME__ */' >a.c
  SOURCE_DATE_EPOCH=1 like_bare miss a.o gcc -c a.c
  SOURCE_DATE_EPOCH=2 like_bare hit a.o gcc -c a.c
  expect_equal "$(last .found_by)" manifest
}

@test "nvcc's dependency file has the files that #line begins" {
  needs nvcc
  printf '%s\n' '# 4 "late.y"' "#line 1 \"$PWD/grammar.y\"" '# 1 "system.y" 3' '# 1 "late.y"' '#line 2 "no.y"' 'int x;' >a.cu
  nvcc -MMD -c a.cu
  mv a.d bare.d
  cubby nvcc -MMD -c a.cu
  expect miss
  diff bare.d a.d
  expect_has grammar.y a.d
}

@test "#pragma GCC dependency follows the times however it is spelled" {
  printf '%s\n' '#define SAY(x) _Pragma(#x)' '#define RUN(x) SAY(x)' '#define JOIN(a, b) a##b' \
    'RUN(GCC JOIN(depend, ency) "p.y")' 'int x;' >a.c
  echo grammar >p.y
  for cc in gcc clang; do
    touch -d 2001-01-01 p.y
    like_bare miss a.o "$cc" -c a.c
    like_bare hit a.o "$cc" -c a.c
    touch -d tomorrow p.y
    like_bare miss a.o "$cc" -c a.c
    expect_has older "$BATS_TEST_TMPDIR/bare/stderr"
  done
}

@test "a folder whose name a source spells from above is that folder in every checkout" {
  local top=$PWD
  copied_tree a.c '#include "one/inc/t.h"'
  (cd one && like_bare miss a.o gcc -MD "-I$top" -c "$PWD/a.c")
  echo '#define TAG "second"' >one/inc/t.h
  (cd two && like_bare miss a.o gcc -MD "-I$top" -c "$PWD/a.c")

  mkdir {one,two}/build one/other
  touch {one,two}/build/build.ninja one/other/build.ninja
  echo 'int w = 1;' | tee {one,two}/build/config.h >one/other/config.h
  echo '#include "build/config.h"' | tee one/b.c >two/b.c
  (cd one/build && like_bare miss b.o gcc -c "$top/one/b.c")
  (cd two/build && like_bare hit b.o gcc -c "$top/two/b.c")
  expect_equal "$(last .found_by)" manifest
  echo 'int w = 2;' >one/build/config.h
  (cd one/other && like_bare miss b.o gcc -c "$top/one/b.c")
}

@test "two search folders that are one differ from two that are equal" {
  local cc linked
  for cc in gcc clang "gcc -save-temps"; do
    for linked in one two; do
      mkdir -p "$linked $cc"/{one,two}/{.git,inc,last}
      cd "$linked $cc"
      printf '#ifdef SEEN\nint twice;\n#endif\n#define SEEN\n#include_next <h.h>\n' | tee one/inc/h.h >two/inc/h.h
      echo "char tag[] = \"$linked $cc\";" | tee one/last/h.h >two/last/h.h
      echo '#include <h.h>' | tee one/a.c >two/a.c
      ln -s inc "$linked/again"
      for tree in one two; do
        [ -e "$tree/again" ] || cp -r "$tree/inc" "$tree/again"
        # shellcheck disable=SC2086 # It may have an option.
        (cd "$tree" && like_bare miss a.o $cc -Iinc -Iagain -Ilast -c a.c)
      done
      cd "$OLDPWD"
    done
  done
}

@test "a direct hit notices that a search folder has become another, or ceased to be one" {
  local cc
  mkdir inc
  echo 'static int h(void) { int idle; return 1; }' >inc/h.h
  echo '#include <h.h>' >a.c
  for cc in gcc clang; do
    rm -rf sys
    cp -r inc sys
    like_bare miss a.o "$cc" -Wunused-variable -Iinc -isystem sys -c a.c
    rm -r sys
    ln -s inc sys
    like_bare miss a.o "$cc" -Wunused-variable -Iinc -isystem sys -c a.c
    rm sys
    cp -r inc sys
    like_bare hit a.o "$cc" -Wunused-variable -Iinc -isystem sys -c a.c
  done
}

@test "under paths = relative, a neighbour with a longer name and the user's own map keep theirs" {
  local top=$PWD cc
  export CUBBY_PATHS=relative
  mkdir -p app/{.git,build,builder} app-deps
  touch app/build/build.ninja
  echo 'const char *d = __FILE__;' >app-deps/d.h
  printf '#include "d.h"\nconst char *x = __FILE__;\n' >app/builder/x.c
  cp app-deps/d.h app/own.c
  cd app/build
  for cc in gcc clang; do
    cubby "$cc" "-I$top/app-deps" -c "$top/app/builder/x.c"
    expect_has ./builder/x.c x.o
    expect_has /app-deps/d.h x.o
    cubby "$cc" "-ffile-prefix-map=$top/app=/mine" -c "$top/app/own.c"
    expect_has /mine/own.c own.o
    cubby "$cc" "-fmacro-prefix-map=$top/app=/macro" -c "$top/app/own.c"
    expect_has /macro/own.c own.o
  done
}

@test "checkouts share a source that is named by way of the parent, with debug information" {
  local cc
  export CUBBY_PATHS=relative
  copied_tree a.c '#include "inc/t.h"'
  mkdir {one,two}/build
  touch {one,two}/build/build.ninja
  for cc in gcc clang "clang++ -x c++ -std=c++20"; do
    # shellcheck disable=SC2086 # It may have options.
    (cd one/build && cubby $cc -g -c ../a.c && cd ../../two/build && cubby $cc -g -c ../a.c)
    expect hit
    # shellcheck disable=SC2086
    (cd two/build && $cc -g "-ffile-prefix-map=${PWD%/*}=." -c ../a.c -o bare.o && cmp a.o bare.o)
  done
}

@test "a project's own __assert_fail can compute with the path in a lambda's name" {
  local tree
  for tree in one longer; do
    mkdir -p "$tree/.git"
    cat >"$tree/a.cpp" <<'END'
#include <assert.h>
extern unsigned long code;
extern "C" inline __attribute__((always_inline)) void
__assert_fail(const char *, const char *, unsigned, const char *name) noexcept {
  code = __builtin_strlen(name);
  for (;;) asm volatile("" ::: "memory");
}
template <class F> void g(F f) { assert(f()); }
int q;
void f() { g([] { return q; }); }
END
    (cd "$tree" && like_bare miss a.o clang++ -O2 "-ffile-prefix-map=$PWD=." -c "$PWD/a.cpp")
  done
}

@test "to gcc, a byte order mark does not make a header another" {
  printf '#pragma once\n#ifdef SEEN\nint twice;\n#endif\n#define SEEN\n' >a.h
  printf '\xef\xbb\xbf' | cat - a.h >b.h
  printf '#include "a.h"\n#include "b.h"\n' >a.c
  touch -d 2020-01-01 a.h b.h
  like_bare miss a.o gcc -c a.c
  touch b.h
  like_bare miss a.o gcc -c a.c
}

@test "a search folder that is named by way of the build folder's parent follows the build folder" {
  local top=$PWD build
  mkdir -p app/{.git,src,inc} build other/{build,app/inc}
  touch build/build.ninja other/build/build.ninja
  echo 'int one;' >app/inc/h.h
  echo 'int two;' >other/app/inc/h.h
  echo '#include <h.h>' >app/src/a.c
  for build in build other/build; do
    (cd "$build" && like_bare miss a.o gcc -isystem "$PWD/../app/inc" -c "$top/app/src/a.c")
  done
}

@test "explain names the setting when paths = relative causes a miss" {
  echo 'const char *name = __FILE__;' >a.c
  cubby gcc -c "$PWD/a.c"
  CUBBY_PATHS=relative cubby gcc -c "$PWD/a.c"
  expect miss environment_changed
  expect_match "$(last .reason)" "CUBBY_PATHS=relative here"
}
