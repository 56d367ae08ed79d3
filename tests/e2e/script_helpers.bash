# shellcheck shell=bash
# For tests that put something between Cubby and the compiler.

setup() {
  cubby_setup
  mkdir bin
  printf '#ifndef TAG\n#define TAG "plain"\n#endif\nconst char *tag(void) { int idle; return TAG; }\n' >a.c
}

script() {
  printf '#!/bin/sh\n%s\n' "$2" >"$1"
  chmod +x "$1"
}
