#!/usr/bin/env bats
# Other compilers and libraries. Warnings are errors, and each build must work.
load ../e2e/helpers

setup() {
  SOURCE=$(realpath "$BATS_TEST_DIRNAME/../..")
  BIN_DIR=$BATS_TEST_TMPDIR/prefix/bin cubby_setup
  PATH=$BATS_TEST_TMPDIR/prefix/bin:$PATH
}

# check_build CMAKE_OPTION... builds and installs, and then compiles on a worker and hits.
check_build() {
  cmake -S "$SOURCE" -B build -G Ninja "$@"
  cmake --build build
  cmake --install build --prefix "$BATS_TEST_TMPDIR/prefix"
  echo 'int built;' >a.c
  start_server
  CUBBY_EXEC=remote like_bare miss a.o gcc -c a.c
  expect_equal "$(last '.steps[0].outcome')" remote
  new_client
  like_bare hit a.o gcc -c a.c
}

@test "a clone from a git URL builds with clang" {
  git clone -q "file://$SOURCE" clone
  SOURCE=$PWD/clone check_build -DCMAKE_C_COMPILER=clang
  expect_match "$(readelf -p .comment "$(command -v cubbyd)")" clang
  (cd build && ctest --output-on-failure --no-tests=error -R 'unit/(common|client)')
}

@test "the server builds against a current gRPC, and passes its tests" {
  grpc=${TEST_GRPC:-$TEST_TOOLS/grpc}
  [ -n "${TEST_GRPC-}" ] || (. "$SOURCE/ops/packages.bash" && need_conda_prefix "$grpc" libgrpc)
  PKG_CONFIG_PATH=$grpc/lib/pkgconfig check_build
  expect_match "$(ldd "$(command -v cubbyd)")" "$grpc/lib/libgrpc.so"
  (cd build && ctest --output-on-failure --no-tests=error -R 'unit/server/(access|cache|worker)_')
}
