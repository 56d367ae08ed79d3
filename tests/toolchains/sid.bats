#!/usr/bin/env bats
# Debian sid has another glibc, libstdc++ and hipcc. The static wrapper runs there as it is, and
# reaches a daemon that was started outside.
load ../e2e/helpers

setup() {
  cubby_setup
  mkdir bin
  cp "$BIN_DIR/cubby" bin
  cubby stats >/dev/null
  printf '#include <hip/hip_runtime.h>\n__global__ void k(int *p) { *p = 1; }\n' >a.hip
  printf '#include <string>\nstd::string name() { return "cxx"; }\n' >c.cpp
  # A worker cannot mount /proc under one that is partly covered, as that of --proc is.
  SID=(bwrap --ro-bind "$SID_ROOT" / --bind /proc /proc --dev /dev --tmpfs /tmp --tmpfs /mnt
    --ro-bind "$TEST_CUDA12" /mnt/cuda --bind "$BATS_TEST_TMPDIR" "$BATS_TEST_TMPDIR"
    --setenv PATH "$PWD/bin:/usr/bin" --chdir "$PWD")
}

in_sid() { "${SID[@]}" "$@"; }

@test "a current hipcc is cached per architecture, with the old and the new offload driver" {
  for driver in --no-offload-new-driver --offload-new-driver; do
    in_sid cubby hipcc "$driver" --offload-arch=gfx906 -c a.hip
    expect miss
    in_sid cubby hipcc "$driver" --offload-arch=gfx906 --offload-arch=gfx908 -c a.hip
    expect_match "$(ran)" clang:gfx908
    [[ $(ran) != *gfx906* ]]
    in_sid cubby hipcc "$driver" --offload-arch=gfx906 -c a.hip
    expect hit
    expect_lacks gfx908 a.o
  done
}

build_in_sid() {
  in_sid cubby g++ -g -c c.cpp -o "$1.cxx.o"
  in_sid cubby hipcc --no-offload-new-driver --offload-arch=gfx906 -c a.hip
  mv a.o "$1.hip.o"
}

@test "a worker here compiles for a client on sid, and the two share no entry" {
  build_in_sid local
  start_server
  new_client
  cubby stats >/dev/null
  : >"$CUBBY_LOG"
  CUBBY_EXEC=remote build_in_sid remote
  expect_equal "$(jq -r '.steps[].outcome' "$CUBBY_LOG" | sort -u)" remote
  cmp local.cxx.o remote.cxx.o
  cmp local.hip.o remote.hip.o
  new_client
  cubby g++ -g -c c.cpp -o remote.cxx.o
  expect miss toolchain_changed
}

@test "a worker on sid compiles for a client here" {
  mkdir lib
  cp "$BIN_DIR/cubbyd" bin
  ldd bin/cubbyd | awk '/=>/ && !/libc\.so|libm\.so|libstdc|libgcc_s/ { print $3 }' | sort -u | xargs cp -Lt lib
  "${SID[@]}" --die-with-parent --setenv LD_LIBRARY_PATH "$PWD/lib" \
    cubbyd --dir "$PWD/server" --listen 127.0.0.1:0 --workers 2 2>server.log 3>&- &
  # shellcheck disable=SC2034 # The teardown stops it.
  SERVER_PID=$!
  for _ in {1..300}; do grep -q listening server.log || sleep 0.1; done
  CUBBY_REMOTE=$(jq -Rr 'fromjson? | select(.event == "listening") | .address' server.log)
  export CUBBY_REMOTE CUBBY_EXEC=remote
  like_bare miss c.o g++ -g -c c.cpp
  like_bare miss a.o hipcc --offload-arch=gfx906 -c a.hip
  expect_equal "$(jq -r '.steps[].outcome' "$CUBBY_LOG" | sort -u)" remote
}

@test "the doctor recognises CUDA 12 against sid's libstdc++ and against its glibc" {
  run -1 in_sid cubby doctor --json /mnt/cuda/bin/nvcc -allow-unsupported-compiler -arch=sm_80
  expect_match "$output" libstdcxx_too_new
  # This machine's g++, with sid's C headers in place of its own.
  version=$(gcc -dumpversion) triple=$(gcc -dumpmachine)
  folders=("/usr/include/"{,"$triple/"}"c++/$version" "$(gcc -print-file-name=include)" "$SID_ROOT/usr/include"{"/$triple",})
  run -1 cubby doctor --json "$TEST_CUDA12/bin/nvcc" -arch=sm_80 -Xcompiler=-nostdinc "${folders[@]/#/-isystem=}"
  expect_match "$output" cuda_glibc
}
