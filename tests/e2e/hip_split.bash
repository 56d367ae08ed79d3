# shellcheck shell=bash
# shellcheck disable=SC2034 # The tests read the variables.
# Shared by the tests of the setting split_hip.

# split ARGS... compiles under split_hip, and lists in `parts` how clang ran for the device.
split() {
  needs strace "${SPLIT_NEEDS:-hipcc-15}"
  cubby stats >/dev/null # strace would wait for a daemon that starts under it.
  CUBBY_SPLIT_HIP=yes ASAN_OPTIONS=detect_leaks=0 strace -f -qq -s 999 --seccomp-bpf -e trace=execve \
    -o "$HOME/calls" cubby hipcc "$@" -c a.hip
  parts=$(awk '!/"-fcuda-is-device"/ || /"-E"/ { next }
    { print /"-disable-llvm-passes"/ ? "front" : /"-x", "ir"/ ? "back" : "whole" }' "$HOME/calls" | sort | xargs)
}

# Without HIP's headers, a compile takes a tenth of the time.
write_light_unit() {
  LIGHT=(--offload-arch=gfx906 -nogpuinc)
  printf '%s\n' '__attribute__((device, used)) void work(float *p) {' "$@" '}' >a.hip
}
