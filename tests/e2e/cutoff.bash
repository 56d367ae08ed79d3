# shellcheck shell=bash
# For the tests of early cut-off. Needs helpers.bash. TEST_CUDA may name the prefix of another CUDA,
# or be 12 for the one in TEST_CUDA12.

cutoff_setup() {
  cubby_setup
  case ${TEST_CUDA-} in
  '') needs nvcc ;;
  12) needs cuda-12 && PATH=$TEST_CUDA12/bin:$PATH ;;
  *) PATH=$TEST_CUDA/bin:$PATH ;;
  esac
  export CUBBY_EARLY_CUTOFF=always
  FULL=$BATS_TEST_TMPDIR/full
  STORES+=("$FULL")
}

# The latest call's steps that hit by their intermediate form.
cut_off() { last '[.steps[.cut_off[]?] | "\(.tool):\(.arch)"] | join(" ")'; }

# like_full OUTPUT COMMAND... compiles with the cut-off, and in a store of its own without. Both
# must give the same file and messages.
like_full() {
  local output=$1
  CUBBY_DIR=$FULL CUBBY_REMOTE='' CUBBY_EARLY_CUTOFF=never CUBBY_LOG='' cubby "${@:2}" 2>full.err ||
    fail "$(<full.err)"
  mv "$output" full.out
  cubby "${@:2}" 2>cut.err
  diff full.err cut.err
  cmp full.out "$output"
}
