#!/usr/bin/env bats
# A cross build for aarch64, which then runs under an emulated kernel: qemu-user has neither seccomp
# nor ptrace, so only a kernel can test the observer.
load ../e2e/helpers

# unpack FOLDER PACKAGE... unpacks arm64 packages and their dependencies, and installs nothing.
unpack() {
  local folder=$1 state=$TEST_TOOLS/arm64-apt deb
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state"
    -o Dir::State::status=/dev/null -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
  [ "$(cat "$folder.packages" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$folder" "$state"
  mkdir -p "$state"/{lists,archives}/partial "$folder"/usr/{bin,lib,sbin}
  ln -s usr/{bin,lib,sbin} "$folder"
  "${apt[@]}" update || true # One unreachable source fails it.
  "${apt[@]}" install -y --download-only --no-install-recommends "${@:2}"
  for deb in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$folder" \
      --exclude=./usr/share --exclude=./lib/modules --exclude=./usr/lib/modules --exclude='*/lto*'
  done
  find "$folder" -type l -lname '/*' -printf '%l\t%p\n' | while IFS=$'\t' read -r target link; do
    ln -sfnr "$folder$target" "$link"
  done
  rm -rf "$state"
  echo "$*" >"$folder.packages"
}

setup_file() {
  export ARM=$TEST_TOOLS/arm64 GUEST=$BATS_FILE_TMPDIR/guest
  unpack "$ARM" busybox-static gcc libc6-dev linux-image-cloud-arm64 libgrpc-dev libabsl-dev \
    libc-ares-dev libre2-dev zlib1g-dev libprotobuf-c-dev libinih-dev libjansson-dev liblmdb-dev \
    libmicrohttpd-dev libssl-dev libxxhash-dev libzstd-dev libelf-dev liblz4-dev
  local libraries=$ARM/usr/lib/aarch64-linux-gnu
  PKG_CONFIG_SYSROOT_DIR=$ARM PKG_CONFIG_LIBDIR=$libraries/pkgconfig LDFLAGS=-L$libraries \
    cmake -S "$BATS_TEST_DIRNAME/../.." -B "$BATS_FILE_TMPDIR/build" -G Ninja -DCUBBY_TESTS=OFF \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$ARM" \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;$ARM"
  cmake --build "$BATS_FILE_TMPDIR/build"
  DESTDIR=$GUEST cmake --install "$BATS_FILE_TMPDIR/build" --prefix /usr --strip
}

setup() { cd "$BATS_TEST_TMPDIR" || return; }
teardown() { :; }

@test "the three programs and their man pages build for aarch64" {
  for program in cubby cubbyctl cubbyd; do
    expect_match "$(readelf -h "$GUEST/usr/bin/$program")" AArch64
    expect_has "$program" "$GUEST/usr/share/man/"man?/"$program".?
  done
}

@test "on an aarch64 kernel, seccomp and ptrace each see an edited and a shadowing header" {
  cp "$BATS_TEST_DIRNAME/guest.sh" "$GUEST/init"
  {
    (cd "$ARM" && find . -path ./boot -prune -o ! -name '*.a' -print | cpio --quiet -o -H newc)
    (cd "$GUEST" && find . | cpio --quiet -o -H newc)
  } >initrd
  timeout 900 qemu-system-aarch64 -M virt -cpu cortex-a57 -m 3G -nic none -nographic -no-reboot \
    -kernel "$ARM"/boot/vmlinuz-* -initrd initrd -append 'quiet panic=-1' </dev/null | tr -d '\r' | tee console
  for method in seccomp ptrace; do
    expect_equal "$(sed -n "s/^$method: //p" console | paste -sd,)" \
      "$method,miss one,hit one,miss two,hit two,miss three,hit three"
  done
}
