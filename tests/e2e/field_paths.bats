#!/usr/bin/env bats
# Field cases in which a path decides the result, or is mapped away and must not.
load helpers
load compiles

# Two equal checkouts whose sources both name the first one's header.
write_copied_tree() {
  git init -q one
  git init -q two
  echo '#define TAG "tag_first"' | tee one/t.h >two/t.h
  printf '#include "%s/one/t.h"\nconst char tag[] = TAG;\n' "$PWD" | tee one/a.c >two/a.c
}

write_location_alias() {
  printf '%s\n' '#include <source_location>' 'using Here = std::source_location;' \
    'const char *where() { return Here::current().file_name(); }' >"$1"
}

@test "a copied tree follows the header that its source names by an absolute path" {
  write_copied_tree
  (cd one && like_bare_twice a.o gcc -c a.c -o a.o)
  echo '#define TAG "tag_second"' >one/t.h
  cd two
  like_bare_twice a.o gcc -c a.c -o a.o
  expect_has tag_second a.o
}

@test "a dependency file names the header that was read, not its twin in the reader's checkout" {
  write_copied_tree
  (cd one && like_bare_twice a.o gcc -MD -c a.c -o a.o)
  cd two
  through_cubby gcc -MD -c a.c -o a.o
  expect_outcome hit miss
  expect_has one/t.h a.d
  expect_lacks two/t.h a.d
  like_bare hit a.o gcc -MD -c a.c -o a.o
}

@test "under paths = relative, an alias of source_location gives each file its own name" {
  git init -q .
  export CUBBY_PATHS=relative
  for folder in left right; do
    mkdir $folder
    write_location_alias $folder/a.cc
    misses_then_hits g++ -std=c++20 -c "$PWD/$folder/a.cc" -o a.o
    expect_has ./$folder/a.cc a.o
    expect_lacks "$PWD" a.o
  done
}

@test "-fmacro-prefix-map reaches a path that the source asks for through an alias" {
  write_location_alias a.cc
  for to in /old_name /new_name; do
    like_bare_twice a.o g++ -std=c++20 "-fmacro-prefix-map=$PWD=$to" -c "$PWD/a.cc" -o a.o
    expect_has $to/a.cc a.o
  done
}

@test "an option that selects files by path tells equal files in two folders apart" {
  git init -q .
  for folder in vendor ours; do
    mkdir $folder
    echo 'int f(int x) { return x + 1; }' >$folder/a.c
    like_bare_twice $folder.o gcc -finstrument-functions \
      -finstrument-functions-exclude-file-list=vendor -c "$PWD/$folder/a.c" -o $folder.o
  done
  expect_lacks __cyg_profile_func_enter vendor.o
  expect_has __cyg_profile_func_enter ours.o
}

@test "two checkouts that map their own folder away share a -g object" {
  top=$PWD
  for pair in one:miss two:hit; do
    git init -q "$top/${pair%:*}"
    cd "$top/${pair%:*}"
    mkdir inc
    echo 'static inline const char *at(void) { return __FILE__; }' >inc/h.h
    printf '#include "h.h"\nconst char *f(void) { return at(); }\n' >a.c
    like_bare "${pair#*:}" a.o gcc -g "-ffile-prefix-map=$PWD=." "-I$PWD/inc" -c "$PWD/a.c" -o a.o
  done
  cmp ../one/a.o a.o
}

@test "a package's version in -fdebug-prefix-map matters with -g, and only then" {
  echo 'int f(void) { return 1; }' >a.c
  for version in 1.0 1.1; do
    like_bare_twice a.o gcc -g "-fdebug-prefix-map=$PWD=/src/pkg-$version" -c a.c -o a.o
    expect_has /src/pkg-$version a.o
  done
  like_bare miss a.o gcc -O2 "-fdebug-prefix-map=$PWD=/src/pkg-1.0" -c a.c -o a.o
  like_bare hit a.o gcc -O2 "-fdebug-prefix-map=$PWD=/src/pkg-1.1" -c a.c -o a.o
}

@test "without -g, a package's version in nvcc's -fdebug-prefix-map does not matter" {
  needs nvcc
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  misses nvcc -Xcompiler "-fdebug-prefix-map=$PWD=/src/pkg-1.0" -c k.cu -o k.o
  repeats nvcc -Xcompiler "-fdebug-prefix-map=$PWD=/src/pkg-1.1" -c k.cu -o k.o
}

@test "a recipe whose folder carries a time stamp hits on its next run" {
  top=$PWD
  for pair in bld_100:miss bld_200:hit; do
    recipe=$top/${pair%:*}
    mkdir -p "$recipe/work/build" "$recipe/host/include"
    touch "$recipe/work/CMakeLists.txt" "$recipe/work/build/CMakeCache.txt"
    echo 'enum { DEP = 7 };' >"$recipe/host/include/dep.h"
    printf '#include <dep.h>\nint v = DEP;\n' >"$recipe/work/a.c"
    cd "$recipe/work/build"
    like_bare "${pair#*:}" a.o gcc -O2 -isystem "$recipe/host/include" \
      "-fdebug-prefix-map=$recipe/work=/src/pkg" "-fdebug-prefix-map=$recipe/host=/src/prefix" \
      -c "$recipe/work/a.c" -o a.o
  done
}
