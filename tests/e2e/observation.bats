#!/usr/bin/env bats
# What is recorded is what the tool got: whatever changes under it, signals it, or lies in a stamp.
# shellcheck disable=SC2016,SC2030,SC2031
load helpers

setup_file() {
  local name
  gcc -D_GNU_SOURCE -shared -fPIC "$BATS_TEST_DIRNAME/gate.c" -o "$BATS_FILE_TMPDIR/gate.so"
  for name in meddle old_kernel; do
    gcc -D_GNU_SOURCE "$BATS_TEST_DIRNAME/$name.c" -o "$BATS_FILE_TMPDIR/$name"
  done
}

setup() {
  cubby_setup
  PATH=$PATH:$BATS_FILE_TMPDIR
  export GATE=g$BASHPID
  WAY=() HELPER='' CALL=''
  cubby stats >/dev/null # The daemon starts outside any gate, filter or namespace.
}

teardown() {
  local pid
  for pid in $HELPER $CALL; do kill -KILL "$pid" || true; done
  cubby_teardown
}

WAYS=(hook seccomp ptrace old-kernel)

# observe_by WAY chooses how `observed` runs Cubby, and goes on in a new folder.
observe_by() {
  case $1 in
  hook) WAY=() ;;
  seccomp) WAY=(LD_PRELOAD=) ;;
  ptrace) WAY=(LD_PRELOAD= CUBBY_OBSERVE=ptrace) ;;
  old-kernel) WAY=(LD_PRELOAD= old_kernel) ;;
  esac
  echo "observed by $1"
  cd "$(mktemp -d -p "$BATS_TEST_TMPDIR/work")" || return
}

observed() { env LD_AUDIT="$BATS_FILE_TMPDIR/gate.so" "${WAY[@]}" cubby "$@"; }

# <sub/tag.h> means far/sub/tag.h, unless one appears in near. The source is unlike any other.
write_project() {
  mkdir -p near/sub far/sub other/sub
  echo '#define TAG "tag_right"' >far/sub/tag.h
  echo '#define TAG "tag_wrong"' >other/sub/tag.h
  ln -s far a-link-with-a-long-name
  printf '#include <sub/tag.h>\n%s const char tag[] = TAG " %s";\n' "${2-}" "${PWD##*/}" >"${1:-a.c}"
  [ -z "${2-}" ] || echo '__global__ void read(const char **to) { *to = tag; }' >>"$1"
}

# start_call COMMAND... runs it through Cubby in the background. CALL is Cubby's process.
start_call() {
  env LD_AUDIT="$BATS_FILE_TMPDIR/gate.so" "${WAY[@]}" cubby "$@" 2>said 3>&- &
  CALL=$!
}

end_call() {
  wait "$CALL"
  CALL=
}

# await_gate start|end sets TOOL to the process that waits there.
await_gate() {
  poll 3000 0.01 pgrep -x "$GATE-$1"
  TOOL=$(pgrep -x "$GATE-$1")
}

# meanwhile CHANGE UNDO COMMAND... compiles, with the change in force from GATE_START to GATE_END.
meanwhile() {
  start_call "${@:3}"
  await_gate start
  eval "$1"
  kill -USR2 "$TOOL"
  await_gate end
  eval "$2"
  kill -USR2 "$TOOL"
  end_call
}

# The compiler proper, as opposed to its pass.
during_compile() { GATE_START=$COMPILE GATE_END=$COMPILE meanwhile "$@"; }
compiler_is() { [ "$1" = gcc ] && COMPILE='*/cc1 *-o *.s ' || COMPILE='* -cc1 *-emit-obj *'; }

# is_forgotten COMMAND... follows a compile that got the wrong tag.
is_forgotten() {
  expect_has tag_wrong a.o
  observed "$@"
  [ "$(last .outcome)" = partial ] || expect miss
  expect_lacks tag_wrong a.o
  observed "$@"
  expect hit
  expect_has tag_right a.o
}

# comes_and_goes CHANGE UNDO [SETUP] tries the change with each compiler and way of observing.
comes_and_goes() {
  local way cc command
  for way in "${WAYS[@]/#/gcc:}" clang:hook; do
    cc=${way%:*}
    observe_by "${way#*:}"
    compiler_is "$cc"
    write_project
    eval "${3-}"
    command=("$cc" -Iabsent -Inear -isystem "$PWD/a-link-with-a-long-name" -idirafter other -c a.c)
    during_compile "$1" "$2" "${command[@]}"
    is_forgotten "${command[@]}"
  done
}

@test "a header that comes and goes during a compile is not stored" {
  comes_and_goes 'cp other/sub/tag.h near/sub' 'rm near/sub/tag.h'
}

@test "nor is a folder that comes and goes" {
  comes_and_goes 'cp -r other absent' 'rm -r absent'
}

@test "nor is a search folder that goes, comes back and is written to" {
  comes_and_goes 'mv far away' 'mv away far; touch far/unrelated'
}

@test "nor is a folder on the way that is swapped, swapped back and written to" {
  comes_and_goes 'mv far/sub away; cp -r other/sub far' 'rm -r far/sub; mv away far/sub; touch far/sub/unrelated'
}

@test "nor is a folder that is a link for a while" {
  comes_and_goes 'mv far/sub away; ln -s ../other/sub far' 'rm far/sub; mv away far/sub; touch far/sub/unrelated'
}

@test "nor is a link to a folder that is swapped and swapped back" {
  comes_and_goes 'ln -sfn other a-link-with-a-long-name' 'ln -sfn far a-link-with-a-long-name'
}

@test "nor is a link to a header that is swapped and swapped back" {
  comes_and_goes 'ln -sf ../../other/sub/tag.h far/sub' 'ln -sf ../../t.h far/sub/tag.h' \
    'mv far/sub/tag.h t.h; ln -s ../../t.h far/sub/tag.h'
}

@test "nor is a header that is edited in place and put back" {
  comes_and_goes 'cp -p far/sub/tag.h kept; cat other/sub/tag.h >far/sub/tag.h' 'cp -p kept far/sub/tag.h'
}

@test "nor is a swap between headers that are old enough for the hook to open unobserved" {
  write_project
  poll 100 0.1 eval '(($(date +%s) > $(stat -c %Z a.c) + 3))'
  for cc in gcc clang; do
    compiler_is "$cc"
    set -- "$cc" -Ia-link-with-a-long-name -c a.c
    during_compile 'ln -sfn other a-link-with-a-long-name' 'ln -sfn far a-link-with-a-long-name' "$@"
    is_forgotten "$@"
  done
}

@test "nor is what one of nvcc's passes alone has seen" {
  needs nvcc
  for way in hook ptrace; do
    observe_by "$way"
    write_project a.cu __device__
    set -- nvcc -arch=sm_90 --no-compress -Inear -Ifar -c a.cu
    local device='*/cc1plus -E *__CUDA_ARCH__=900 *a.cu *'
    CUBBY_JOBS=1 GATE_START=$device GATE_END=$device meanwhile 'cp other/sub/tag.h near/sub' 'rm near/sub/tag.h' "$@"
    is_forgotten "$@"
  done
}

@test "nor is the work of a tool whose folder link is swapped and swapped back" {
  for name in right wrong; do
    mkdir "$name"
    gcc -x c - -o "$name/as" <<EOF
#include <stdio.h>
#include <string.h>
int main(int count, char **word) {
  while (--count && strcmp(word[count - 1], "-o")) {}
  return count && fputs("tag_$name", fopen(word[count], "w")) < 0;
}
EOF
  done
  for way in "${WAYS[@]}"; do
    observe_by "$way"
    write_project
    ln -s ../right tools
    set -- gcc -Btools/ -Ifar -c a.c
    GATE_START='*/cc1 *-o *.s ' GATE_END='tools/as *-o *' meanwhile 'ln -sfn ../wrong tools' 'ln -sfn ../right tools' "$@"
    is_forgotten "$@"
  done
}

@test "names that change between any two system calls never leave a wrong entry" {
  local pair round
  for way in "${WAYS[@]}"; do
    observe_by "$way"
    write_project
    cp other/sub/tag.h spare.h
    ln -s other spare-link
    for pair in 'spare.h near/sub/tag.h' 'a-link-with-a-long-name spare-link' 'far away'; do
      # shellcheck disable=SC2086
      meddle flip $pair 3>&- &
      HELPER=$!
      set -- gcc -Inear -Ia-link-with-a-long-name -idirafter other -c a.c
      for round in 1 2; do observed "$@" "-frandom-seed=$round$pair" 2>/dev/null || true; done
      kill "$HELPER"
      wait "$HELPER"
      HELPER=
      for round in 1 2; do
        observed "$@" "-frandom-seed=$round$pair"
        expect_has tag_right a.o
      done
    done
  done
}

@test "unrelated files in the folders on the search path do not keep a result out of the store" {
  for way in "${WAYS[@]}"; do
    observe_by "$way"
    write_project
    compiler_is gcc
    set -- gcc -I. -I.. -Inear -Iabsent -isystem "$PWD/a-link-with-a-long-name" -c a.c
    during_compile 'touch {.,..,near,near/sub,far,far/sub}/unrelated' 'rm {..,near,far/sub}/unrelated' "$@"
    expect miss
    observed "$@"
    expect hit
    expect_equal "$(last .found_by)" recall
    expect_has tag_right a.o
  done
}

in_state() { [[ $(ps -o stat= -p "$2") == "$1"* ]]; }
has_passed() { [ "$(cat "/proc/$1/comm")" = passed ] && in_state S "$1"; }

# Leaves TOOL in a held call that the stopped observer has not taken.
hold_a_call() {
  compiler_is gcc
  GATE_START=$COMPILE GATE_HANDLER=1 start_call "$@"
  await_gate start
  kill -STOP "$CALL"
  poll 3000 0.01 in_state T "$CALL"
  kill -USR2 "$TOOL"
  poll 3000 0.01 has_passed "$TOOL"
}

@test "a run in which a signal made a held call fail is neither used nor stored" {
  for way in hook old-kernel; do
    observe_by "$way"
    write_project
    hold_a_call gcc -Ifar -c a.c
    unset GATE_START
    kill -ALRM "$TOOL"
    poll 3000 0.01 grep -qx alarmed "/proc/$TOOL/comm"
    kill -CONT "$CALL"
    await_gate start # The original command.
    kill -USR2 "$TOOL"
    end_call
    expect bypass interrupted
    expect_equal "$(cat said)" ""
    expect_has tag_right a.o
    observed gcc -Ifar -c a.c
    expect miss
  done
}

@test "a tool that is stopped and continued in a held call is stored" {
  for way in hook old-kernel; do
    observe_by "$way"
    write_project
    hold_a_call gcc -Ifar -c a.c
    kill -STOP "$TOOL"
    poll 3000 0.01 in_state T "$TOOL"
    kill -CONT "$TOOL" "$CALL"
    end_call
    expect miss
    expect_equal "$(cat said)" ""
    observed gcc -Ifar -c a.c
    expect hit
    expect_has tag_right a.o
  done
}

@test "so is one that is stopped and continued under a driver's shell" {
  needs nvcc
  write_project a.cu __device__
  set -- nvcc -arch=sm_90 --no-compress -Ifar --keep -ptx a.cu -o a.o
  GATE_START='*/cicc *' start_call "$@"
  await_gate start
  kill -STOP "$TOOL"
  poll 3000 0.01 in_state T "$TOOL"
  kill -CONT "$TOOL"
  kill -USR2 "$TOOL"
  end_call
  expect miss
  observed "$@"
  expect hit
}

# Two images that differ in nothing but the contents of a small header and of a large one.
make_images() {
  needs mksquashfs
  local name
  for name in one two; do
    mkdir "$name"
    echo "#define SMALL \"small_$name\"" >"$name/small.h"
    printf '#define LARGE "large_%s"\n%600000s\n' "$name" '' >"$name/large.h"
    mksquashfs "$name" "$name.img" -quiet -no-progress -all-time 1000000 -mkfs-time 1000000 >/dev/null
  done
  mkdir place
  unshare -m mount -o loop,ro one.img place || skip "images cannot be mounted here"
}

# in_turn COMMAND... compiles with each image at one place, and prints each outcome and tag.
in_turn() {
  unshare -m bash -ec 'for image in one one two two one; do
    mount -o loop,ro "$image.img" place
    "$@"
    umount place
    echo "$(tail -n 1 "$CUBBY_LOG" | cut -d\" -f4):$(grep -aoE "_(one|two)" a.o)"
  done' - "$@" | xargs
}

@test "two images that are mounted in turn at one place are told apart" {
  make_images
  for kernel in env old_kernel; do
    for size in small large; do
      printf '#include <%s.h>\nconst char tag[] = %s " %s";\n' "$size" "${size^^}" "$kernel" >a.c
      expect_equal "$(in_turn "$kernel" cubby gcc -Iplace -c a.c)" \
        "miss:_one hit:_one miss:_two hit:_two hit:_one"
    done
  done
}

# reads_of FILE COMMAND... prints how often a hit opens the file.
reads_of() {
  ASAN_OPTIONS=detect_leaks=0 strace -qq -e trace=openat -o "$HOME/calls" "${@:2}"
  expect_equal "$(last .found_by)" recall
  grep -c "$1" "$HOME/calls" || true
}

@test "after a new mount or a reboot, one hit compares contents and the next trusts stamps again" {
  needs strace sandbox
  write_project
  poll 100 0.01 eval '(($(date +%s%3N) > $(stat -c %.3Z a.c | tr -d .) + 30))'
  set -- cubby gcc -Ifar -c a.c
  "$@"
  expect_equal "$(reads_of tag.h "$@")" 0
  expect_equal "$(reads_of tag.h old_kernel "$@") $(reads_of tag.h old_kernel "$@")" "1 0"

  export -f reads_of expect_equal last
  [[ $(printf '6.8\n%s\n' "$(uname -r)" | sort -V) != 6.8$'\n'* ]] ||
    expect_equal "$(bwrap --dev-bind / / bash -c 'reads_of tag.h "$@"; reads_of tag.h "$@"' - "$@" | xargs)" "1 0"

  # Without a number for the mount, only the boot tells these calls from those outside.
  echo another-boot >boot
  old_kernel "$@"
  for reads in 1 0; do
    ASAN_OPTIONS=detect_leaks=0 bwrap --dev-bind / / --bind boot /proc/sys/kernel/random/boot_id \
      strace -qq -e trace=openat -o calls old_kernel "$@"
    expect hit
    expect_equal "$(grep -c 'include/wchar.h' calls)" "$reads"
  done
}

# map_header PADDING starts a writer of tag.h that sets no time after its first write.
map_header() {
  printf '#define TAG "tag_0"\n%*s\n' "$1" '' >tag.h
  coproc MAPPED { exec meddle map tag.h tag_ 3>&-; }
  HELPER=$!
  write_mapped 1
  poll 100 0.01 eval '(($(date +%s%3N) > $(stat -c %.3Z tag.h | tr -d .) + 30))'
}

write_mapped() {
  printf %s "$1" >&"${MAPPED[1]}"
  read -rn 1 -u "${MAPPED[0]}"
}

@test "check = contents sees an edit that no stamp shows" {
  export CUBBY_CHECK=contents
  printf '#include "tag.h"\nconst char tag[] = TAG;\n' >a.c
  map_header 600000
  for turn in 1:miss 1:hit 2:miss 2:hit 1:hit; do
    write_mapped "${turn%:*}"
    like_bare "${turn#*:}" a.o gcc -c a.c
  done
}

@test "it sees one during a compile" {
  export CUBBY_CHECK=contents
  printf '#include "tag.h"\nconst char tag[] = TAG;\n' >a.c
  map_header 0
  compiler_is gcc
  during_compile 'write_mapped 2' : gcc -c a.c
  expect_has tag_2 a.o
  write_mapped 1
  observed gcc -c a.c
  expect miss
  expect_has tag_1 a.o
}

@test "it takes no entry that was made from a stale stamp" {
  printf '#include "tag.h"\nconst char tag[] = TAG;\n' >a.c
  map_header 600000
  cubby gcc -c a.c
  write_mapped 2
  cubby gcc -O1 -c a.c # Its manifest has the digest of tag_1.
  expect_has tag_2 a.o
  write_mapped 1
  CUBBY_CHECK=contents like_bare miss a.o gcc -O1 -c a.c
  CUBBY_CHECK=contents like_bare hit a.o gcc -O1 -c a.c
}

@test "a kernel before 5.8 is observed with ptrace" {
  echo 'int old;' >a.c
  expect_match "$(setarch --uname-2.6 cubby doctor | grep observation)" ptrace
  for outcome in miss hit; do
    setarch --uname-2.6 cubby gcc -c a.c
    expect "$outcome"
  done
}
