#!/usr/bin/env bats
# `cubby doctor`, and the line that points to it. Failures that need another distribution's headers
# are staged here with the few lines that cause them; tests/toolchains/ has the real thing.
load helpers

# diagnose FAILURE COMMAND... expects that failure alone, with a cure.
diagnose() {
  run -1 cubby doctor --json "${@:2}"
  expect_equal "$(jq -r '.checks[] | select(.failure != "" and .cure != "").failure' <<<"$output")" "$1"
}

status_of() { jq -r --arg name "$1" '.checks[] | select(.check == $name).status' <<<"$output"; }

@test "a sound set-up and toolchain pass, and the probe leaves nothing behind" {
  echo 'int v;' >a.cpp
  run -0 cubby doctor --json g++ -std=c++20 -MD -c a.cpp -o a.o
  expect_equal "$(jq -r '[.checks[] | select(.status == "ok").check] | join(" ")' <<<"$output")" \
    "settings store daemon server observation toolchain caching probe runtime"
  expect_equal "$(ls)" a.cpp
  needs nvcc
  run -0 cubby doctor nvcc
  expect_equal "$(ls)" a.cpp
}

@test "a bad setting, an unusable store and a stopped server are problems" {
  start_server
  run -0 cubby doctor
  expect_match "$output" "has workers"
  stop_server
  CUBBY_EXEC=somewhere run -1 cubby doctor --json
  expect_equal "$(status_of settings) $(status_of server) $(status_of store)" "problem problem ok"
  touch file
  CUBBY_DIR=$PWD/file/store run -1 cubby doctor --json
  expect_equal "$(status_of store) $(status_of daemon)" "problem problem"
}

@test "settings that are valid and hardly meant get warnings" {
  CUBBY_DISABLE=1 CUBBY_MAX_SIZE=50 CUBBY_ROOT=/absent CUBBY_LOG=/absent/log run -0 cubby doctor
  for text in "'disable' is on" "'max_size' is 50 bytes" "'root' is /absent" "the log /absent/log"; do
    expect_match "$output" "$text"
  done
  CUBBY_OBSERVE=none run -1 cubby doctor
  expect_match "$output" "'observe' is none"
}

@test "a mistake in reaching the server gets its own cure, from the doctor and from cubbyctl" {
  cure() { cubby doctor --json | jq -r '.checks[] | select(.check == "server").cure'; }
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server \
    -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem
  token=$(cubbyctl token add viewer --role reader --file tokens)
  start_server --workers 0 --tls-cert cert.pem --tls-key key.pem --tokens tokens
  expect_match "$(cure)" "use grpcs://"
  export CUBBY_REMOTE=${CUBBY_REMOTE/grpc/grpcs} CUBBY_TOKEN=$token
  expect_match "$(cure)" "set CUBBY_TLS_CA"
  run -1 cubbyctl status
  expect_match "${lines[-1]}" "cubbyctl: set CUBBY_TLS_CA"
  export CUBBY_TLS_CA=$PWD/cert.pem
  expect_match "$(CUBBY_NAMESPACE=absent cure)" CUBBY_NAMESPACE
  expect_match "$(CUBBY_EXEC=auto cure)" "a contributor's token"
}

@test "CUDA 12 against a glibc that declares cospi" {
  needs cuda-12
  mkdir glibc
  printf '#include_next <math.h>\nextern "C" double cospi(double) noexcept(true);\n' >glibc/math.h
  diagnose cuda_glibc "${TEST_CUDA12:?}/bin/nvcc" -arch=sm_80 -isystem glibc
}

@test "nvcc against a libstdc++ that uses __is_pointer" {
  needs cuda-12
  mkdir libstdc++
  printf '#pragma once\n#include_next <type_traits>\ntemplate <class T> struct P : std::bool_constant<__is_pointer(T)> {};\n' \
    >libstdc++/type_traits
  diagnose libstdcxx_too_new "${TEST_CUDA12:?}/bin/nvcc" -arch=sm_80 -isystem libstdc++
}

@test "clang with a GCC that has no <version>" {
  mkdir -p old/lib/gcc/"$(gcc -dumpmachine)"/7 old/include/c++/7
  touch old/lib/gcc/"$(gcc -dumpmachine)"/7/crtbegin.o
  diagnose old_system_gcc clang++ -std=c++20 "--gcc-toolchain=$PWD/old"
}

@test "a program that would load an older libstdc++ than it was built with" {
  mkdir lib
  echo 'GLIBCXX_3.4.19 { global: *; };' >versions
  echo 'int old;' | gcc -x c -shared - -Wl,--version-script=versions -o lib/libstdc++.so.6
  cubby stats # Starts the daemon, which needs the real library.
  LD_LIBRARY_PATH=$PWD/lib diagnose glibcxx_at_load g++ -std=c++11
}

@test "a run path to the newer libstdc++ makes that a warning" {
  mkdir lib
  echo 'GLIBCXX_3.4.19 { global: *; };' >versions
  echo 'int old;' | gcc -x c -shared - -Wl,--version-script=versions -o lib/libstdc++.so.6
  own=$(dirname "$(realpath "$(g++ -print-file-name=libstdc++.so)")")
  set -- g++ -std=c++11 "-Wl,--disable-new-dtags,-rpath,$own"
  cubby stats # Starts the daemon, which needs the real library.
  LD_LIBRARY_PATH=$PWD/lib run -0 cubby doctor --json "$@"
  expect_equal "$(status_of runtime)" warning
  expect_match "$output" "programs load $own/libstdc++.so.6 and work"
}

@test "nvcc's flags sent to clang" {
  needs hipcc
  diagnose nvcc_flags_to_clang hipcc --offload-arch=gfx906 --use_fast_math
}

@test "a CUDA job without the toolkit" {
  run -1 env "PATH=$BIN_DIR" cubby doctor --json nvcc
  expect_equal "$(jq -r '.checks[-1].failure' <<<"$output")" cuda_missing
  diagnose cuda_missing g++ -include absent/cuda_runtime.h
}

@test "on a terminal, one line after a known failure points to the doctor" {
  echo 'int v;' >a.c
  echo '#include <cuda_runtime.h>' >b.c
  echo 'int broken(' >c.c
  for command in "clang --use_fast_math -c a.c" "gcc -nostdinc -I. -c b.c"; do
    run -1 script -qec "$command" /dev/null
    bare=$output
    run -1 script -qec "cubby $command" /dev/null
    expect_equal "${output%$'\n'*}" "$bare"
    expect_match "${lines[-1]}" "cubby doctor"
  done
  run -1 script -qec "cubby gcc -c c.c" /dev/null
  [[ $output != *doctor* ]]
  like_bare bypass a.o clang --use_fast_math -c a.c
}
