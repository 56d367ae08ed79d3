# shellcheck shell=bash
# Small projects and checks for tests that drive real build systems. Load it after helpers.

# Writes src/: a C and a C++ source that print the VALUE of one header.
write_project() {
  mkdir -p src/include
  echo '#define VALUE 1' >src/include/value.h
  printf '#include <value.h>\nint in_c(void) { return VALUE; }\n' >src/in_c.c
  cat >src/main.cpp <<'SOURCE'
#include <stdio.h>
#include <value.h>
extern "C" int in_c();
int main() { printf("%d %d\n", VALUE, in_c()); }
SOURCE
}

# configure_cmake OPTION... sets up out/ for src/, with Cubby as the launcher of every language.
configure_cmake() {
  cmake -S src -B out -DCMAKE_{C,CXX,CUDA,HIP}_COMPILER_LAUNCHER=cubby "$@"
}

checksums() {
  find out -type f \( -name '*.o' -o -name '*.[gp]ch' \) -not -path '*/CompilerId*' -exec sha256sum {} + |
    sort -k 2
}

# cold_then_warm COUNT BUILD... builds twice, with the objects removed in between. There must be
# COUNT misses, and then as many hits with the same objects.
cold_then_warm() {
  local count=$1 cold
  shift
  : >"$CUBBY_LOG"
  "$@"
  expect_lacks 'cached only as a whole' "$CUBBY_LOG"
  expect_all miss "$count"
  cold=$(checksums)
  cut -c 67- <<<"$cold" | xargs -d '\n' rm
  "$@"
  expect_all hit "$count"
  expect_equal "$(checksums)" "$cold"
}

# nothing_to_do BUILD... must call no compiler.
nothing_to_do() {
  "$@"
  expect_equal "$(cat "$CUBBY_LOG" 2>&1)" ""
}

# touch_rebuilds HEADER COUNT BUILD... must compile COUNT units again, all of them hits.
touch_rebuilds() {
  local header=$1 count=$2
  shift 2
  touch "$header"
  "$@"
  expect_all hit "$count"
  nothing_to_do "$@"
}

# edit_rebuilds COUNT BUILD... sets VALUE to 2, which must give COUNT misses.
edit_rebuilds() {
  local count=$1
  shift
  echo '#define VALUE 2' >src/include/value.h
  "$@"
  expect_all miss "$count"
}
