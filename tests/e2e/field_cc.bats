#!/usr/bin/env bats
# Field cases for gcc and clang.
load helpers
load compiles
load field

@test "a repeat keeps its object and warning, and a header edit is noticed" {
  echo '#define TAG "tag_one"' >t.h
  printf '#include "t.h"\nconst char *f(void) { int idle; return TAG; }\n' >a.c
  misses_then_hits gcc -Wall -c a.c -o a.o
  expect_has tag_one a.o
  expect_has idle messages
  echo '#define TAG "tag_two"' >t.h
  misses_then_hits gcc -Wall -c a.c -o a.o
  expect_has tag_two a.o
}

@test "a changed .incbin file changes the object" {
  printf '%s\n' '__asm__(".pushsection .rodata\n.incbin \"blob.dat\"\n.popsection");' >a.c
  for blob in blob_one blob_two; do
    echo $blob >blob.dat
    misses_anywhere gcc -c a.c -o a.o
    repeats gcc -c a.c -o a.o
    expect_has $blob a.o
  done
}

@test "another assembler on PATH changes the object" {
  real=$(command -v as)
  echo 'int assembled = 3;' >a.c
  for symbol in as_first as_second; do
    printf '#!/bin/sh\nexec "%s" --defsym %s=1 "$@"\n' "$real" $symbol | write_script bin/as
    PATH=$PWD/bin:$PATH like_bare miss a.o gcc -c a.c -o a.o
    expect_has $symbol a.o
  done
}

@test "warnings are coloured on a terminal or on request, and plain in a file" {
  export TERM=xterm
  unset GCC_COLORS NO_COLOR
  escape=$'\033['
  echo 'void f(void) { int idle; }' >a.c
  for outcomes in "miss hit" hit; do
    through_cubby gcc -Wall -fdiagnostics-color=always -c a.c -o a.o
    expect_outcome "$outcomes"
    expect_has "$escape" messages
    through_cubby gcc -Wall -c a.c -o a.o
    expect_outcome "$outcomes"
    expect_has idle messages
    expect_lacks "$escape" messages
    script -qec "cubby gcc -Wall -c a.c -o a.o" /dev/null >terminal </dev/null
    expect_outcome "$outcomes"
    expect_has "$escape" terminal
  done
}

@test "removing a fall-through comment fails a -Werror compile" {
  put() { printf 'int f(int x) {\n  switch (x) {\n  case 1: x += 5;\n  /* %s */\n  case 2: x *= 3;\n  }\n  return x;\n}\n' "$1" >a.c; }
  put 'fall through'
  misses_then_hits gcc -Werror=implicit-fallthrough -c a.c -o a.o
  put 'nothing here'
  fails_with 'may fall through' gcc -Werror=implicit-fallthrough -c a.c -o a.o
  put 'fall through'
  hits gcc -Werror=implicit-fallthrough -c a.c -o a.o
}

@test "an unchanged wrapper script that starts another gcc gives that gcc's object" {
  needs gcc-11 gcc-12
  printf '#!/bin/sh\nexec "%s/current" "$@"\n' "$PWD" | write_script bin/gcc
  version_tag a.c
  for major in 11 12; do
    ln -sfn "$(command -v gcc-$major)" current
    misses_then_hits "$PWD/bin/gcc" -c a.c -o a.o
    expect_has major_$major a.o
  done
  ln -sfn "$(command -v gcc-11)" current
  hits "$PWD/bin/gcc" -c a.c -o a.o
  expect_has major_11 a.o
}

@test "a configure script's odd calls behave as usual" {
  echo .text >e.s
  echo 'int broken(' >bad.c
  for pass in 1 2; do
    rm -f ./*.o
    bypasses gcc -x c -c - -o s.o <<<"const char tag[] = \"stdin_$pass\";"
    expect_has stdin_$pass s.o
    for call in "-x assembler -c /dev/null" "-MD -MF e.d -c e.s"; do
      read -ra words <<<"$call"
      gcc "${words[@]}" -o want.o
      through_cubby gcc "${words[@]}" -o got.o
      cmp want.o got.o
    done
    fails_with bad.c gcc -c bad.c -o bad.o
    [ ! -e bad.o ]
  done
}

@test "a -g object names its own directory, not another checkout" {
  mkdir tree_one tree_two
  echo 'int f(void) { return 1; }' | tee tree_one/a.c >tree_two/a.c
  for compiler in gcc clang; do
    for tree in tree_one tree_two; do
      cd "$BATS_TEST_TMPDIR/work/$tree"
      misses_then_hits $compiler -g -gz=none -c a.c -o a.o
      expect_has $tree a.o
    done
    expect_lacks tree_one a.o
  done
}

@test "a hit under another output name writes the bare compiler's dependency file" {
  mkdir x y
  echo '#define N 4' >n.h
  printf '#include "n.h"\nint v = N;\n' >a.c
  like_bare miss x/a.o gcc -MD -c a.c -o x/a.o
  for object in y/a.o x/a.o y/b.o; do
    like_bare hit $object gcc -MD -c a.c -o $object
    expect_has "$object:" ${object%.o}.d
  done
}

@test "a header saved by a script in cc1's place leaves no object under the old contents" {
  # Stands in for an editor: saves the header once, as the compiler proper starts.
  write_script bin/cc1 <<SCRIPT
#!/bin/bash
if [[ " \$* " != *" -E "* && -e "$PWD/next.h" ]]; then
  cat "$PWD/next.h" >"$PWD/t.h" && rm "$PWD/next.h"
fi
exec "$(gcc -print-prog-name=cc1)" "\$@"
SCRIPT
  printf '#include "t.h"\nconst char tag[] = TAG;\n' >a.c
  echo '#define TAG "text_old"' >t.h
  echo '#define TAG "text_new"' >next.h
  CUBBY_EXEC=local through_cubby gcc -B "$PWD/bin" -c a.c -o a.o
  expect_has text_new a.o
  echo '#define TAG "text_old"' >t.h
  bypasses gcc -B "$PWD/bin" -c a.c -o a.o
  expect_has text_old a.o
}

@test "a header saved by a wrapper script leaves no object under the old contents" {
  write_script bin/gcc <<SCRIPT
#!/bin/bash
case " \$* " in
*" -E "* | *" -M "* | *" -### "*) ;;
*" -c "*) [ ! -e "$PWD/next.h" ] || { cat "$PWD/next.h" >"$PWD/t.h" && rm "$PWD/next.h"; } ;;
esac
exec "$(command -v gcc)" "\$@"
SCRIPT
  printf '#include "t.h"\nconst char saved[] = TAG;\n' >a.c
  echo '#define TAG "text_old"' >t.h
  echo '#define TAG "text_new"' >next.h
  misses_anywhere "$PWD/bin/gcc" -c a.c -o a.o
  rm -f next.h
  echo '#define TAG "text_old"' >t.h
  through_cubby "$PWD/bin/gcc" -c a.c -o a.o
  repeats "$PWD/bin/gcc" -c a.c -o a.o
  expect_has text_old a.o
}

@test "a header that appears earlier on the include path replaces the one found before" {
  mkdir near far
  printf '#include <t.h>\nconst char tag[] = TAG;\n' >a.c
  for folder in far near; do
    echo "#define TAG \"from_$folder\"" >$folder/t.h
    misses_then_hits gcc -Inear -Ifar -c a.c -o a.o
    expect_has from_$folder a.o
  done
  rm near/t.h
  hits gcc -Inear -Ifar -c a.c -o a.o
  expect_has from_far a.o
}

@test "code that a macro or a comment keeps free of warnings passes -Werror" {
  printf '#define SAME(a, b) ((a) == (b))\nint f(int x) { return SAME(x, x); }\n' >a.c
  printf 'int g(int x) {\n  switch (x) {\n  case 1: x++;\n  /* fall through */\n  case 2: x *= 3;\n  }\n  return x;\n}\n' >b.c
  misses_then_hits gcc -Wall -Werror -c a.c -o a.o
  misses_then_hits clang -Wall -Werror -c a.c -o a.o
  misses_then_hits gcc -Wextra -Werror -c b.c -o b.o
  [ ! -s messages ]
}

@test "a -march=native object is not reused where native means another CPU" {
  write_script bin/gcc <<SCRIPT
#!/bin/bash
exec "$(command -v gcc)" "\${@/#-march=native/-march=\$(cat "$PWD/cpu")}"
SCRIPT
  echo 'double f(double a, double b, double c) { return a * b + c; }' >a.c
  for cpu in haswell core2; do
    echo $cpu >cpu
    misses_then_hits "$PWD/bin/gcc" -O2 -march=native -c a.c -o a.o
    objdump -d a.o >$cpu.s
  done
  expect_has vfmadd haswell.s
  expect_lacks vfmadd core2.s
}

@test "the object's mode follows the caller's umask, hit or miss" {
  echo 'int masked = 3;' >a.c
  umask 027
  misses gcc -c a.c -o a.o
  expect_equal "$(stat -c %a a.o)" 640
  for pair in 022:644 077:600; do
    umask ${pair%:*}
    hits gcc -c a.c -o a.o
    expect_equal "$(stat -c %a a.o)" ${pair#*:}
  done
}

@test "a precompiled header rebuilt after a macro edit gives its users the new macro" {
  echo 'const char tag[] = TAG;' >a.c
  for tag in pch_one pch_two; do
    echo "#define TAG \"$tag\"" >p.h
    rm -f p.h.gch
    misses_anywhere gcc -x c-header -c p.h -o p.h.gch
    repeats gcc -x c-header -c p.h -o p.h.gch
    misses_anywhere gcc -Winvalid-pch -include p.h -c a.c -o a.o
    repeats gcc -Winvalid-pch -include p.h -c a.c -o a.o
    expect_has $tag a.o
    [ ! -s messages ]
  done
}

@test "another sample profile gives the bare compiler's object" {
  printf 'int f(int x) {\n  return x * 7;\n}\n' >a.c
  command=(clang -O2 -gline-tables-only -fprofile-sample-use=run.prof -fprofile-sample-accurate -c a.c -o a.o)
  for function in f g; do
    printf '%s:900000:900000\n 1: 900000\n' $function >run.prof
    like_bare miss a.o "${command[@]}"
    like_bare hit a.o "${command[@]}"
    cp a.o $function.o
  done
  run -1 cmp -s f.o g.o
}

@test "an edited sanitizer ignore list changes which functions are instrumented" {
  echo 'int peek(int *p) { return *p; }' >a.c
  command=(clang -fsanitize=address -fsanitize-ignorelist=skip.txt -c a.c -o a.o)
  for function in other peek; do
    echo fun:$function >skip.txt
    misses_anywhere "${command[@]}"
    repeats "${command[@]}"
    cp a.o $function.o
  done
  expect_has __asan_report_load other.o
  expect_lacks __asan_report_load peek.o
}

@test "files that the compiler writes beside the object come back on a hit" {
  echo 'int f(int x) { return x + 1; }' >a.c
  for pair in -fstack-usage:a.su -gsplit-dwarf:a.dwo -ftest-coverage:a.gcno \
    -fdump-tree-optimized=a.opt:a.opt -fopt-info-all=a.info:a.info -Wa,-al=a.lst:a.lst; do
    misses_anywhere gcc -O2 -g "${pair%:*}" -c a.c -o a.o
    mv "${pair#*:}" first
    repeats gcc -O2 -g "${pair%:*}" -c a.c -o a.o
    cmp first "${pair#*:}"
  done
}

@test "__DATE__ follows SOURCE_DATE_EPOCH" {
  echo 'const char d[] = __DATE__;' >a.c
  for pair in 1000000000:2001 1500000000:2017; do
    SOURCE_DATE_EPOCH=${pair%:*} misses_anywhere gcc -c a.c -o a.o
    SOURCE_DATE_EPOCH=${pair%:*} repeats gcc -c a.c -o a.o
    expect_has " ${pair#*:}" a.o
  done
}

@test "__TIMESTAMP__ follows the file's date" {
  unset SOURCE_DATE_EPOCH
  echo 'const char s[] = __TIMESTAMP__;' >a.c
  for year in 2003 2007; do
    touch -d $year-06-15 a.c
    misses_anywhere gcc -c a.c -o a.o
    expect_has " $year" a.o
  done
}

@test "__TIME__ follows the clock" {
  unset SOURCE_DATE_EPOCH
  echo 'const char t[] = __TIME__;' >a.c
  misses_anywhere gcc -c a.c -o a.o
  mv a.o first.o
  sleep 1.1
  misses_anywhere gcc -c a.c -o a.o
  expect miss time_macro
  run -1 cmp -s first.o a.o
}
