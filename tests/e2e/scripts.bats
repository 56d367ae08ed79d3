#!/usr/bin/env bats
# Wrapper scripts and programs between Cubby and the compiler.
# shellcheck disable=SC2016
load helpers
load script_helpers

@test "a script may take flags from any variable, and an unrelated one is still a hit" {
  script bin/cc 'name=MY_; eval "flags=\$${name}FLAGS"; exec gcc $flags "$@"'
  MY_FLAGS='-DTAG="one"' like_bare miss a.o bin/cc -c a.c
  MY_FLAGS='-DTAG="two"' like_bare miss a.o bin/cc -c a.c
  MY_FLAGS='-DTAG="two"' CI_JOB=9 like_bare hit a.o bin/cc -c a.c
}

@test "a script that spells the directory its own way gets its own debug information" {
  for cc in gcc clang; do
    script bin/cc "PWD=/proc/self/cwd exec $cc \"\$@\""
    like_bare miss a.o "$cc" -g -c a.c
    like_bare miss a.o bin/cc -g -c a.c
    expect_has /proc/self/cwd a.o
    like_bare hit a.o bin/cc -g -c a.c
  done
}

@test "a script that sets the language or the colours gets its own messages" {
  script bin/cc 'LC_ALL=C exec gcc "$@"'
  script bin/red 'GCC_COLORS="warning=01;31" exec gcc "$@"'
  export LC_ALL=C.UTF-8
  for cc in gcc bin/cc bin/red; do
    like_bare miss a.o "$cc" -Wall -fdiagnostics-color -c a.c
    CI_JOB=9 like_bare hit a.o "$cc" -Wall -fdiagnostics-color -c a.c
  done
}

@test "a variable that one script sets for another counts" {
  mkdir tools
  script tools/as "exec $(command -v as) --defsym \"\$SYMBOL=1\" \"\$@\""
  for symbol in first second; do
    script bin/cc "SYMBOL=$symbol exec gcc -Btools \"\$@\""
    cubby bin/cc -c a.c
    [ "$(last .outcome)" != hit ]
    expect_has "$symbol" a.o
    CI_JOB=9 like_bare hit a.o bin/cc -c a.c
  done
}

@test "a header that a script makes in the temporary folder counts" {
  printf '#include <tag.h>\nconst char *tag = TAG;\n' >a.c
  export TMPDIR=$BATS_TEST_TMPDIR
  for cc in gcc clang; do
    script bin/cc 'echo "#define TAG \"$TAG\"" >"$TMPDIR/tag.h"; exec '"$cc"' "-I$TMPDIR" "$@"'
    TAG=one like_bare miss a.o bin/cc -c a.c
    TAG=two like_bare miss a.o bin/cc -c a.c
    TAG=one CI_JOB=9 like_bare hit a.o bin/cc -c a.c
  done
}

@test "a script that changes the object after the compiler is cached with what it did" {
  script bin/cc 'gcc "$@" && objcopy --add-section ".$SECTION=extra" a.o'
  export SECTION=first
  echo one >extra
  like_bare miss a.o bin/cc -c a.c -o a.o
  CI_JOB=9 like_bare hit a.o bin/cc -c a.c -o a.o
  echo two >extra
  like_bare miss a.o bin/cc -c a.c -o a.o
  SECTION=second like_bare miss a.o bin/cc -c a.c -o a.o
}

@test "what follows the compiler is done, in whichever script or language it stands" {
  local finish='objcopy --add-section .finished=a.c a.o' body
  printf 'gcc "$@"\n%s\n' "$finish" >real.sh
  printf 'compile() {\n  gcc "$@"\n  %s\n}\n' "$finish" >functions
  echo "system('gcc', @ARGV); system('$finish');" >real.pl
  for body in 'exec sh ./real.sh "$@"' 'exec perl real.pl "$@"' $'. ./functions\ncompile "$@"' \
    $'gcc $1 $2 $3 $4\n'"$finish"$'\ntrue "$@"' $'gcc -c a.c -o a.o\n'"$finish"$'\nexec true "$@"'; do
    script bin/cc "$body"
    like_bare miss a.o bin/cc -c a.c -o a.o
    like_bare hit a.o bin/cc -c a.c -o a.o
    expect_has .finished a.o
  done
}

@test "a compile ahead of a script's last line is not taken for that line's" {
  script bin/cc $'gcc -S a.c -o /dev/null\ngcc "$@"'
  like_bare miss a.o bin/cc -c a.c -o a.o
  like_bare hit a.o bin/cc -c a.c -o a.o
}

@test "a script whose last line is the compiler shares the compiler's entries, also through env" {
  like_bare miss a.o gcc -c a.c
  for shell in /bin/sh '/usr/bin/env bash'; do
    printf '#!%s\nset -e\ngcc "$@"\n' "$shell" >bin/cc
    chmod +x bin/cc
    like_bare hit a.o bin/cc -c a.c
  done
}

@test "a header that a script looks for and then writes counts as written" {
  mkdir local shared
  echo '#define TAG "shared"' >shared/tag.h
  printf '#include <tag.h>\nconst char *tag = TAG;\n' >a.c
  like_bare miss a.o gcc -Ilocal -Ishared -c a.c
  script bin/cc '[ -f local/tag.h ] || echo "#define TAG \"written\"" >local/tag.h; exec gcc "$@"'
  cubby bin/cc -Ilocal -Ishared -c a.c
  expect miss
  expect_has written a.o
}

@test "a script that is cached as a whole follows the variables of all that it starts" {
  local body
  mkdir one two
  echo 1 >one/extra
  echo 2 >two/extra
  echo 'objcopy --add-section ".extra=$HOME/extra" a.o' >finish.sh
  echo 'system("objcopy --add-section .extra=$ENV{HOME}/extra a.o");' >finish.pl
  for body in 'sh ./finish.sh' 'objcopy --add-section .extra="$(echo ~)/extra" a.o' 'perl finish.pl'; do
    script bin/cc "gcc \"\$@\" && $body"
    HOME=$PWD/one like_bare miss a.o bin/cc -c a.c -o a.o
    HOME=$PWD/two like_bare miss a.o bin/cc -c a.c -o a.o
    HOME=$PWD/one like_bare hit a.o bin/cc -c a.c -o a.o
  done
}

@test "a script that tests a file's age or size is asked again" {
  script bin/cc '[ new -nt old ] && set -- "$@" -DTAG=\"newer\"; exec gcc "$@"'
  touch -d yesterday new
  touch old
  like_bare miss a.o bin/cc -c a.c
  touch -d tomorrow new
  like_bare miss a.o bin/cc -c a.c
  script bin/cc '[ -s old ] && set -- "$@" -DTAG=\"filled\"; exec gcc "$@"'
  like_bare hit a.o bin/cc -c a.c
  echo more >old
  like_bare miss a.o bin/cc -c a.c
}

@test "a script that is cached as a whole may test for empty files" {
  script bin/cc '[ -s flags ] && set -- "$@" -DTAG=\"filled\"; gcc "$@" && test -s a.o'
  touch flags
  like_bare miss a.o bin/cc -c a.c -o a.o
  like_bare hit a.o bin/cc -c a.c -o a.o
  echo more >flags
  like_bare miss a.o bin/cc -c a.c -o a.o
}

@test "comments, headers and plain tools do not tie a script to the moment or to other variables" {
  echo 'enum { TOP, RANDOM }; int top = (int)TOP; /* $$ */' >top.inc
  echo '#include "top.inc"' >>a.c
  script bin/cc $'# Needs no bash.\nuname -m; touch log; echo >>log; gcc "$@"; exit $?'
  like_bare miss a.o bin/cc -c a.c -o a.o
  CI_JOB=9 like_bare hit a.o bin/cc -c a.c -o a.o
}

@test "a script that is cached as a whole follows variables that it names without a dollar" {
  local test
  echo '[ -n "$ON" ]' >sourced
  export TMPDIR=$BATS_TEST_TMPDIR
  for test in '((ON))' '[[ -v ON ]]' 'true &&. ./sourced' 'cp sourced "$TMPDIR/copy"; . "$TMPDIR/copy"'; do
    printf '#!/bin/bash\n%s && set -- "$@" -O2\ngcc "$@"; exit $?\n' "$test" >bin/cc
    chmod +x bin/cc
    like_bare miss a.o bin/cc -c a.c -o a.o
    ON=1 like_bare miss a.o bin/cc -c a.c -o a.o
  done
}

@test "a variable in a here-document counts, also on a line that looks like a comment" {
  script bin/cc $'cat >"$TMPDIR/tag.h" <<END\n#define TAG "$NAME"\nEND\ngcc -include "$TMPDIR/tag.h" "$@"'
  export TMPDIR=$BATS_TEST_TMPDIR
  NAME=one like_bare miss a.o bin/cc -c a.c -o a.o
  NAME=two like_bare miss a.o bin/cc -c a.c -o a.o
}

@test "a program that only bears a compiler's name may read any variable" {
  printf '%s\n' '#include <stdlib.h>' '#include <unistd.h>' \
    'int main(int n, char **v) { v[0] = "gcc", v[1] = getenv("FLAG"); return execvp(*v, v); }' |
    gcc -x c - -o bin/launch
  ln -s launch bin/my-gcc
  script bin/cc 'bin/my-gcc spare "$@"; exit $?'
  FLAG=-O0 like_bare miss a.o bin/cc -c a.c -o a.o
  FLAG=-O2 like_bare miss a.o bin/cc -c a.c -o a.o
}

@test "a random number in a sourced file is drawn for each compile" {
  echo 'tag=$RANDOM$RANDOM$RANDOM' >settings
  for ending in '' '; true'; do
    printf '#!/bin/bash\n. ./settings\ngcc "-DTAG=\\"$tag\\"" "$@"%s\n' "$ending" >bin/cc
    chmod +x bin/cc
    cubby bin/cc -c a.c -o a.o
    mv a.o first.o
    cubby bin/cc -c a.c -o a.o
    expect miss
    run -1 cmp a.o first.o
  done
}

@test "a stamp that a script touches is there, and new, after every compile" {
  script bin/cc 'gcc "$@" && touch done.stamp'
  for outcome in miss hit; do
    rm -f done.stamp
    cubby bin/cc -c a.c -o a.o
    expect "$outcome"
    [ -e done.stamp ]
  done
  for option in '' -c -c; do
    script bin/cc "gcc \"\$@\" && touch $option done.stamp"
    touch -d yesterday done.stamp
    cubby bin/cc -c a.c -o a.o
    [[ -e a.o && ! done.stamp -ot a.o ]]
  done
}

@test "a script's own log is not mistaken for an output" {
  script bin/cc 'echo run >>calls; echo "from the script" >&2; exec gcc "$@"'
  like_bare miss a.o bin/cc -c a.c
  like_bare hit a.o bin/cc -c a.c
  expect_equal "$(wc -l <calls)" 3
}

@test "a script that takes a lock is left to release it" {
  script bin/cc 'mkdir lock || exit 9; gcc "$@"; status=$?; rmdir lock; exit $status'
  like_bare bypass a.o bin/cc -c a.c
  [ ! -e lock ]
}

@test "a script that asks the clock or writes a file runs every time" {
  script bin/cc 'exec gcc "-DTAG=\"$(date +%s%N)\"" "$@"'
  cubby bin/cc -c a.c -o first.o
  cubby bin/cc -c a.c -o first.o
  expect miss
  script bin/cc 'echo "$@" >command; exec gcc "$@"'
  cubby bin/cc -c a.c
  rm command
  cubby bin/cc -c a.c
  expect hit
  expect_has a.c command
}

@test "a header that a script also looks for is still noticed when it appears" {
  script bin/cc '[ -f extra.h ]; exec gcc "$@"'
  printf '#if __has_include("extra.h")\nint found;\n#endif\n' >a.c
  like_bare miss a.o bin/cc -c a.c
  touch extra.h
  like_bare miss a.o bin/cc -c a.c
}

@test "a script's umask and a set-id helper keep their effect" {
  script bin/cc 'umask 077; exec gcc "$@"'
  cubby bin/cc -c a.c
  expect_equal "$(stat -c %a a.o)" 600
  cp "$(command -v grep)" bin/helper
  chmod u+s bin/helper
  script bin/cc 'bin/helper -q "$(cat wanted)" /proc/self/status && exec gcc "$@"'
  grep NoNewPrivs /proc/self/status >wanted
  like_bare bypass a.o bin/cc -c a.c
  [ -e a.o ]
}

@test "a program that is no compiler runs once, as it is" {
  script bin/tool 'echo once >>calls; echo out; echo err >&2; exit 3'
  like_bare bypass a.o bin/tool -c a.c
  expect bypass unknown_compiler
  expect_equal "$(wc -l <calls)" 2
}

@test "a process that a wrapper leaves behind keeps its system calls" {
  script bin/cc 'gcc "$@"; (while [ ! -e go ]; do sleep 0.1; done; cat a.c >later.tmp; mv later.tmp later) >/dev/null 2>&1 &'
  timeout 30 cubby bin/cc -c a.c -o a.o 3>&-
  expect miss
  expect_match "$(last .reason)" "left a process running"
  touch go
  for _ in {1..200}; do [ -e later ] || sleep 0.05; done
  cmp a.c later
}
