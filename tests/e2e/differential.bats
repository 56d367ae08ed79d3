#!/usr/bin/env bats
# Random sequences of changes to a small project. After each, Cubby must do what the bare compiler
# does, and a repeat must be a hit. TEST_SEED chooses the sequence, and TEST_ROUNDS and
# TEST_NVCC_ROUNDS its length. A failure prints the changes that led to it.
load helpers
load compiles

FOLDERS=(. near middle far)
HEADERS=(one.h two.h optional.h)
OPTIONAL_FLAGS=(-O2 -g -Wall -Werror -Wextra -DEXTRA=1 -DUNUSED -fPIC -Imiddle -MP -ffunction-sections)

# These set a variable because a subshell would not advance the seeded sequence.
pick() {
  shift $((RANDOM % $#))
  PICKED=$1
}
pick_number() { NUMBER=$((100 + RANDOM % 900)); }
pick_file() {
  local files
  mapfile -t files < <(find . -name '*.h' -o -name "$SOURCE" | LC_ALL=C sort)
  pick "${files[@]}"
}

write_header() {
  local name=${1##*/}
  pick_number
  printf '/* note 000 */\nenum { %s = %s };\n' "${name%.h}" "$NUMBER" >"$1"
}

write_project() {
  mkdir -p tree/{near,middle,far} branches
  cd tree || return
  write_header far/one.h
  write_header far/two.h
  cat >"$SOURCE" <<'SOURCE'
/* note 000 */
#include "one.h"
#include <two.h>
#if __has_include("optional.h")
#include "optional.h"
int has_optional = optional;
#endif
#ifdef EXTRA
int extra(void) { int idle; return EXTRA; }
#endif
enum { own = 100 };
int line = __LINE__;
int sum(int x)
{
    switch (x) {
    case 1:
        x += one;
        /* fall through */
    case 2:
        x += two;
    }
    return x + own;
}
#ifdef __CUDACC__
__global__ void kern(int *p) { *p = one * two + own; }
#endif
SOURCE
  cp -a . ../branches/0
  BRANCHES=1
}

# Overwrites the file's number in place, so that its size and inode stay.
overwrite_number() {
  local text
  text=$(<"$1")
  pick_number
  printf '%s\n' "${text/ = [1-9][0-9][0-9] \}/ = $NUMBER \}}" 1<>"$1"
}

change_number() {
  pick_file
  overwrite_number "$PICKED"
}

change_number_and_restore_time() {
  pick_file
  touch -r "$PICKED" ../time
  overwrite_number "$PICKED"
  touch -r ../time "$PICKED"
}

# The second edit follows the first, and a call that saw the first, within one tick of the clock
# whenever that call is a hit. Setting the time makes the tick the same on a slow machine too.
change_number_twice_in_one_tick() {
  local text
  pick_file
  text=$(<"$PICKED")
  cubby "${COMMAND[@]}" &>/dev/null || true
  printf '%s\n' "$text" 1<>"$PICKED"
  touch -r "$PICKED" ../time
  cubby "${COMMAND[@]}" &>/dev/null || true
  overwrite_number "$PICKED"
  ((RANDOM % 2)) || touch -r ../time "$PICKED"
}

change_comment() {
  pick_file
  pick_number
  sed -i "s/note [0-9]*/note $NUMBER/" "$PICKED"
}

change_fall_through_comment() {
  sed -i 's/fall through/nothing here/; t; s/nothing here/fall through/' "$SOURCE"
}

change_lines() {
  pick_file
  sed -i '1s/^/\n/' "$PICKED"
}

change_columns() {
  pick_file
  sed -i 's/^/ /' "$PICKED"
}

change_time_only() {
  pick_file
  touch "$PICKED"
}

change_add_header() {
  local folder
  pick "${FOLDERS[@]}"
  folder=$PICKED
  pick "${HEADERS[@]}"
  PICKED=$folder/$PICKED
  write_header "$PICKED"
}

change_delete_header() {
  pick_file
  [[ $PICKED != *.h ]] || rm "$PICKED"
}

change_flag() {
  pick "${OPTIONAL_FLAGS[@]}"
  if [[ " $FLAGS " == *" $PICKED "* ]]; then FLAGS=${FLAGS/ $PICKED/}; else FLAGS+=" $PICKED"; fi
}

change_toolchain() {
  pick "${TOOLCHAINS[@]}"
  ln -sfn "$(command -v "$PICKED")" "$BATS_TEST_TMPDIR/bin/$SWAPPED"
}

# Saves the tree as a branch and checks out an earlier one, with new times or with its old ones.
change_branch() {
  cp -a . ../branches/$((BRANCHES++))
  PICKED=$((RANDOM % (BRANCHES - 1)))
  switch_to_branch "$PICKED"
}

switch_to_branch() {
  find . -type f -delete
  if ((RANDOM % 2)); then cp -a "../branches/$1/." .; else cp -r "../branches/$1/." .; fi
}

# result FOLDER COMMAND... collects all that the command shows: exit code, messages and files.
result() {
  local folder=../$1 code=0
  shift
  rm -rf "$folder"
  mkdir "$folder"
  "$@" >"$folder/stdout" 2>"$folder/stderr" || code=$?
  echo $code >"$folder/exit"
  [ ! -e unit.d ] || mv unit.d "$folder"
  [ ! -e unit.o ] || "$KEEP_OBJECT" "$folder"
}

keep_bytes() { mv unit.o "$1"; }

# nvcc puts a random name into an object's symbol table, so code and data are compared.
keep_code() {
  objdump -s -j .text -j .data -j .nv_fatbin unit.o >"$1/unit.txt"
  rm unit.o
}

set_command() {
  # shellcheck disable=SC2206 # No flag holds a space.
  COMMAND=("${COMPILER[@]}" -Inear $FLAGS -Ifar -MD -MF unit.d -c "$SOURCE" -o unit.o)
}

compare_with_bare() {
  set_command
  echo "    ${COMMAND[*]}"
  result bare "${COMMAND[@]}"
  result first cubby "${COMMAND[@]}"
  diff -r ../bare ../first
  if [ "$(<../bare/exit)" != 0 ]; then
    expect_outcome bypass
    return
  fi
  expect_outcome hit partial miss
  result repeat cubby "${COMMAND[@]}"
  diff -r ../bare ../repeat
  expect_outcome hit
}

# play ROUNDS CHANGES_PER_ROUND
play() {
  local round change changes
  mapfile -t changes < <(compgen -A function change_ | LC_ALL=C sort)
  changes+=(change_flag change_flag change_toolchain change_add_header change_branch)
  RANDOM=${TEST_SEED:-1}
  echo "TEST_SEED=${TEST_SEED:-1}"
  FLAGS=
  mkdir "$BATS_TEST_TMPDIR/bin"
  PATH=$BATS_TEST_TMPDIR/bin:$PATH
  change_toolchain
  write_project
  set_command
  for ((round = 1; round <= $1; round++)); do
    for _ in $(seq "$2"); do
      pick "${changes[@]}"
      change=$PICKED
      "$change"
      echo "round $round: $change $PICKED"
    done
    compare_with_bare
    # A project that stays broken would test nothing but the path for errors.
    if [ "$(<../bare/exit)" != 0 ]; then
      echo "repair"
      FLAGS=${FLAGS/ -Werror/}
      [ -e far/one.h ] || write_header far/one.h
      [ -e far/two.h ] || write_header far/two.h
    fi
  done
  expect_has '"outcome":"hit"' "$CUBBY_LOG"
  expect_lacks internal_error "$CUBBY_LOG"
}

@test "gcc 11, gcc 12 and clang behind one name match the bare compiler after any changes" {
  needs gcc-11 gcc-12
  SOURCE=unit.c COMPILER=(cc) SWAPPED=cc TOOLCHAINS=(gcc-11 gcc-12 clang) KEEP_OBJECT=keep_bytes
  play "${TEST_ROUNDS:-80}" 1
}

@test "nvcc over g++ 11 and g++ 12 matches the bare compiler after any changes" {
  needs nvcc g++-11 g++-12
  SOURCE=unit.cu COMPILER=(nvcc -ccbin g++) SWAPPED=g++ TOOLCHAINS=("$(command -v g++-11)" "$(command -v g++-12)")
  KEEP_OBJECT=keep_code
  OPTIONAL_FLAGS=(-O2 -DEXTRA=1 -DUNUSED -Imiddle -MP -Xcompiler=-Wextra -arch=sm_80 --use_fast_math)
  play "${TEST_NVCC_ROUNDS:-4}" 3
}
