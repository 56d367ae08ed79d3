#!/usr/bin/env bats
# Field cases for wrappers: each really runs, once, and the compiler that it starts is cached.
load helpers
load compiles

@test "a wrapper's own effects happen once for each call" {
  write_script cc <<'END'
#!/bin/sh
echo call >>calls.txt
gcc "$@"
status=$?
echo done >>calls.txt
exit $status
END
  echo 'int x;' >a.c
  misses ./cc -c a.c -o a.o
  expect_equal "$(xargs <calls.txt)" "call done"
  repeats ./cc -c a.c -o a.o
  expect_equal "$(xargs <calls.txt)" "call done call done"
}

@test "a wrapper may read a variable without a dollar sign" {
  write_script cc <<'END'
#!/bin/bash
if [[ FAST -eq 1 ]]; then gcc -DTAG='"tag_1"' "$@"; else gcc -DTAG='"tag_0"' "$@"; fi
status=$?
strip -g a.o
exit $status
END
  echo 'const char tag[] = TAG;' >a.c
  for fast in 0 1; do
    FAST=$fast like_bare_twice a.o ./cc -c a.c -o a.o
    expect_has tag_$fast a.o
  done
}

@test "a wrapper in any language may read the clock" {
  write_script cc <<'END'
#!/usr/bin/perl
use Time::HiRes "time";
my $now = sprintf("at_%.6f", time);
print $now;
my $status = system("gcc", "-DBUILT=\"$now\"", @ARGV);
system("strip", "-g", "a.o");
exit($status >> 8);
END
  echo 'const char built[] = BUILT;' >a.c
  for name in first second; do
    misses ./cc -c a.c -o a.o
    expect_has at_ messages
    expect_has "$(<messages)" a.o
    mv a.o $name.o
  done
  run -1 cmp -s first.o second.o
}

@test "signals that reach a wrapper do not make its file tests fail" {
  echo on >switch
  write_script cc <<'END'
#!/bin/dash
tag=tag_on
for i in $(seq 60); do sleep 0.0$((i % 9 + 1)) & done
for j in $(seq 4000); do [ -e switch ] || tag=tag_off; done
wait
exec gcc -DTAG="\"$tag\"" "$@"
END
  for n in {1..8}; do
    echo "const char tag${n}[] = TAG;" >"a$n.c"
    misses ./cc -c "a$n.c" -o a.o
    expect_has tag_on a.o
  done
  repeats ./cc -c a8.c -o a.o
}

@test "a wrapper that waits for nvcc, as Kokkos' does, still shares by architecture" {
  needs nvcc
  write_script wrap <<'END'
#!/bin/bash
nvcc "$@"
status=$?
exit $status
END
  echo '__global__ void k(float *y) { y[0] = sinf(y[1]); }' >k.cu
  compile=(./wrap '-gencode=arch=compute_80,code=sm_80' -c k.cu -o k.o)
  misses_then_hits "${compile[@]}" -gencode=arch=compute_90,code=sm_90
  through_cubby "${compile[@]}" -gencode=arch=compute_86,code=sm_86
  expect partial
  expect_equal "$(last '[.steps[] | select(.arch | endswith("_80")).outcome] | join(" ")')" "hit hit"
  nvcc "${compile[@]:1:3}" -gencode=arch=compute_86,code=sm_86 -o bare.o
  for object in k bare; do objcopy -O binary -j .nv_fatbin $object.o $object.fatbin; done
  [ -s k.fatbin ]
  cmp k.fatbin bare.fatbin
}
