#!/usr/bin/env bats
# What gcc's and clang's steps may leave out of their keys, each beside a change that must miss.
load helpers

# twice FILE TEXT writes the file into two checkouts. @ stands for the checkout's path.
twice() {
  local checkout
  for checkout in one two; do
    mkdir -p "$checkout/.git" "$(dirname "$checkout/$1")"
    printf '%s\n' "${2//@/$PWD/$checkout}" >"$checkout/$1"
  done
}

# across OUTCOME COMMAND... compiles a.o in one checkout, and expects the outcome in the other.
across() {
  local outcome=$1 top=$PWD
  shift
  (cd one && cubby "${@//@/$top/one}" 2>/dev/null)
  (cd two && like_bare "$outcome" a.o "${@//@/$top/two}")
}

@test "-g0 frees an object from its folder, unless a later option asks for debug information" {
  twice a.c 'int f(void) { return 1; }'
  across hit gcc -g -g0 -gz -c @/a.c
  across miss gcc -g0 -g -c a.c
  across miss gcc -g -g0 -gdwarf-4 -c a.c
  across miss gcc -g -MD -MT -g0 -O1 -c a.c
  across miss gcc -g -g0 -pipe -Wa,--gdwarf-4 -c a.c
}

@test "clang's compilation directory stands for the real one, and for no other path" {
  twice a.c 'int f(void) { return 1; }'
  across hit clang -g -fdebug-compilation-dir=. -c a.c
  across hit clang -g -O1 -ffile-compilation-dir=/src -c a.c
  (cd two && like_bare miss a.o clang -g -fdebug-compilation-dir=/other -c a.c)
  across miss clang -g -fdebug-compilation-dir=. -c @/a.c
  across miss clang -g -O2 -Xclang -fdebug-compilation-dir= -c a.c
  across miss clang -g -fdebug-compilation-dir=. -fprofile-instr-generate -fcoverage-mapping -c a.c
}

@test "compressed debug information is shared, unless it may hide a path" {
  twice a.cc 'template <class T> struct W { T t; operator T() { return t; } };
int f(int x) { auto l = [=] { return x; }; return static_cast<decltype(l)>(W<decltype(l)>{l})(); }'
  across hit g++ -g -gz -ffile-prefix-map=@=. -c @/a.cc
  across miss clang++ -g -gz -ffile-prefix-map=@=. -c @/a.cc
  across hit clang++ -g -gz -O1 -ffile-prefix-map=@=. -c a.cc
}

@test "clang's name for a lambda never carries one checkout's path, or one map, to another" {
  local any='struct Any { template <class T> operator T() { n = __builtin_strlen(NAME); return *(T *)this; } };'
  local use='int f() { auto l = [] {}; decltype(l) m = Any(); return n; }'
  for name in __func__ __FUNCTION__ '__builtin_FUNCTION()'; do
    twice a.cc "int n; ${any/NAME/$name} $use"
    across miss clang++ -O1 -c @/a.cc
  done
  twice a.cc "#include <string>
int n; ${any/NAME/\"\"} $use const char *g() { return __func__; }"
  across hit clang++ -O1 -c @/a.cc

  twice run.h $'#include <assert.h>\ntemplate <class F> void run(F f) { assert(f()); }'
  twice src/a.cc $'#include "run.h"\nvoid f(int c) { run([=] { return c; }); }'
  twice src/b.cc 'template <class F> auto name(F) { return __PRETTY_FUNCTION__; } auto f() { return name([] {}); }'
  for source in a b; do
    for map in /first /second; do
      (cd one && like_bare miss "$source.o" clang++ -I. "-fmacro-prefix-map=$PWD=$map" -c "$PWD/src/$source.cc")
    done
  done

  mv one josé
  mv two josè
  for checkout in josé josè; do (cd "$checkout" && like_bare miss a.s clang++ -I. -ffile-prefix-map="$PWD"=. -S "$PWD/src/a.cc"); done
}

@test "only targets whose names are known not to follow the path are shared" {
  twice a.cc 'namespace { int v; } int *f() { return &v; }'
  across miss clang++ --target=x86_64-unknown-none -c @/a.cc
  across hit clang++ --target=x86_64-linux-gnu -c @/a.cc
}

@test "a second map, and the assembler's own debug information, are in the key" {
  twice a.c "$(seq -f 'int function_number_%g(void) { return 1; }' 40)"
  # Such an object also names a temporary file, so no two are equal.
  for checkout in one two; do (cd "$checkout" && cubby gcc -Wa,-g -gz "-ffile-prefix-map=$PWD=." -c a.c); done
  expect miss
  expect_match "$(readelf -wi two/a.o | grep comp_dir)" "$PWD/two"
  cd one
  like_bare miss a.o gcc -g "-fdebug-prefix-map=$PWD=." -fdebug-prefix-map=.=/usr/src/app -c a.c
  like_bare miss a.o gcc -g "-fdebug-prefix-map=$PWD=." -c a.c
}

@test "a warning about a search folder names this call's" {
  twice a.c 'int f(void) { return 1; }'
  cd one
  for folder in "$PWD/old" "$PWD/new" ../old ../new old new; do
    like_bare miss a.o gcc -Wmissing-include-dirs "-I$folder" -c a.c
  done
}

@test "under paths = relative, a project's own map for macros still counts" {
  twice src/a.c 'const char *name = "<" __FILE__ ">";'
  cd one
  CUBBY_PATHS=relative cubby gcc "-fmacro-prefix-map=$PWD/src/=" -c "$PWD/src/a.c"
  expect_has '<a.c>' a.o
}

@test "split DWARF is shared under a prefix map, if its file has the same name" {
  twice a.c 'int f(void) { return 1; }'
  for cc in gcc clang; do
    set -- "$cc" -g -gsplit-dwarf
    across hit "$@" -ffile-prefix-map=@=. -c @/a.c
    mv two/a.dwo served.dwo
    (cd two && "$@" "-ffile-prefix-map=$PWD=." -c "$PWD/a.c")
    cmp served.dwo two/a.dwo
    (cd two && like_bare miss b.o "$@" "-ffile-prefix-map=$PWD=." -c "$PWD/a.c" -o b.o)
    across miss "$@" -c a.c
    for name in x.s y.s; do (cd two && like_bare miss "$name" "$@" -S a.c -o "$name"); done
    across miss "$@" -ffile-prefix-map=@=. -c @/a.c -o @/a.o
  done
}

@test "-fsyntax-only is cached with its warnings and dependencies, and writes no object" {
  echo '#include "a.h"' >a.c
  for cc in gcc clang; do
    echo 'int f(void) { int idle; return 1; }' >a.h
    "$cc" -Wall -MD -fsyntax-only a.c 2>bare
    mv a.d bare.d
    echo earlier >a.o
    for outcome in miss hit; do
      cubby "$cc" -Wall -MD -fsyntax-only a.c 2>said
      expect "$outcome"
      cmp bare said
      cmp bare.d a.d
      rm a.d
    done
    expect_has idle said
    echo 'int f(void) { return missing; }' >a.h
    run -1 cubby "$cc" -Wall -fsyntax-only -c a.c -o a.o
    expect_match "$output" missing
    expect_has earlier a.o
  done
}

@test "-fsyntax-only is cached for several sources, and never stands for a compile" {
  echo 'int f(void) { return 1; }' | tee a.c >b.c
  for outcome in miss hit; do
    cubby gcc -fsyntax-only a.c b.c
    expect "$outcome"
  done
  cubby gcc -fsyntax-only -c a.c -o a.o
  [ ! -e a.o ]
  like_bare miss a.o gcc -c a.c -o a.o
  echo 'int g(void) { return missing; }' >b.c
  run -1 cubby gcc -fsyntax-only a.c b.c
}

@test "a touched source is a hit with clang's precompiled header, unless that lists it" {
  printf '#ifndef ONCE\n#define ONCE\nint v = 1;\n#endif\n' | tee use.c >listed.c
  printf '#ifndef SKIP\n#include "listed.c"\n#include "hidden.h"\n#endif\n' >all.h
  : >hidden.h
  clang -x c-header -c all.h -o all.pch
  for source in use.c listed.c; do like_bare miss a.o clang -include-pch all.pch -c "$source" -o a.o; done
  touch -d '1 hour ago' use.c
  like_bare hit a.o clang -include-pch all.pch -c use.c -o a.o

  # With this macro, preprocessing does not lead to the files that the header lists.
  set -- clang -DSKIP -include-pch all.pch -o a.o -c
  for pair in use.c:hidden.h listed.c:listed.c; do
    like_bare miss a.o "$@" "${pair%:*}"
    cp -p "${pair#*:}" saved
    touch -d '1 hour ago' "${pair#*:}"
    like_bare bypass a.o "$@" "${pair%:*}"
    touch -r saved "${pair#*:}"
  done
}

@test "a unity source is shared, unless its own bytes can reach the result" {
  twice src/f.c 'int f(void) { return 1; }'
  twice a.c '#include "@/src/f.c"'
  for cc in gcc clang; do across hit "$cc" -MD -O2 -c @/a.c; done
  across hit gcc -g3 -ffile-prefix-map=@=. -c @/a.c
  across miss clang -g -gdwarf-5 -ffile-prefix-map=@=. -c @/a.c # It has a checksum of the source.
  echo 'int f(void) { return 2; }' >two/src/f.c
  (cd two && like_bare miss a.o gcc -MD -O2 -c "$PWD/a.c")

  twice src/f.c 'int f(void) { return 1; }'
  twice a.c $'int v;\n#include "@/src/f.c"\n#include "@/src/f.c.h"'
  twice src/f.c.h '#warning here'
  across miss gcc -c @/a.c

  # Only the byte that tells the two folders apart reaches the object.
  twice a.c "#include \"@/src/f.c\"
#define S(...) #__VA_ARGS__
__asm__(\".inc\" S(bin \"a.c\", $((${#PWD} + 11)), 1));"
  across miss gcc -c a.c
  across miss gcc -c @/a.c
}

@test ".incbin of one checkout's source by its full path is a file of its own in another" {
  twice data.h '/* 1 */'
  twice a.c "#include \"data.h\"
__asm__(\".incbin \\\"$PWD/one/data.h\\\"\");"
  (cd one && cubby gcc -c "$PWD/a.c")
  echo '/* 2 */' >one/data.h
  (cd two && like_bare miss a.o gcc -c "$PWD/a.c")
}

@test "clang's link-time code is shared where the files have relative names, and gcc's never" {
  export CUBBY_PATHS=relative
  twice inc/f.h 'static int f(int x) { __asm__("nop"); return x + sizeof __FILE__; }'
  twice a.c $'#include <f.h>\nint g(int x) { return f(x); }'
  across hit clang -flto=thin -O2 -g -ffile-prefix-map=@=. -Iinc -c a.c
  across hit clang -flto -Iinc -c a.c
  (cd two && like_bare miss a.o clang -flto -Iinc -c ./a.c)
  across miss clang -flto=thin -Iinc -c @/a.c
  across hit clang -flto -O1 -Iinc -c inc/../a.c
  across miss gcc -flto=auto -frandom-seed=1 -ffile-prefix-map=@=. -Iinc -c a.c
}

# with_library NAME TEXT gives the compiler a copy of that library with other bytes.
with_library() {
  mkdir -p libs
  cp -L "$(gcc -print-file-name="$1")" "libs/$1"
  echo "$2" >>"libs/$1"
  export LD_LIBRARY_PATH=$PWD/libs
}

@test "relax = system_libraries survives an update of zlib, but not of the compiler's own libraries" {
  echo 'int f(void) { return 1; }' | tee a.c >b.c
  with_library libz.so.1 first
  like_bare miss a.o gcc -c a.c
  with_library libz.so.1 second
  like_bare miss a.o gcc -c a.c

  export CUBBY_RELAX=system_libraries
  like_bare miss a.o gcc -c a.c
  like_bare miss b.o gcc -c a.c b.c
  with_library libz.so.1 third
  like_bare hit a.o gcc -c a.c
  expect_equal "$(last .found_by)" manifest
  like_bare miss b.o gcc -c a.c b.c # Its plan does not say that cc1 loads that file.
  CUBBY_RELAX='' like_bare miss a.o gcc -c a.c
  with_library libmpfr.so.6 first
  like_bare miss a.o gcc -c a.c
}

@test "relax = system_libraries leaves out no other file that has a library's name" {
  export CUBBY_RELAX=system_libraries
  echo '__asm__(".incbin \"libz.so.1\"");' | tee a.c >b.c
  for version in 1 2; do
    echo "payload $version" >libz.so.1
    echo "int v = $version;" >ld-linux.so.c
    like_bare miss a.o gcc -c a.c
    like_bare miss b.o gcc -c a.c b.c
    like_bare miss c.o gcc -c ld-linux.so.c -o c.o
  done
}

@test "relax = random_seed tells apart two libraries' files of one name, and shares equal ones" {
  export CUBBY_RELAX=random_seed
  suffix_in() {
    (cd "$1" && cubby gcc -flto "-frandom-seed=$1" "${@:2}" -c a.c)
    readelf -SW "$1/a.o" | grep -o 'lto_.decls[.0-9a-f]*'
  }
  twice a.c 'int f(void) { return 1; }'
  (cd one && cubby gcc -frandom-seed=1 -c a.c)
  (cd two && like_bare hit a.o gcc -frandom-seed=2 -c a.c)
  first=$(suffix_in one)
  [ "$(suffix_in two -D f=g)" != "$first" ]
  echo 'int g(void) { return 1; }' >two/a.c
  [ "$(suffix_in two)" != "$first" ]
}

@test "relax = random_seed gives each object a seed of its own, whatever the command says" {
  echo 'int f(void) { return 1; }' >a.c
  for seed in 1 2; do like_bare miss a.o gcc -flto "-frandom-seed=$seed" -c a.c; done

  export CUBBY_RELAX='Random_Seed,'
  cubby gcc -flto -frandom-seed=1 -c a.c
  expect miss
  mv a.o first.o
  printf '#!/bin/sh\nexec gcc -flto -frandom-seed=3 "$@"\n' >wrapper
  chmod +x wrapper
  cubby gcc -flto -frandom-seed=2 -c a.c
  expect hit
  CUBBY_RECACHE=1 cubby ./wrapper -c a.c
  cmp first.o a.o
  cubby gcc -flto -frandom-seed=2 -c a.c -o b.o
  run -1 cmp a.o b.o
  CUBBY_RELAX='' like_bare hit a.o gcc -flto -frandom-seed=2 -c a.c

  cubby gcc -MD -MT -frandom-seed=target -c a.c
  expect_has -frandom-seed=target a.d
  run -1 cubby gcc -frandom-seed= -c a.c
  CUBBY_RELAX=random_seed,clock run -0 cubby gcc -c a.c
  expect_match "$output" "expected one of random_seed, system_libraries"
}
