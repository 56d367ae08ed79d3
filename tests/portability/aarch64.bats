#!/usr/bin/env bats
# The archive for aarch64, under an emulated kernel: qemu-user has neither seccomp nor ptrace, so
# only a kernel can test the observer.
load ../e2e/helpers

setup_file() {
  local top=$BATS_TEST_DIRNAME/../..
  export ARM=$TEST_TOOLS/arm64 GUEST=$BATS_FILE_TMPDIR/guest
  (. "$top/ops/packages.bash" &&
    unpack_packages arm64 "$ARM" busybox-static gcc libc6-dev linux-image-cloud-arm64 strace)
  mkdir -p "$GUEST/opt"
  tar -xzf "$("$top/ops/release" --arch aarch64)" -C "$GUEST/opt" --strip-components=1
}

setup() { cd "$BATS_TEST_TMPDIR" || return; }
teardown() { :; }

@test "the three programs and their man pages build for aarch64" {
  for program in cubby cubbyctl cubbyd; do
    expect_match "$(readelf -h "$GUEST/opt/bin/$program")" AArch64
    expect_has "$program" "$GUEST/opt/share/man/"man?/"$program".?
  done
}

@test "on an aarch64 kernel, both observers, the preloaded library and a worker do their work" {
  cp "$BATS_TEST_DIRNAME/guest.sh" "$GUEST/init"
  {
    (cd "$ARM" && find . \( -path ./boot -o -path ./usr/share -o -name 'lto*' -o -name '*.a' \) \
      -prune -o -print | cpio --quiet -o -H newc)
    (cd "$GUEST" && find . | cpio --quiet -o -H newc)
  } >initrd
  timeout 900 qemu-system-aarch64 -M virt -cpu cortex-a57 -m 3G -nic none -nographic -no-reboot \
    -kernel "$ARM"/boot/vmlinuz-* -initrd initrd -append 'quiet panic=-1' </dev/null | tr -d '\r' | tee console
  said() { sed -n "s/^$1: //p" console | paste -sd,; }
  for method in seccomp ptrace; do
    expect_equal "$(said "$method")" \
      "$method,miss one,hit one,miss two,hit two,miss three,hit three"
  done
  # A pass that the library does not serve would run a second time, without it.
  expect_equal "$(said library)" "2 runs of cc1, 2 with the library"
  expect_equal "$(said worker)" "miss remote,hit hit"
}
