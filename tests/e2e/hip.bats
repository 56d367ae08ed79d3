#!/usr/bin/env bats
# hipcc and clang's GPU modes, step by step and architecture by architecture.
load helpers
load gpu_helpers
load incident
all_need hipcc

@test "adding an architecture runs its compilers alone, and dropping one runs none" {
  write_kernel a.hip
  hipcc_for "906 90a:xnack+" -c a.hip
  expect miss
  hipcc_for "906 908 90a:xnack+" -c a.hip
  expect partial architectures_changed
  expect_equal "$(ran)" "clang clang-offload-bundler clang:gfx908 lld:gfx908"
  hipcc_for 908 -c a.hip
  expect_equal "$(ran)" "clang clang-offload-bundler"
  mv a.o assembled.o
  like_bare hit a.o hipcc --offload-arch=gfx908 -c a.hip
  cmp a.o assembled.o
}

@test "a macro that only a device pragma uses, through pasting, reaches each architecture" {
  printf '%s\n' '#define JOIN(a, b) a##b' '#include <hip/hip_runtime.h>' '__global__ void f(volatile int *p, int n) {' \
    '#pragma unroll JOIN(TUNE_, UNROLL)' 'for (int i = 0; i < n; i++) *p += i; }' >a.hip
  for count in 2 8; do
    hipcc_for "906 908" "-DTUNE_UNROLL=$count" -c a.hip
    like_bare partial a.o hipcc --offload-arch=gfx908 "-DTUNE_UNROLL=$count" -c a.hip
    expect_equal "$(ran)" "clang clang-offload-bundler"
    mv a.o "$count.o"
  done
  run -1 cmp 2.o 8.o
}

@test "object, warnings and dependency file are the bare compiler's" {
  printf '#include <hip/hip_runtime.h>\n__global__ void k(int *p) { int idle; *p = 1; }\n' >a.hip
  like_bare miss a.o hipcc --offload-arch=gfx906 --offload-arch=gfx908 -Wall -MD -c a.hip -o a.o
  mv a.o a.d "$HOME"
  CI_JOB=5 hipcc_for "906 908" -Wall -MD -c a.hip -o a.o 2>messages
  expect_equal "$(last .found_by)" recall
  expect_equal "$(grep -c 'unused variable' messages)" 3
  cmp a.o "$HOME/a.o"
  cmp a.d "$HOME/a.d"
}

@test "relocatable device code is reproducible, and its id follows neither checkout nor architectures" {
  unit_id() { grep -aoE 'cell[._a-zA-Z]*[0-9a-f]{12,}' "$1" | sort -u; }
  for checkout in one two; do
    git init -q "$checkout"
    write_kernel "$checkout/a.hip"
    echo 'static __device__ int cell; void find(void **p) { (void)hipGetSymbolAddress(p, HIP_SYMBOL(cell)); }' >>"$checkout/a.hip"
  done
  (cd one && hipcc_for 906 -fgpu-rdc -c a.hip)
  (cd two && hipcc_for "906 908" -fgpu-rdc -c a.hip)
  [ -n "$(unit_id one/a.o)" ]
  expect_equal "$(unit_id one/a.o)" "$(unit_id two/a.o)"
  mv one/a.o first.o
  new_client
  (cd one && hipcc_for 906 -fgpu-rdc -c a.hip)
  cmp first.o one/a.o
}

@test "clang's CUDA mode is cached per architecture" {
  needs clang++-15 cuda-12
  echo '__attribute__((device)) int twice(int x) { return 2 * x; }' >a.cu
  PATH=${TEST_CUDA12:?}/bin:$PATH
  set -- clang++-15 -nocudainc -nocudalib -Wno-unknown-cuda-version \
    "--cuda-path=${TEST_CUDA12:?}" --cuda-gpu-arch=sm_75 -c a.cu
  cubby "$@"
  expect_equal "$(ran)" "clang clang:sm_75 fatbinary ptxas:sm_75"
  cubby "$@" --cuda-gpu-arch=sm_80
  expect_equal "$(ran)" "clang clang:sm_80 fatbinary ptxas:sm_80"
  cubby "$@"
  expect hit
}

@test "a hipcc call that runs as one step is cached too" {
  write_light_unit '*p = 1;'
  printf '#!/bin/sh\nhipcc "$@"; exit $?\n' >whole
  chmod +x whole
  for outcome in miss hit; do
    like_bare "$outcome" a.o ./whole "${LIGHT[@]}" -c a.hip -o a.o
  done
}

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

@test "split_hip splits only with the clang release for which that is proven" {
  write_light_unit '*p = 1;'
  SPLIT_NEEDS=hipcc split "${LIGHT[@]}"
  expect_equal "$parts" "$(is_here hipcc-15 && echo back front || echo whole)"
  like_bare hit a.o hipcc "${LIGHT[@]}" -c a.hip
}

@test "split_hip skips the back end after a host-only edit or a comment, and not after a device edit" {
  write_kernel a.hip
  split --offload-arch=gfx906
  expect_equal "$parts" "back front"
  write_kernel a.hip host_two
  sed -i '1i // A comment.' a.hip
  split --offload-arch=gfx906
  expect_equal "$parts" front
  expect_equal "$(last '[.steps[] | select(.arch != "") | .tool + " " + .outcome] | join(", ")')" "clang local, lld hit"
  mv a.o reused.o
  hipcc --offload-arch=gfx906 -c a.hip
  cmp a.o reused.o
  sed -i 's/\*= scale/+= scale/' a.hip
  split --offload-arch=gfx906
  expect_equal "$parts" "back front"
}

@test "split_hip keeps architectures and optimisation levels apart" {
  write_light_unit 'p[0] = p[1] * p[2];'
  split "${LIGHT[@]}"
  echo 'int host_only;' >>a.hip
  split "${LIGHT[@]}" --offload-arch=gfx90a:xnack-
  expect_equal "$parts" "back front front"
  split "${LIGHT[@]}" -O1
  expect_equal "$parts" "back front"
  CUBBY_SPLIT_HIP=yes like_bare miss a.o hipcc "${LIGHT[@]}" -O0 -c a.hip
}

@test "split_hip prints the messages of front end and back end as the bare compiler does" {
  write_light_unit 'int idle;'
  CUBBY_SPLIT_HIP=yes like_bare miss a.o hipcc "${LIGHT[@]}" -Wall -MD -c a.hip
  sed -i '1i // A comment.' a.hip
  CUBBY_SPLIT_HIP=yes like_bare partial a.o hipcc "${LIGHT[@]}" -Wall -MD -c a.hip

  write_light_unit '#pragma clang loop unroll(full)' 'while (*p) { *p++ = 1; __builtin_amdgcn_s_barrier(); }'
  split "${LIGHT[@]}" -Wno-pass-failed
  expect_equal "$parts" "back front whole"
  sed -i '1i #pragma clang diagnostic warning "-Wpass-failed"' a.hip
  split "${LIGHT[@]}" -Wno-pass-failed 2>messages
  expect_equal "$parts" "front whole"
  expect_has 'a.hip:2:' messages
  hipcc "${LIGHT[@]}" -Wno-pass-failed -c a.hip 2>&1 | diff - messages

  write_light_unit 'asm volatile("no_such_instruction");'
  CUBBY_SPLIT_HIP=yes like_bare bypass a.o hipcc "${LIGHT[@]}" -c a.hip
  write_light_unit '__attribute__((device, warning("avoid"))) void bad(); bad();' '} __attribute__((device, noinline, optnone)) void bad() {'
  CUBBY_SPLIT_HIP=yes like_bare miss a.o hipcc "${LIGHT[@]}" -O0 -c a.hip
}

@test "split_hip leaves other options and embedded files to one compile" {
  write_light_unit '#pragma clang fp contract(off)' 'p[0] = p[1] * p[2] + p[3];'
  for option in -ffp-contract=fast -g -fgpu-rdc -Rpass=inline; do
    split "${LIGHT[@]}" "$option"
    expect_equal "$option $parts" "$option whole"
  done
  echo data >blob
  write_light_unit 'asm volatile(".incbin \"blob\", 0, 4");'
  split "${LIGHT[@]}"
  expect_equal "$parts" whole
  write_light_unit 'asm volatile(".inc" "bin \"blob\", 0, 4");'
  CUBBY_SPLIT_HIP=yes like_bare bypass a.o hipcc "${LIGHT[@]}" -c a.hip
}

@test "split_hip's results are shared with, and verified by, compiles in one piece" {
  start_server
  write_light_unit 'p[0] = p[1] * p[2];'
  split "${LIGHT[@]}"
  echo 'int host_only;' >>a.hip
  split "${LIGHT[@]}"
  expect_equal "$parts" front
  CUBBY_VERIFY=1 split "${LIGHT[@]}"
  expect_equal "$parts $(last .cause)" "front whole verified"
  mv a.o split.o
  new_client
  cubby hipcc "${LIGHT[@]}" -c a.hip
  expect hit
  CUBBY_VERIFY=1 cubby hipcc "${LIGHT[@]}" -c a.hip
  expect_equal "$(last .cause)" verified
  cmp a.o split.o
  write_light_unit 'p[0] = 2;'
  CUBBY_SPLIT_HIP=yes CUBBY_EXEC=remote like_bare miss a.o hipcc "${LIGHT[@]}" -c a.hip
  expect_equal "$(last '[.steps[].outcome] | unique | join(" ")')" remote
}

@test "an audit confirms what split_hip made, and revoking its writer ends the reuse" {
  start_team --audit-share 1
  be main-ci
  write_light_unit 'p[0] = p[1] * p[2];'
  CUBBY_SPLIT_HIP=yes cubby hipcc "${LIGHT[@]}" -c a.hip
  cubby stop
  await audits_done
  expect_equal "$(admin overview --json | jq -r '[.totals | from_entries | keys[] | select(startswith("audit."))] | join(" ")')" audit.confirmed

  cubby stats >/dev/null
  admin revoke --writer main-ci >/dev/null
  await withdrawals 1
  echo 'int host_only;' >>a.hip
  split "${LIGHT[@]}"
  expect_equal "$parts" "back front"
}
