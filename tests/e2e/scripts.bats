#!/usr/bin/env bats
# Wrapper scripts and programs between Cubby and the compiler. A wrapper always runs, once, and the
# outcome is that of the compile that it starts.
# shellcheck disable=SC2016
load helpers
load script_helpers

# program PATH [OPTION...] builds the C on standard input.
program() { gcc -x c - -o "$@"; }

clang_of_hipcc() { hipcc --offload-arch=gfx906 -### -x hip -c a.c 2>&1 | grep -m1 '"-cc1"' | cut -d'"' -f2; }

@test "a script may take flags from any variable, and an unrelated one is still a hit" {
  script bin/cc 'name=MY_; eval "flags=\$${name}FLAGS"; exec gcc $flags "$@"'
  MY_FLAGS='-DTAG="one"' like_bare miss a.o bin/cc -c a.c
  MY_FLAGS='-DTAG="two"' like_bare miss a.o bin/cc -c a.c
  MY_FLAGS='-DTAG="two"' CI_JOB=9 like_bare hit a.o bin/cc -c a.c
  expect_equal "$(last '.found_by + " " + .compiler')" "recall bin/cc"
}

@test "a wrapper in any language runs once for each call, and shares the compiler's entries" {
  like_bare miss a.o gcc -Wall -c a.c
  script bin/exec 'echo run >>calls; exec gcc "$@"'
  script bin/child 'gcc "$@"; status=$?; echo run >>calls; exit $status'
  script bin/nested 'exec env bin/child "$@"'
  echo 'echo run >>calls; gcc "$@"' >bin/no_first_line
  printf '#!/usr/bin/env perl\nopen F, ">>calls"; print F "run\\n"; exit(system("gcc", @ARGV) >> 8);\n' >bin/in_perl
  printf '%s\n' '#!/usr/bin/env python3' 'import subprocess, sys, threading' 'print("run", file=open("calls", "a"))' \
    'threading.Thread(target=subprocess.run, args=[["gcc"] + sys.argv[1:]]).start()' >bin/in_python
  program bin/gcc-static -static <<'END'
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
int main(int n, char **v, char **env) {
  int pid, status;
  fputs("run\n", fopen("calls", "a"));
  v[0] = "gcc";
  return posix_spawnp(&pid, *v, 0, 0, v, env) || wait(&status) != pid || status;
}
END
  chmod +x bin/*
  for wrapper in bin/*; do
    : >calls
    : >"$CUBBY_LOG"
    like_bare hit a.o "$wrapper" -Wall -c a.c
    expect_equal "$wrapper $(wc -l <calls) $(wc -l <"$CUBBY_LOG")" "$wrapper 2 1"
  done
}

@test "a link to a small program that starts clang++, as amdclang++ is, shares by architecture" {
  needs hipcc
  program bin/amdllvm "-DCLANG=\"$(clang_of_hipcc)++\"" <<'END'
#include <sys/wait.h>
#include <unistd.h>
int main(int n, char **v) {
  if (!fork())
    execv(v[0] = CLANG, v);
  return wait(&n) < 0 || WEXITSTATUS(n);
}
END
  ln -s amdllvm bin/amdclang++
  echo '__attribute__((device)) int value = 7;' >a.hip
  cubby bin/amdclang++ -nogpuinc -nogpulib --offload-arch=gfx906 -c a.hip
  cubby bin/amdclang++ -nogpuinc -nogpulib --offload-arch={gfx906,gfx908} -c a.hip
  expect partial
  expect_equal "$(last '[.steps[] | select(.arch == "gfx906").outcome] | unique[]')" hit
  expect_has gfx908 a.o
  expect_match "$(cubby fingerprint bin/amdclang++ -nogpuinc -nogpulib --offload-arch=gfx906 -c a.hip)" "clang 1"
}

@test "a wrapper between hipcc and clang runs for real" {
  needs hipcc
  echo '__attribute__((device)) int value = 7;' >a.hip
  for name in clang clang++ clang-15 clang++-15; do
    script "bin/$name" "$(clang_of_hipcc)++"' "$@" || exit
case "$*" in *a.hip*) echo "$*" >>calls ;; esac'
  done
  for outcome in miss hit; do
    HIP_CLANG_PATH=$PWD/bin HIP_ROCCLR_HOME=$PWD HIP_CLANG_INCLUDE_PATH=$PWD/include \
      cubby hipcc -nogpulib -nogpuinc --offload-arch=gfx906 -c a.hip -o a.o
    expect "$outcome"
    expect_has gfx906 a.o
  done
  expect_equal "$(wc -l <calls)" 2
  expect_lacks '###' calls
}

@test "the compile behind a wrapper runs on a worker" {
  start_server
  script bin/cc 'gcc "$@"; exit $?'
  CUBBY_EXEC=remote like_bare miss a.o bin/cc -Wall -c a.c
  expect_equal "$(last '.steps[].outcome')" remote
}

@test "the compiler gets the wrapper's directory, streams and variables, and the call's settings" {
  mkdir sub
  script bin/cc 'cd sub; exec env -i PATH="$PATH" LC_ALL=C gcc -Wall -c ../a.c 2>../messages'
  bin/cc
  mv messages bare.messages
  mv sub/a.o bare.o
  for outcome in miss hit; do
    LC_ALL=C.UTF-8 CUBBY_LOG=calls cubby bin/cc
    CUBBY_LOG=calls expect "$outcome"
    cmp bare.messages messages
    cmp bare.o sub/a.o
  done
}

@test "a wrapper keeps its standard input and the descriptors of make" {
  script bin/cc 'read -r tag; echo token >&7; exec gcc "-DTAG=\"$tag\"" "$@"'
  echo typed | cubby bin/cc -c a.c 7>tokens
  expect miss
  expect_has typed a.o
  expect_has token tokens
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

@test "what a script does after the compiler is done anew after a hit" {
  script bin/cc 'gcc "$@" && objcopy --add-section ".$SECTION=extra" a.o && touch done.stamp'
  export SECTION=first
  echo one >extra
  like_bare miss a.o bin/cc -c a.c -o a.o
  echo two >extra
  like_bare hit a.o bin/cc -c a.c -o a.o
  rm done.stamp
  SECTION=second cubby bin/cc -c a.c -o a.o
  expect hit
  expect_has .second a.o
  [ -e done.stamp ]
}

@test "a wrapper's other questions to the compiler run as they are, and each compile is cached" {
  echo 'int b;' >b.c
  script bin/cc 'gcc --version; gcc -c b.c; gcc -S a.c -o /dev/null; gcc "$@"; gcc -M a.c'
  like_bare miss a.o bin/cc -c a.c -o a.o
  expect_all miss 2
  like_bare hit a.o bin/cc -c a.c -o a.o
  expect_equal "$(wc -l <"$CUBBY_LOG")" 2
  script bin/ld 'gcc "$@"; exit $?'
  like_bare bypass a.so bin/ld -shared b.o -o a.so
  expect bypass link
}

@test "a script that tests a file's age, asks the clock or draws a number is asked again" {
  script bin/cc '[ new -nt old ] && set -- "$@" -DTAG=\"newer\"; exec gcc "$@"'
  touch -d yesterday new
  touch old
  like_bare miss a.o bin/cc -c a.c
  touch -d tomorrow new
  like_bare miss a.o bin/cc -c a.c
  for tag in '$(date +%s%N)' '$RANDOM$RANDOM$RANDOM'; do
    printf '#!/bin/bash\ngcc "-DTAG=\\"%s\\"" "$@"; true\n' "$tag" >bin/cc
    cubby bin/cc -c a.c -o a.o
    mv a.o first.o
    cubby bin/cc -c a.c -o a.o
    expect miss
    run -1 cmp a.o first.o
  done
}

@test "a compile error behind a wrapper runs the wrapper once" {
  echo 'int broken(' >a.c
  script bin/cc 'echo run >>calls; gcc "$@" || { echo failed; exit 7; }'
  like_bare bypass a.o bin/cc -c a.c
  expect bypass compile_error
  expect_equal "$(wc -l <calls)" 2
}

@test "a script that takes a lock releases it" {
  script bin/cc 'mkdir lock || exit 9; gcc "$@"; status=$?; rmdir lock; exit $status'
  like_bare miss a.o bin/cc -c a.c
  like_bare hit a.o bin/cc -c a.c
  [ ! -e lock ]
}

@test "a script's umask and a set-id helper keep their effect" {
  script bin/cc 'umask 077; exec gcc "$@"'
  for outcome in miss hit; do
    rm -f a.o
    cubby bin/cc -c a.c
    expect "$outcome"
    expect_equal "$(stat -c %a a.o)" 600
  done
  cp "$(command -v grep)" bin/helper
  chmod u+s bin/helper
  script bin/cc 'bin/helper -E "NoNewPrivs|TracerPid" /proc/self/status && exec gcc "$@"'
  like_bare hit a.o bin/cc -c a.c
}

@test "a wrapper that traces the compiler itself is left to do so" {
  script bin/cc 'exec strace -f -o calls -e trace=execve gcc "$@"'
  like_bare bypass a.o bin/cc -c a.c
  expect_has cc1 calls
}

@test "where ptrace is refused, a wrapper runs uncached, and the log says why" {
  gcc "$BATS_TEST_DIRNAME/refuse.c" -o refuse
  script bin/cc 'echo run >>calls; exec gcc "$@"'
  ASAN_OPTIONS=detect_leaks=0 ./refuse both cubby bin/cc -c a.c
  expect bypass no_observation
  expect_has plain a.o
  expect_equal "$(wc -l <calls)" 1
}

@test "a program that is no compiler runs once, as it is" {
  script bin/tool 'echo once >>calls; echo out; echo err >&2; exit 3'
  like_bare bypass a.o bin/tool -c a.c
  expect bypass unknown_compiler
  expect_equal "$(wc -l <calls)" 2
}

@test "a signal reaches the wrapper, and one that ends it ends the call" {
  script bin/cc 'trap "echo trapped >signal; exit 5" TERM; touch ready; for _ in $(seq 600); do sleep 0.05; done'
  cubby bin/cc -c a.c 3>&- &
  poll 400 0.05 test -e ready
  kill $!
  code=0
  wait $! || code=$?
  expect_equal "$code $(<signal)" "5 trapped"
  script bin/cc 'kill -USR1 $$'
  run cubby bin/cc -c a.c
  expect_equal "$(kill -l "$status")" USR1
}

@test "a process that a wrapper leaves behind goes on, and the compile is stored" {
  script bin/cc 'gcc "$@"; (while [ ! -e go ]; do sleep 0.1; done; cat a.c >later.tmp; mv later.tmp later) >/dev/null 2>&1 &'
  timeout 30 cubby bin/cc -c a.c -o a.o 3>&-
  expect miss
  like_bare hit a.o gcc -c a.c -o a.o
  touch go
  poll 400 0.05 test -e later
  cmp a.c later
}

@test "a script or an unknown program among the compiler's tools runs each time" {
  mkdir script program
  script script/as "echo run >>calls; exec $(command -v as) --defsym \"\$SYMBOL=1\" \"\$@\""
  program program/as "-DAS=\"$PWD/script/as\"" <<<'int main(int n, char **v) { int execv(); return execv(AS, v); }'
  for folder in script program; do
    for symbol in first second first; do
      : >calls
      SYMBOL=$symbol like_bare miss a.o gcc "-B$folder" -c a.c
      expect_match "$(last .reason)" "not stored"
      expect_equal "$(wc -l <calls)" 2
    done
  done
}

@test "a compile with a plugin is not stored" {
  program plugin.so -shared -fPIC <<'END'
#include <stdio.h>
#include <stdlib.h>
int plugin_is_GPL_compatible;
int plugin_init(void) { return fputs(getenv("WORD"), stderr) < 0; }
END
  WORD=one like_bare miss a.o gcc -fplugin=./plugin.so -c a.c
  WORD=two like_bare miss a.o gcc -fplugin=./plugin.so -c a.c
  expect_match "$(last .reason)" plugin
}

@test "nvcc's host wrapper runs as often as it does bare, and what it starts is cached" {
  needs nvcc
  printf 'const char *tag() { int idle; return TAG; }\n__global__ void k(int *p) { *p = 1; }\n' >a.cu
  script bin/host 'echo run >>calls; g++ -Wall "-DTAG=\"$TAG\"" "$@" || exit
case "$*" in *" -c "*) objcopy --add-section ".$SECTION=a.cu" a.o ;; esac'
  export TAG=tag_one SECTION=first
  nvcc -ccbin bin/host -c a.cu -o a.o 2>bare.messages
  mv calls bare.calls
  for round in miss:tag_one:first hit:tag_one:second partial:tag_two:second; do
    IFS=: read -r outcome TAG SECTION <<<"$round"
    rm -f calls
    cubby nvcc -ccbin bin/host -c a.cu -o a.o 2>messages
    expect "$outcome"
    expect_has "$TAG" a.o
    expect_has ".$SECTION" a.o
    cmp bare.calls calls
    [ "$TAG" != tag_one ] || diff bare.messages messages
  done
  expect_match "$(cubby fingerprint nvcc -ccbin bin/host -c a.cu)" "gcc $(g++ -dumpfullversion)"
}

@test "a link to a cache in the place of nvcc's host compiler is skipped" {
  needs nvcc
  echo '__global__ void kern(int *p) { *p = 1; }' >a.cu
  ln -s "$BIN_DIR/cubby" bin/gcc
  for _ in 1 2; do PATH=$PWD/bin:$PATH cubby nvcc -c a.cu; done
  expect_equal "$(last .found_by)" recall
  expect_has kern a.o
}
