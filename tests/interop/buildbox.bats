#!/usr/bin/env bats
# recc as a client of cubbyd, and buildbox-casd as the service behind cubbyd and cubby.

bats_require_minimum_version 1.5.0
load ../e2e/server

setup() {
  server_setup
  [ -n "${BUILDBOX_ROOT:-}" ] || skip "BUILDBOX_ROOT is not set"
  # The programs need that folder's C library, so they start through its loader.
  local name libraries
  libraries=$BUILDBOX_ROOT/usr/lib/$(gcc -print-multiarch)
  mkdir tools
  for name in recc buildbox-casd buildbox-run-hosttools; do
    printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "$(echo "$libraries"/ld-linux*)" \
      "$libraries" "$BUILDBOX_ROOT/usr/bin/$name" >"tools/$name"
    chmod +x "tools/$name"
  done
  PATH=$PWD/tools:$PATH
  printf '#include <stdio.h>\n#include "answer.h"\nint main(void) { printf("%%d", ANSWER); }\n' >a.c
  echo '#define ANSWER 42' >answer.h
}

teardown() {
  local dir
  for dir in store-*; do [ ! -d "$dir" ] || CUBBY_DIR=$PWD/$dir cubby stop; done
  if [ -n "${casd:-}" ]; then
    kill "$casd"
    wait "$casd" || true
  fi
  server_teardown
}

start_casd() {
  start_server probe
  stop_server probe
  buildbox-casd --bind="$(address_of probe)" --buildbox-run="$PWD/tools/buildbox-run-hosttools" \
    "$PWD/casd" >casd.log 2>&1 3>&- &
  casd=$!
  eventually cubbyctl status
}

recc_compiles() {
  rm -f a.o
  RECC_SERVER=http://$(address_of one) RECC_INSTANCE=default recc /usr/bin/gcc -c a.c -o a.o
  gcc a.o -o a
  [ "$(./a)" = 42 ]
}

@test "recc executes on cubbyd" {
  start_server one --workers 1
  recc_compiles
  recc_compiles
  metric_is one actions_run_total 1
  metric_is one result_hits_total 1
}

@test "recc caches in cubbyd" {
  start_server one
  export RECC_CACHE_ONLY=1 RECC_CACHE_UPLOAD_LOCAL_BUILD=1
  recc_compiles
  recc_compiles
  metric_is one result_hits_total 1
}

@test "cubbyd stores in buildbox-casd and executes on it" {
  start_casd
  upstream=$CUBBY_REMOTE
  head -c 6000000 /dev/urandom >in
  for name in one two; do
    start_server "$name" --upstream "$upstream"
    cubbyctl run --cache --input in --output "out" -- /bin/sh -c 'cat in in >out; echo $$' >"$name.pid"
    cat in in | cmp - out
    rm out
  done
  cmp one.pid two.pid
  metric_is one actions_run_total 1
  metric_is two actions_run_total 0
}

# through_casd EXEC COMPILER ARG... compiles on two empty machines, and expects a hit on the second.
through_casd() {
  command -v "$2" >/dev/null || skip "$2 is not installed"
  start_casd
  printf '#ifdef __HIP__\n#include <hip/hip_runtime.h>\n#endif\n__global__ void k(int *p) { *p = 1; }\n' >k.cu
  for name in first second; do
    CUBBY_DIR=$PWD/store-$name CUBBY_LOG=$PWD/$name.json CUBBY_EXEC=$1 cubby "${@:2}" -o out.o 3>&-
    CUBBY_DIR=$PWD/store-$name cubby stop
    mv out.o "$name.o"
  done
  cat first.json second.json
  jq -en --arg place "$1" 'input | .steps | length > 0 and
    all(select(.tool | test("cicc|ptxas|clang|gcc|cc1")).outcome == $place)' first.json
  jq -en 'input | .outcome == "hit"' second.json
  cmp first.o second.o
}

@test "cubby caches nvcc steps in buildbox-casd" {
  through_casd local nvcc -arch=sm_80 -c k.cu
}

@test "cubby caches hipcc steps in buildbox-casd" {
  through_casd local hipcc --offload-arch=gfx90a -c k.cu
}

@test "cubby executes nvcc steps on buildbox-casd" {
  through_casd remote nvcc -arch=sm_80 -c k.cu
}

@test "cubby executes hipcc steps on buildbox-casd" {
  through_casd remote hipcc --offload-arch=gfx90a -c k.cu
}
