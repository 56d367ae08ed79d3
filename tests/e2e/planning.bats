#!/usr/bin/env bats
# Asking a driver for its plan leaves no trace, and what the driver does itself is not lost.
load helpers
load compiles
load command_lines

setup() {
  cubby_setup
  echo 'int f(void) { return 1; }' >a.c
  echo '__global__ void kern(int *p) { *p = 1; }' >a.cu
  echo 'int g() { return 1; }' >a.cpp
  echo '__attribute__((device)) int h() { return 1; }' >a.hip
}

HIPCC=(hipcc --offload-arch=gfx906 -nogpuinc -nogpulib)

# whole WHY COMMAND... is as the bare compiler's on a miss and on a hit, and is not split.
whole() {
  local why=$1
  shift
  like_bare miss a.o "$@"
  expect_match "$(last .reason)" "$why"
  expect_equal "$(last '.steps | length')" 1
  like_bare hit a.o "$@"
}

# split COMMAND... misses, and its plan is understood.
split() {
  misses "$@"
  [[ $LOG_LINE != *"cached only as a whole"* ]] || fail "$(last .reason)"
}

# Both names of each option in nvcc's help must be in the table, with or without a value as there.
help_is_classed() {
  local name rest short kind names=() expected=
  while read -r name rest; do
    short=$name kind=flag
    [[ ! $rest =~ \((-[^\)]+)\)$ ]] || short=${BASH_REMATCH[1]}
    # The help shows no value for two options that take one.
    [[ $rest == [-\(]* && $name != --dependency-output && $name != --qpp-config ]] || kind=value
    # CUDA 13 gave this short name to the option's successor.
    [ "$name" != --host-relocatable-link ] || short=$name
    names+=("$name" "$short")
    expected+="$name $kind"$'\n'"$name $kind"$'\n'
  done < <("$1" --help | grep '^--')
  ((${#names[@]} > 250))
  diff <(printf %s "$expected") <("$BIN_DIR/../tests/nvcc_classes" "${names[@]}")
}

@test "every option in nvcc's help is classed" {
  needs nvcc
  help_is_classed nvcc
}

@test "every option in the help of CUDA 12 is classed" {
  needs cuda-12
  help_is_classed "$TEST_CUDA12/bin/nvcc"
}

@test "an option that lacks its value fails as it does bare, wherever it stands" {
  needs nvcc hipcc
  echo -MF >last.rsp
  for cc in gcc clang; do
    for option in -Xassembler @last.rsp; do
      like_bare bypass a.o "$cc" -MD -c a.c "$option"
    done
  done
  for option in -o -MF -Xcompiler -optf --options-file=last.rsp; do
    like_bare bypass a.o nvcc -MD -c a.cpp "$option"
  done
  NVCC_APPEND_FLAGS=-MF like_bare bypass a.o nvcc -MD -t 2 -c a.cpp
  like_bare bypass a.o "${HIPCC[@]}" -MD -c a.hip -MF
  expect_equal "$(echo *)" "a.c a.cpp a.cu a.hip last.rsp"
}

@test "an option that a variable puts first takes the user's first argument" {
  needs nvcc hipcc
  NVCC_PREPEND_FLAGS=-MF whole "lacks its value" nvcc a.d -MD -c a.cpp
  CCC_OVERRIDE_OPTIONS='#^-MF' whole "may not show" clang a.d -MD -c a.c
  HIPCC_COMPILE_FLAGS_APPEND=-MT HCC_AMDGPU_TARGET=gfx906 whole "lacks its value" hipcc -w -MD -c a.c
  expect_equal "$(echo *)" "a.c a.cpp a.cu a.d a.hip a.o"
}

@test "inputs may follow --" {
  like_bare miss a.o clang -c -o a.o -- a.c
  like_bare hit a.o clang -c -o a.o -- a.c
}

@test "a recorded command line is the user's" {
  needs hipcc
  echo -frecord-command-line | tee record.rsp >record.cfg
  for option in -frecord-gcc-switches -grecord-command-line @record.rsp; do
    whole "record" clang -g "$option" -c a.c -o a.o
  done
  whole "record" clang --config ./record.cfg -c a.c -o a.o
  whole "record" "${HIPCC[@]}" -frecord-command-line -c a.hip -o a.o
  expect_has -frecord-command-line a.o
}

@test "clang as nvcc's host compiler records none of Cubby's arguments" {
  needs nvcc
  bypasses nvcc -ccbin clang++ -Xcompiler -frecord-command-line -c a.cu -o a.o
  expect_has -frecord-command-line a.o
  expect_lacks '-###' a.o
  expect_lacks prefix-map a.o
}

@test "serialized diagnostics have the driver's own warnings" {
  command=(clang --serialize-diagnostics a.dia -lm -c a.c -o a.o)
  "${command[@]}"
  mv a.dia bare.dia
  expect_has "input unused" bare.dia
  for outcome in miss hit; do
    cubby "${command[@]}"
    expect "$outcome"
    cmp bare.dia a.dia
    rm a.dia
  done
}

@test "a dry run that writes a file is noticed, and the call is passed through" {
  cubby gcc -c a.cpp # Starts the daemon without the variables.
  LD_DEBUG=statistics LD_DEBUG_OUTPUT=loader bypasses gcc -c a.c
  expect_match "$(last .reason)" "even in a dry run"
}

@test "the logs that clang's variables ask for get each call once" {
  needs nvcc
  for variable in CC_PRINT_OPTIONS CC_PRINT_HEADERS CC_PRINT_PROC_STAT CC_LOG_DIAGNOSTICS; do
    printf '#include <stddef.h>\n#warning w\n' >a.c
    for log in bare.log cubby.log; do
      launcher=cubby
      [ $log = cubby.log ] || launcher='env'
      for _ in 1 2; do
        (
          export "$variable=1" "${variable}_FILE=$log"
          $launcher clang -c a.c
        )
      done
    done
    expect bypass unsupported_option
    [ -s bare.log ]
    expect_equal "$(wc -l <cubby.log)" "$(wc -l <bare.log)"
    rm ./*.log
  done
  export CC_PRINT_OPTIONS=1
  CC_PRINT_OPTIONS_FILE=bare.log nvcc -ccbin clang++ -c a.cpp
  CC_PRINT_OPTIONS_FILE=cubby.log bypasses nvcc -ccbin clang++ -c a.cpp
  expect_equal "$(wc -l <cubby.log)" "$(wc -l <bare.log)"
}

@test "an unlisted variable of a driver's family is keyed, and the call is not split" {
  needs nvcc
  CLANG_NOVELTY=1 whole CLANG_NOVELTY clang -c a.c
  CLANG_NOVELTY=2 like_bare miss a.o clang -c a.c
  NVCC_NOVELTY=1 whole NVCC_NOVELTY nvcc -c a.cpp
  GCC_NOVELTY=1 like_bare miss a.o gcc -c a.c
  GCC_NOVELTY=2 like_bare miss a.o gcc -c a.c
}

@test "variables that builds set for their own use cost no hit" {
  needs nvcc
  split clang -c a.c -o a.o
  CC_FOR_BUILD=gcc CC_x86_64_unknown_linux_gnu=gcc CLANG_VERSION=1 hits clang -c a.c -o a.o
  split nvcc -c a.cpp -o a.o
  NVCC_THREADS=2 GCC_AR=ar hits nvcc -c a.cpp -o a.o
}

@test "CCC_OVERRIDE_OPTIONS reaches nvcc's passes" {
  needs nvcc
  echo '__global__ void NAME() {}' >a.cu
  for name in first second; do
    CCC_OVERRIDE_OPTIONS="#+-DNAME=$name" misses nvcc -ccbin clang++ -ptx a.cu -o a.ptx
    expect_has $name a.ptx
  done
}

@test "hipcc echoes the user's command, and its printing options make no object" {
  needs hipcc
  HIPCC_VERBOSE=7 whole "prints more than its plan" "${HIPCC[@]}" -c a.hip -o a.o
  for option in --cxxflags --ldflags --short-version; do
    like_bare bypass a.o "${HIPCC[@]}" "$option" -c a.hip -o a.o
  done
}

@test "hipcc's own options and a response file leave the call split" {
  needs hipcc
  echo -DX >a.rsp
  HIPCC_COMPILE_FLAGS_APPEND='-O2 -DY="a b"' cached_in_steps hipcc --amdgpu-target=gfx906 \
    --amdhsa-code-object-version=4 --hipcc-func-supp -use-staticlib -nogpuinc -nogpulib @a.rsp \
    -c a.hip -o a.o
  expect_equal "$(device_steps)" "clang:gfx906 lld:gfx906"
}

@test "what clang's driver carries out is done, wherever the option comes from" {
  needs hipcc
  mkdir etc
  printf '# -v\n-O2 \\\n @inner.cfg\n' >etc/outer.cfg
  echo '-Wall' >etc/inner.cfg
  cached_in_steps clang --config etc/outer.cfg -c a.c -o a.o
  echo '-MJ a.json' >etc/inner.cfg
  for _ in 1 2; do
    bypasses clang --config etc/outer.cfg -c a.c -o a.o
    rm a.json
    HIPCC_COMPILE_FLAGS_APPEND='-MJ a.json' bypasses "${HIPCC[@]}" -c a.hip -o a.o
    rm a.json
  done
  like_bare bypass a.o clang-15 -fdriver-only -c a.c -o a.o
  [ ! -e a.o ]
}

@test "an unlisted option of clang is split only if the driver hands it on" {
  cached_in_steps clang -fparse-all-comments -c a.c -o a.o
  whole "'-fno-working-directory'" clang -fno-working-directory -c a.c -o a.o
  whole "'-working-directory'" clang -working-directory "$PWD" -c a.c -o a.o
}

@test "clang's ordinary options leave the call split" {
  cached_in_steps clang++ -O3 -g -gdwarf-4 -std=gnu++17 -fPIC -pthread -pipe -Wall -Wno-shadow \
    -march=x86-64 -mavx2 -ffast-math -fno-finite-math-only -fno-omit-frame-pointer -fno-rtti \
    -fvisibility=hidden -fstack-protector-strong -fno-strict-aliasing -fdiagnostics-color=always \
    -fno-semantic-interposition -Wp,-D_FORTIFY_SOURCE=2 -Xclang -fno-pch-timestamp -isystem . \
    --target="$(clang -dumpmachine)" -Rpass-analysis=kernel-resource-usage -c a.cpp -o a.o
}

@test "clang's driver comments on a failed assembler" {
  echo nonsense >a.s
  like_bare bypass a.o clang -fno-integrated-as -c a.s -o a.o
}

@test "nvcc's device time trace is written, wherever the option comes from" {
  needs nvcc
  echo '-fdevice-time-trace trace' >trace.rsp
  bypasses nvcc -optf trace.rsp -ptx a.cu -o a.ptx
  rm trace.json
  NVCC_APPEND_FLAGS=--fdevice-time-trace=trace bypasses nvcc -ptx a.cu -o a.ptx
  [ -s trace.json ]
}

@test "an option of nvcc that is not classed is split only if it is forwarded" {
  needs nvcc
  whole "'-aggressive-inline'" nvcc -aggressive-inline -c a.cpp
  whole "'-aggressive-inline'" nvcc -forward-unknown-to-host-compiler -aggressive-inline -c a.cpp
  cached_in_steps nvcc -forward-unknown-to-host-compiler -fPIC -Wall -pthread -march=x86-64 -O3 -t2 \
    -use_fast_math -extended-lambda -compress-mode=size -Xcudafe --diag_suppress=177 -lcuda \
    -Xfatbin -compress-all -arch=sm_75 -Xcompiler "-Wextra -Wno-pedantic" -c a.cu -o a.o
  expect_equal "$(device_steps)" "cicc:compute_75 ptxas:sm_75"
}

@test "verification does not disprove an object of nvcc that ran as a whole" {
  needs nvcc
  misses nvcc -aggressive-inline -c a.cu -o a.o
  CUBBY_VERIFY=1 through_cubby nvcc -aggressive-inline -c a.cu -o a.o
  [ "$(last .cause)" != disproved ]
  hits nvcc -aggressive-inline -c a.cu -o a.o
}

@test "nvcc's own warnings and dependency files are as they are bare" {
  needs nvcc
  whole "several values" nvcc -t 2 -t 3 -c a.cpp
  like_bare miss a.o nvcc -MD -ddp /cygwin/ -c a.cpp -o a.o
  like_bare miss a.o nvcc -MD -run-args -MP -c a.cpp -o a.o
  like_bare bypass a.o nvcc -arch-ls -c a.cpp
}

@test "nvcc's files and variables are split into words as nvcc splits them" {
  needs nvcc
  touch 'back\slash.h'
  echo '#include "back\slash.h"' >a.cpp
  echo "-MT 'single' \"-MP\"" >a.rsp
  like_bare miss a.o nvcc -MD -optf a.rsp -c a.cpp
  expect_has "'single' :" a.d
  NVCC_APPEND_FLAGS='-MT "a b\c"' like_bare hit a.o nvcc -MD -c a.cpp
  echo '-MT a\"b' >a.rsp
  whole "has a quote" nvcc -MD -optf a.rsp -c a.cpp
}

@test "clang writes its stack usage after a compile that did not ask for it" {
  like_bare miss a.o clang -c a.c
  like_bare miss a.o clang -fstack-usage -c a.c
  rm a.su
  hits clang -fstack-usage -c a.c -o a.o
  [ -s a.su ]
}

@test "a line of gcc's plan that is not understood makes the call one step" {
  echo '%include_noerr <absent.specs>' >a.specs
  whole "could not find specs file" gcc -specs=a.specs -c a.c
}

@test "gcc's plan is understood under make and with specs" {
  printf '%%rename cc1 old\n\n*cc1:\n%%(old) -DX\n' >a.specs
  MAKEFLAGS='-j2 --jobserver-auth=98,99' \
    cached_in_steps gcc -specs=a.specs -pipe -Wa,--noexecstack -c a.c -o a.o
}

@test "the optional specs of conda-forge's gcc may be absent, and count once they appear" {
  echo '%include_noerr <conda.specs>' >a.specs
  cached_in_steps gcc -B. -specs=a.specs -c a.c -o a.o
  printf '*cc1:\n+ -fno-ident\n' >conda.specs
  like_bare miss a.o gcc -B. -specs=a.specs -c a.c -o a.o
}

@test "gcc's plan is understood in another language" {
  # A message catalogue with one entry, found through a language that is a relative path.
  mkdir -p german/LC_MESSAGES
  for domain in gcc "gcc-$(gcc -dumpversion)"; do
    perl -e 'print pack("V11", 0x950412de, 0, 1, 28, 36, 0, 0, 11, 44, 9, 56),
      "Target: %s\n\0Ziel: %s\n\0"' >"german/LC_MESSAGES/$domain.mo"
  done
  export LC_ALL=C.UTF-8 LANGUAGE=../../..$PWD/german
  [[ $(gcc -v 2>&1) == *Ziel:* ]] || skip "this gcc does not translate in the C.UTF-8 locale"
  cached_in_steps gcc -c a.c -o a.o
  expect_match "$(cubby fingerprint gcc)" "$(gcc -dumpmachine)"
}
