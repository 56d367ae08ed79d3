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
  "$SOURCE/ops/build" "$PWD/build" "$@"
  cmake --install build --prefix "$BATS_TEST_TMPDIR/prefix"
  echo 'int built;' >a.c
  expect_remote_build
}

@test "a clone from a git URL builds with clang" {
  git clone -q "file://$SOURCE" clone
  SOURCE=$PWD/clone check_build -DCMAKE_C_COMPILER=clang
  expect_match "$(readelf -p .comment "$(command -v cubbyd)")" clang
  (cd build && ctest --output-on-failure --no-tests=error -R 'unit/(common|client)')
}

# offer_old NAME VERSION puts a pkg-config file in front of the system's.
offer_old() {
  printf 'Name: %s\nDescription: old\nVersion: %s\n' "$1" "$2" >"$1.pc"
  export PKG_CONFIG_PATH=$PWD
}

@test "one message names every library that is too old, and the cure" {
  offer_old grpc 6.0.0
  offer_old libzstd 1.3.8
  run -1 cmake -S "$SOURCE" -B build
  expect_match "$output" "grpc >= 10 (found 6.0.0; Debian's is libgrpc-dev)"
  expect_match "$output" "libzstd >= 1.4.8 (found 1.3.8; Debian's is libzstd-dev)"
  expect_match "$output" "ops/build installs them"

  XDG_CACHE_HOME=$PWD PATH=/usr/bin:/bin run -1 "$SOURCE/ops/build" "$PWD/build"
  expect_match "$output" "put micromamba on PATH"
}

@test "where the system's gRPC is too old, ops/build takes a current one, which passes the tests" {
  offer_old grpc 6.0.0
  XDG_CACHE_HOME=${TEST_TOOLS%/*} check_build
  expect_match "$(ldd "$(command -v cubbyd)")" cubby-build-tools/grpc/lib/libgrpc.so
  (cd build && ctest --output-on-failure --no-tests=error -R 'unit/server/(access|cache|worker)_')
}

@test "it builds and runs with a compiler and libraries that are made for glibc 2.28" {
  old=$TEST_TOOLS/libraries-2.28
  (. "$SOURCE/ops/packages.bash" && need_conda_prefix "$old" "${OLD_GLIBC_PACKAGES[@]}" cmocka elfutils \
    expat jansson libcurl libgrpc libmicrohttpd lmdb lz4-c openssl protobuf-c xxhash zlib zstd)
  # conda-forge has no inih or cjose, and no pkg-config file for LMDB. Debian's need no later glibc.
  mkdir more
  cp /usr/include/ini.h "$(pkg-config --variable=libdir inih)/libinih.a" more
  cp -r /usr/include/cjose "$(pkg-config --variable=libdir cjose)/libcjose.a" more
  form='Name: %s\nDescription:\nVersion: 1\nCflags: -I%s\nLibs: -L%s -l%s\n'
  # shellcheck disable=SC2059 # One form for both.
  printf "$form" inih "$PWD/more" "$PWD/more" inih >more/inih.pc &&
    printf "$form" cjose "$PWD/more" "$PWD/more" 'cjose -ljansson -lcrypto' >more/cjose.pc &&
    printf "$form" lmdb "$old/include" "$old/lib" lmdb >more/lmdb.pc
  PATH=$PATH:$old/bin PKG_CONFIG_LIBDIR=$old/lib/pkgconfig:$PWD/more check_build \
    -DCMAKE_C_COMPILER="$(uname -m)-conda-linux-gnu-gcc" -DPROTOC="$old/bin/protoc" \
    -DPROTOC_GEN_C="$old/bin/protoc-gen-c"
  expect_equal "$(objdump -T build/bin/cubbyd | grep -oE 'GLIBC_2\.(29|[3-9][0-9])')" ""
  (cd build && ctest --output-on-failure --no-tests=error -R 'unit/(common|server/worker)')
}

@test "on Debian 11, ops/build needs only the system's packages, and the result works" {
  # shellcheck disable=SC2034 # For the teardown, which has no cubby to stop.
  STORES=()
  [ "$(id -u)" = 0 ] || skip "debootstrap needs root"
  root=$TEST_TOOLS/debian-11
  [ -e "$root/.complete" ] || { debootstrap --variant=minbase bullseye "$root" && touch "$root/.complete"; }
  inside() {
    bwrap --bind "$root" / --dev /dev --bind /proc /proc --ro-bind "$SOURCE" /source --chdir /source \
      --cap-add ALL --setenv PATH /usr/sbin:/usr/bin:/sbin:/bin --setenv TEST_LEFT_OUT /dev/null "$@"
  }
  inside ops/build /build
  inside sh -c 'cd /build && ctest --output-on-failure --no-tests=error -L unit'
  # Its own bats is too old. Its glibc resolves paths with other system calls than later ones do.
  tar -C / -c usr/bin/bats usr/lib{,exec}/bats-core | tar -C "$root" -x
  inside bash -c '. ops/packages.bash && need_packages curl git openssl procps strace'
  inside env BIN_DIR=/build/bin bats tests/e2e/{field_cc,passes,server}.bats \
    -f 'header|hook finds|another output name|cubbyctl run|ordinary user|seeded|tokens'
}
