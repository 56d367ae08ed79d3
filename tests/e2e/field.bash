# shellcheck shell=bash
# Set-up for the field cases: situations in which compiler caches are known to go wrong. Load it
# after helpers. TEST_EXEC=remote runs the steps on workers, and TEST_CUDA=12 takes nvcc from the
# prefix TEST_CUDA12.

setup() {
  cubby_setup
  if [ "${TEST_CUDA-}" = 12 ]; then
    needs cuda-12
    PATH=${TEST_CUDA12:?names the prefix of CUDA 12}/bin:$PATH
    expect_match "$(nvcc --version)" "release 12."
  fi
  if [ "${TEST_EXEC-}" = remote ]; then
    # The tests of a file share the server's store, so that each toolchain travels once. No two of
    # them may compile the same text with the same flags.
    SERVER_DIR=$BATS_FILE_TMPDIR/server start_server
    export CUBBY_EXEC=remote
  fi
}

# version_tag FILE writes a source whose object holds "major_N", for gcc N.
version_tag() {
  printf '%s\n' '#define S(x) #x' '#define T(x) S(x)' \
    "const char *tag_$BATS_TEST_NUMBER(void) { return \"major_\" T(__GNUC__); }" >"$1"
}
