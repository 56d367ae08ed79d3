#!/usr/bin/env bats
# Field cases in which a macro, a search option or a header's identity leaves no mark in the
# preprocessed text, and still decides the result.
load helpers
load compiles

# write_packed LINE... writes a.c, whose object depends on the packing that the lines ask for.
write_packed() {
  printf '%s\n' "$@" 'struct s { char c; long l; }; /* on the wire */' \
    'const int size = sizeof(struct s);' >a.c
}

@test "a -D option that only a pragma uses, through pasting, reaches the object" {
  write_packed '#define JOIN(a, b) a##b' '#pragma pack(JOIN(WID, TH))'
  for width in 1 4; do
    like_bare_twice a.o clang -DWIDTH=$width -c a.c -o a.o
    cp a.o $width.o
  done
  run -1 cmp -s 1.o 4.o
}

@test "a header's macro that only a pragma uses, through pasting, reaches the object" {
  write_packed '#include "tune.h"' '#define JOIN(a, b) a##b' '#pragma pack(JOIN(WID, TH))'
  for width in 1 4; do
    echo "#define WIDTH $width" >tune.h
    like_bare_twice a.o clang -c a.c -o a.o
    cp a.o $width.o
  done
  run -1 cmp -s 1.o 4.o
}

@test "a line comment that holds a glob does not hide the pragma after it" {
  write_packed '// reads /*.conf' '#pragma pack(WIDTH)'
  for width in 1 4; do
    like_bare_twice a.o clang -DWIDTH=$width -c a.c -o a.o
    cp a.o $width.o
  done
  run -1 cmp -s 1.o 4.o
}

@test "a macro that nothing uses still draws its diagnostic" {
  compile=(g++ -std=gnu++17 -Werror -c a.cc -o a.o)
  echo '#include "v.h"' >a.cc
  for outcome in miss hit; do
    echo '#define NAME "a" linux' >v.h
    like_bare $outcome a.o "${compile[@]}"
    echo '#define NAME "a"linux' >v.h
    like_bare bypass a.o "${compile[@]}"
    fails_with literal-suffix "${compile[@]}"
  done
}

@test "a search option draws its warning after a compile without that option too" {
  echo 'int x;' >a.c
  like_bare_twice a.o gcc -I. -c a.c -o a.o
  like_bare_twice a.o gcc -I. -isystem a.c -c a.c -o a.o
  hits gcc -I. -isystem a.c -c a.c -o a.o
  expect_has "not a directory" messages
  like_bare_twice a.o gcc -I. -I- -c a.c -o a.o
  hits gcc -I. -I- -c a.c -o a.o
  expect_has obsolete messages
}

@test "#pragma GCC dependency warns once the file that it names is newer" {
  printf '#pragma GCC dependency "p.y"\nint x;\n' >a.c
  echo grammar >p.y
  touch -d 2001-01-01 p.y
  touch -d 2002-01-01 a.c
  like_bare_twice a.o gcc -c a.c -o a.o
  touch p.y
  like_bare_twice a.o gcc -c a.c -o a.o
  hits gcc -c a.c -o a.o
  expect_has "older than p.y" messages
}

@test "under #pragma once, a link that becomes a copy makes a second header" {
  printf '#pragma once\nint twice = 1;\n' >x.h
  ln -s x.h y.h
  printf '#include "x.h"\n#include "y.h"\n' >a.c
  like_bare_twice a.o clang -c a.c -o a.o
  rm y.h
  cp x.h y.h
  like_bare bypass a.o clang -c a.c -o a.o
  fails_with redefinition clang -c a.c -o a.o
}
