#!/usr/bin/env bats
# Checkouts at other paths share results, and never see each other's paths.
load helpers
load gpu_helpers

# A git project with a generated header and a warning in each language.
write_project() {
  mkdir -p "$1"/{src,include}
  cat >"$1/CMakeLists.txt" <<'EOF'
cmake_minimum_required(VERSION 3.18)
project(shared C)
configure_file(include/value.h generated.h)
file(GLOB sources src/*.c)
add_executable(program ${sources})
target_include_directories(program PRIVATE include ${PROJECT_BINARY_DIR})
target_compile_options(program PRIVATE -Wall)
EOF
  printf '#pragma once\nstatic inline int value(void) { int idle; return 4; }\n' >"$1/include/value.h"
  printf '#include "generated.h"\nint other(void);\nint main(void) { return value() - other(); }\n' >"$1/src/main.c"
  printf '#include "value.h"\nint other(void) { return value(); } /* the marked line */\n' >"$1/src/other.c"
  git -C "$1" init -q
  git -C "$1" add .
  git -C "$1" -c user.name=test -c user.email=test@example.com commit -qm start
}

# build SOURCE BUILD [OPTION...]
build() {
  cmake -S "$1" -B "$2" -DCMAKE_C_COMPILER_LAUNCHER=cubby "${@:3}" >/dev/null
  : >"$CUBBY_LOG"
  cmake --build "$2" >"$2/messages" 2>&1
  "$2/program"
}

@test "a worktree hits with its build folder inside or outside, and has only its own paths" {
  write_project first_checkout
  build first_checkout first_checkout/build
  expect_all miss 2
  git -C first_checkout worktree add -q "$PWD/deeper/second"
  for folder in deeper/second/out elsewhere; do
    build deeper/second "$folder"
    expect_equal "$(jq -r .found_by "$CUBBY_LOG" | sort -u)" manifest
    expect_all hit 2
    run -1 grep -r first_checkout "$folder"
    expect_has "$PWD/deeper/second/include/value.h:2" "$folder/messages"
    expect_has "$PWD/$folder/generated.h" "$folder/CMakeFiles/program.dir/src/main.c.o.d"
  done
}

@test "a checkout with a space in its path hits too" {
  write_project first_checkout
  write_project "with space"
  build first_checkout first_checkout/build
  build "with space" "with space/build"
  expect_all hit 2
  run -1 grep -r first_checkout "with space"
  expect_has 'with\ space/include/value.h' "with space/build/CMakeFiles/program.dir/src/other.c.o.d"
}

@test "wherever a path reaches the object, another checkout misses" {
  local unit count=0
  mkdir one two
  set -- 'const char *f() { return __FILE__; }' \
    'int f() { return sizeof __FILE__ + __builtin_strlen(__builtin_FILE()); }' \
    'template <class T> const char *g(T) { return __PRETTY_FUNCTION__; } const char *f() { return g([] {}); }' \
    'template <class T> constexpr int h(T) { int sum = 0; for (char c : __PRETTY_FUNCTION__) sum += c; return sum; } auto l = [] {}; int v = h(l);'
  for text; do
    unit=a$((++count))
    echo "$text" | tee "one/$unit.cpp" >"two/$unit.cpp"
    (cd one && cubby clang++ -std=c++17 -O2 -c "$PWD/$unit.cpp")
    (cd two && like_bare miss "$unit.o" clang++ -std=c++17 -O2 -c "$PWD/$unit.cpp" && expect miss path_in_object)
  done
  echo 'int f(int *p) { return *p + 1; }' | tee one/a.c >two/a.c
  for option in "-g -gz" -fsanitize=undefined "-flto -frandom-seed=1" "--coverage -frandom-seed=1"; do
    read -ra words <<<"$option"
    (cd one && cubby gcc "${words[@]}" -c "$PWD/a.c")
    (cd two && like_bare miss a.o gcc "${words[@]}" -c "$PWD/a.c")
  done
}

@test "the user's own prefix map is enough to share -g objects" {
  mkdir one two
  echo 'const char *f(void) { return __FILE__; }' | tee one/a.c >two/a.c
  for cc in gcc clang; do
    (cd one && cubby "$cc" -g "-ffile-prefix-map=$PWD=." -c "$PWD/a.c")
    (cd two && like_bare hit a.o "$cc" -g "-ffile-prefix-map=$PWD=." -c "$PWD/a.c")
  done
}

@test "paths = relative shares -g and __FILE__, and gdb finds the source" {
  export CUBBY_PATHS=relative
  for cc in gcc clang; do
    for checkout in "first_$cc" "second_$cc"; do
      write_project "$checkout"
      echo 'const char *file = __FILE__;' >>"$checkout/src/other.c"
    done
    build "first_$cc" "first_$cc/build" -DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_COMPILER=$cc"
    build "second_$cc" "outside_$cc" -DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_COMPILER=$cc"
    expect_all hit 2
    run -1 grep -r "first_$cc" "outside_$cc"
    rm -rf "first_$cc"
    expect_match "$(cd "second_$cc" && gdb -batch -ex 'list other' "../outside_$cc/program")" "the marked line"
  done
}

gpu_checkouts() {
  for checkout in first_checkout second; do
    git init -q "$checkout"
    mkdir "$checkout/build"
    write_kernel "$checkout/a.cu"
    write_kernel "$checkout/b.hip"
    echo "$1" | tee -a "$checkout/a.cu" >>"$checkout/b.hip"
  done
}

@test "CUDA and HIP share between checkouts, with each one's own warnings and dependencies" {
  needs nvcc hipcc
  gpu_checkouts '__global__ void warn() { int idle; }'
  for checkout in "$PWD"/{first_checkout,second}; do
    cd "$checkout/build"
    : >"$CUBBY_LOG"
    nvcc_for 80 -dc -MD "$checkout/a.cu" -o a.o 2>messages
    hipcc_for 906 -Wall -MD -c "$checkout/b.hip" -o b.o 2>>messages
  done
  expect_all hit 2
  # Through the steps, whose intermediate files name the sources too.
  nvcc_for 80 -dc -Xcompiler=-ffunction-sections "$checkout/a.cu" -o c.o 2>>messages
  expect_equal "$(ran)" gcc
  run -1 grep -r first_checkout .
  expect_equal "$(grep -c "^$checkout/a.cu(" messages)" 2
  expect_has "$checkout/b.hip:" messages
}

@test "paths = relative shares CUDA with -lineinfo and HIP with -g" {
  needs nvcc hipcc
  export CUBBY_PATHS=relative
  gpu_checkouts '__device__ const char *file() { return __FILE__; }'
  mkdir outside
  for pair in "$PWD/first_checkout:first_checkout/build" "$PWD/second:outside"; do
    : >"$CUBBY_LOG"
    (cd "${pair#*:}" && nvcc_for 80 -g -lineinfo -Xfatbin=-compress=false -c "${pair%:*}/a.cu" &&
      hipcc_for 906 -g -c "${pair%:*}/b.hip")
  done
  expect_all hit 2
  run -1 grep -r first_checkout outside
}

@test "pip's random build folders hit" {
  needs nvcc
  export TMPDIR=$PWD
  for outcome in miss hit; do
    package=$(mktemp -d "$PWD/pip-install-XXXXXX")/package_$RANDOM
    headers=$(mktemp -d "$PWD/pip-build-env-XXXXXX")/include
    objects=$(mktemp -d "$PWD/tmpXXXXXX.build-temp")
    mkdir -p "$package/csrc" "$headers"
    touch "$package/setup.py" "$objects/build.ninja" "$headers/framework.h"
    write_kernel "$package/csrc/a.cu"
    (cd "$objects" && nvcc_for 80 --generate-dependencies-with-compile --dependency-output "$objects/a.o.d" \
      "-I$headers" -include framework.h -c "$package/csrc/a.cu" -o "$objects/a.o")
    expect "$outcome"
    expect_has "$headers/framework.h" "$objects/a.o.d"
    expect_has "$objects/a.o :" "$objects/a.o.d"
  done
}

@test "a header beside the root is each checkout's own" {
  for checkout in 1 2; do
    mkdir -p "$checkout"/{project/.git,deps}
    printf '#include <v.h>\nint v = V;\n' >"$checkout/project/a.c"
    echo "#define V $checkout" >"$checkout/deps/v.h"
    (cd "$checkout/project" && like_bare miss a.o gcc -isystem "$PWD/../deps" -MD -c "$PWD/a.c" -o a.o)
  done
}

@test "a prefix map from above the root leaves each checkout its own name" {
  top=$PWD
  for checkout in one two; do
    mkdir -p "$checkout/.git"
    echo 'const char *file = __FILE__;' >"$checkout/a.c"
    (cd "$checkout" && like_bare miss a.o gcc "-ffile-prefix-map=$top=." -c "$PWD/a.c")
  done
  for folder in one/{debug,release}; do
    mkdir "$folder"
    echo 'int generated;' >"$folder/g.c"
    (cd "$folder" && like_bare miss g.o gcc -g "-ffile-prefix-map=$top/one=." -c "$PWD/g.c")
  done
}

@test "a library's __builtin_FILE() binds CUDA to its paths, and paths = relative frees it" {
  needs nvcc
  echo 'inline __host__ __device__ const char *caller(const char *file = __builtin_FILE()) { return file; }' \
    >"$HOME/library.h"
  for checkout in one two; do
    mkdir -p "$checkout"/{.git,src,build}
    printf '%s\n' 'int strong() { int idle; return 1; }' 'const char *host() { return caller(); }' \
      'template <int N> __device__ int n() { return N; } constexpr __host__ __device__ int size(const char *s = __builtin_FILE()) { return *s ? 1 + size(s + 1) : 0; }' \
      '__global__ void k(const char **p) { *p = caller() + n<size()>(); }' >"$checkout/src/a.cu"
  done
  compile() {
    (cd "$1/build" && nvcc_for 80 -include "$HOME/library.h" -lineinfo -Xfatbin=-compress=false \
      -c "${PWD%/*}/src/a.cu" 2>messages)
    expect "$2"
    expect_has "$PWD/$1/src/a.cu(1)" "$1/build/messages"
  }
  compile one miss
  compile two miss
  expect_has "$PWD/two/src/a.cu" two/build/a.o
  export CUBBY_PATHS=relative
  compile one miss
  compile two hit
  expect_lacks "$PWD" two/build/a.o
  expect_equal "$(strings two/build/a.o | grep 'src/a\.cu' | sort -u)" ./src/a.cu
}
