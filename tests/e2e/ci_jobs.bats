#!/usr/bin/env bats
# The GitHub Action, the GitLab template and the Dockerfile of ops/ci, run by ci_runner.py.
# shellcheck disable=SC2016,SC2030,SC2031 # Jobs expand their own scripts; each test is a subshell.
load helpers
load oidc

SYSTEMS=(github gitlab)

setup_file() {
  export PACKED="$BATS_FILE_TMPDIR/the archive \$(touch pasted).tar.gz"
  tar -C "$BIN_DIR/.." --transform 's|^|cubby-test/|' -c bin/cubby bin/cubbyd bin/cubbyctl |
    gzip -1 >"$PACKED"
}

setup() {
  cubby_setup
  unset CUDA_HOME CUDA_PATH ROCM_HOME ROCM_PATH PYTORCH_NVCC ARCHIVE SHA256 REQUIRED PACK CACHE GITHUB_STEP_SUMMARY
  echo 'const char *file = __FILE__;' >a.c
  printf '%s\n' 'cmake_minimum_required(VERSION 3.17)' 'set(CMAKE_C_COMPILER_FORCED ON)' \
    'project(a C)' 'add_library(a a.c)' >CMakeLists.txt
}

teardown() {
  [ -z "${WEB_PID-}" ] || kill "$WEB_PID"
  stop_issuer
  cubby_teardown
}

# job SYSTEM SCRIPT runs with JOB_PATH, if that is set, and in a store of its own, unless JOB_DIR is.
job() {
  env -u CUBBY_DIR ${JOB_DIR:+"CUBBY_DIR=$JOB_DIR"} PATH="${JOB_PATH:-$PATH}" \
    /usr/bin/python3 "$BATS_TEST_DIRNAME/ci_runner.py" "$@" 3>&-
}

# only_programs NAME... leaves a job those programs, and the few that any image has.
only_programs() {
  JOB_PATH=$(mktemp -d "$BATS_TEST_TMPDIR/bin.XXXXXX")
  for name in bash cut grep gzip mkdir mktemp node rm sha256sum tar tr "$@"; do
    ln -s "$(command -v "$name")" "$JOB_PATH"
  done
}

expect_figures() { [[ $output =~ Hits\ +$1\ .*Misses\ +$2\  ]] || fail "expected $1 hits and $2 misses"; }

@test "a job that fails still uploads and prints its figures, and a job elsewhere gets the hit" {
  start_server --workers 0
  export ARCHIVE=$PACKED GITHUB_STEP_SUMMARY=$PWD/summary SHA256
  SHA256="sha256:$(sha256sum <"$PACKED" | tr a-f A-F)"
  JOB_PATH=${PATH//"$BIN_DIR:"/}
  for system in "${SYSTEMS[@]}"; do
    mkdir -p "$system"/{first,second}/.git
    echo "int $system;" | cat a.c - | tee "$system/first/a.c" >"$system/second/a.c"
    tee "$system/first/CMakeLists.txt" <CMakeLists.txt >"$system/second/CMakeLists.txt"
    build='cmake -B build -G Ninja && cmake --build build'
    run -7 job "$system" "cd $system/first; $build; sh -c 'exit 7'; echo unreached"
    expect_figures 0 1
    run -0 job "$system" "cd $system/second; $build; command -v cubby"
    expect_figures 1 0
    expect_match "$output" /release/bin/cubby
    expect_match "$output" "1: 1 hit (100.0 %)"
    cmp "$system"/{first,second}/build/CMakeFiles/a.dir/a.c.o
  done
  expect_has "| first compile of this source | 1 |" summary
  expect_has "Time saved" summary
  expect_equal "$(jq -c '[.calls, .hits]' cubby-summary/summary.json)" "[1,1]"
  expect_has Timeline cubby-summary/summary.html
  expect_has traceEvents cubby-summary/trace.json
  [ ! -e pasted ]
}

@test "a job signs in with its ID token, and a fork's reads without one" {
  make_issuer_key first
  start_issuer
  start_oidc_server --anonymous-read default
  github_rules
  github_job
  run -0 job github 'cubby gcc -c a.c'
  expect_match "$output" "the caller is main-ci"
  fork_job
  run -0 job github 'cubby gcc -c a.c'
  expect_figures 1 0
  expect_match "$output" "::warning title=Cubby::This job only reads"
  echo '{"pull_request": {"head": {"repo": {"id": 75}}, "base": {"repo": {"id": 74}}}}' >event.json
  GITHUB_EVENT_NAME=pull_request GITHUB_EVENT_PATH=event.json run -0 job github :
  [[ $output != *::warning* ]]

  gitlab_rules
  export CI_MERGE_REQUEST_PROJECT_ID=20 CUBBY_ID_TOKEN
  CUBBY_ID_TOKEN=$(mint "$(gitlab_claims '{"pipeline_source": "merge_request_event"}')")
  CI_MERGE_REQUEST_SOURCE_PROJECT_ID=20 run -0 job gitlab :
  expect_match "$output" "with the role contributor"
  CI_MERGE_REQUEST_SOURCE_PROJECT_ID=21 run -0 job gitlab :
  expect_match "$output" "with the role anonymous"
}

@test "uploads that are still waiting at the end are finished, or else counted" {
  start_server --workers 0
  for system in "${SYSTEMS[@]}"; do
    # The server sleeps through the compile, so its upload has to wait.
    compile="cubby gcc -D$system -c a.c"
    run -0 job "$system" "kill -STOP $SERVER_PID; CUBBY_REMOTE_TIMEOUT=100ms $compile; kill -CONT $SERVER_PID"
    expect_figures 0 1
    run -0 job "$system" "$compile"
    expect_figures 1 0
  done
  stop_server
  for system in "${SYSTEMS[@]}"; do
    REQUIRED=false run -0 job "$system" "cubby gcc -c a.c"
    expect_match "$output" " entries, "
    [[ $system != github ]] || expect_match "$output" "entries were not uploaded"
    expect_match "$output" "Last error  $CUBBY_REMOTE"
    [[ $system != github ]] || expect_match "$output" "::warning title=Cubby::Caching met faults"
  done
}

@test "both set the same variables, and keep the job's own store, paths and PyTorch compiler" {
  show='env | grep -E "^(CMAKE_|FLASHINFER_|PYTORCH_|CUBBY_PATHS)" | sort >variables'
  for system in "${SYSTEMS[@]}"; do
    CUDA_HOME=/cuda job "$system" "$show"
    expect_equal "$(xargs <variables)" "$(echo CMAKE_{CUDA,CXX,C,HIP}_COMPILER_LAUNCHER=cubby \
      CUBBY_PATHS=relative FLASHINFER_{CXX,NVCC}_LAUNCHER=cubby PYTORCH_NVCC=cubby /cuda/bin/nvcc)"
    STORES+=("$PWD/$system")
    JOB_DIR=$system CUBBY_PATHS=exact PYTORCH_NVCC=$'mine\nX=1' run -0 job "$system" \
      'cubby gcc -c a.c; [ "$CUBBY_DIR $CUBBY_PATHS" = "$PWD/'"$system"' exact" ]; echo "[$PYTORCH_NVCC${X-}]"'
    expect_match "$output" $'[cubby mine\nX=1]'
    [ ! -e "$system/cubbyd.sock" ]
    JOB_DIR=\~/../work/$system run -0 job "$system" 'CUBBY_PATHS=exact cubby gcc -c a.c'
    expect_figures 1 0
    # The summary is of this job alone, or there is none.
    expect_match "$output" "1: 1 hit"
    JOB_DIR=$system run -0 job "$system" :
    [[ $output != *Started* ]]
  done
}

@test "PyTorch gets the compiler that it would have found, or none where there are two" {
  only_programs cubby
  mkdir cuda
  ln -s /bin/true cuda/nvcc
  JOB_PATH=$JOB_PATH:$PWD/cuda
  for system in "${SYSTEMS[@]}"; do
    ROCM_PATH=/rocm run -0 job "$system" :
    expect_match "$output" "PYTORCH_NVCC is cubby /rocm/bin/hipcc"
    CUDA_PATH=/cuda ROCM_HOME=/rocm run -0 job "$system" '[ -z "${PYTORCH_NVCC+set}" ]'
    expect_match "$output" "PYTORCH_NVCC is not set"
    [ ! -e /opt/rocm/bin/hipcc ] || continue
    run -0 job "$system" :
    expect_match "$output" "PYTORCH_NVCC is cubby $PWD/cuda/nvcc"
  done
}

@test "the archive comes from a URL with curl or without it, and a missing one fails the job" {
  mkdir web
  cp "$PACKED" web/cubby.tar.gz
  python3 -u -m http.server --bind 127.0.0.1 --directory web 0 >web.log 2>&1 3>&- &
  WEB_PID=$!
  poll 400 0.05 grep -q port web.log
  url=http://127.0.0.1:$(grep -oP 'port \K\d+' web.log)
  export no_proxy=127.0.0.1
  for downloader in curl wget; do
    only_programs "$downloader"
    for system in "${SYSTEMS[@]}"; do
      ARCHIVE="$url/cubby.tar.gz?a=[1]&b=;touch\${IFS}pasted" job "$system" 'cubby --version'
      ARCHIVE=$url/absent run -1 job "$system" 'echo unreached'
      [[ $output =~ 404|"cannot download" && $output != *unreached* ]]
    done
  done
  [ ! -e pasted ]
}

@test "a wrong digest, a wrong archive or a wrong input fails the job before its build" {
  refused() {
    run -1 job "$system" 'echo unreached'
    expect_match "$output" "$1"
    [[ $output != *unreached* ]]
  }
  only_programs
  mkdir other
  tar -czf other.tar.gz other
  printf '\177ELF(' | install -D /dev/stdin other/bin/cubby
  tar -czf foreign.tar.gz other
  for system in "${SYSTEMS[@]}"; do
    ARCHIVE=$PACKED SHA256='$(>pasted)' refused 'and not $(>pasted)'
    ARCHIVE=other.tar.gz refused "the archive has no bin/cubby"
    ARCHIVE=foreign.tar.gz refused "is it for this processor"
    ARCHIVE=--absent refused "no such file"
    SHA256=00 refused "but no archive"
    REQUIRED=perhaps refused "must be true or false"
    refused "cubby is not on PATH"
  done
  [ ! -e pasted ]
}

@test "without a daemon the job fails, or if Cubby is not required, builds and counts its calls" {
  mkdir -p broken/bin
  cp "$BIN_DIR/cubby" broken/bin
  printf '#!/bin/sh\necho "cubbyd: error while loading shared libraries" >&2\nexit 127\n' >broken/bin/cubbyd
  chmod +x broken/bin/cubbyd
  JOB_PATH=$PWD/broken/bin:$PATH
  for system in "${SYSTEMS[@]}"; do
    run -1 job "$system" 'echo unreached'
    expect_match "$output" "cubby start: daemon: cubbyd: error while loading"
    [[ $output != *unreached* ]]
    REQUIRED=False run -0 job "$system" 'cubby gcc -c a.c'
    [[ $output =~ "no local daemon"\ +1 ]]
  done
}

@test "the template works in the shells of small images, and when the job is cancelled" {
  needs dash busybox
  for shell in bash dash "busybox sh"; do
    ARCHIVE=$PACKED TEST_SHELL=$shell run -143 job gitlab 'cubby gcc -c a.c; sh -c "kill \$PPID"; echo unreached'
    expect_figures 0 1
  done
}

@test "the Dockerfile's second build hits in the cache mount, and a failed one prints its figures" {
  needs sandbox
  cp "$PACKED" cubby.tar.gz
  run -0 job docker "$BATS_TEST_TMPDIR/mounts"
  expect_figures 0 1
  echo 'add_custom_command(TARGET a POST_BUILD COMMAND false)' >>CMakeLists.txt
  run -1 job docker "$BATS_TEST_TMPDIR/mounts"
  expect_figures 1 0
}

@test "without a remote a pack carries the hits, and neither a damaged one nor an idle job ends that" {
  mkdir cache
  export CACHE=$PWD/cache
  for system in "${SYSTEMS[@]}"; do
    pack=cache/kept
    [ "$system" = github ] || export PACK='a folder/cubby.pack' pack='a folder/cubby.pack'
    run -0 job "$system" 'cubby gcc -c a.c; cd /'
    expect_figures 0 1
    truncate -s -1 "$pack"
    run -0 job "$system" 'cubby gcc -c a.c; mv a.o first.o'
    expect_match "$output" "the pack is truncated"
    job "$system" :
    run -0 job "$system" 'cubby gcc -c a.c'
    expect_figures 1 0
    cmp a.o first.o
  done
}

@test "with a remote the action writes a pack only if it is given one" {
  mkdir cache bucket
  export CACHE=$PWD/cache CUBBY_REMOTE=file://$PWD/bucket
  job github 'cubby gcc -c a.c'
  [ ! -e cache/kept ]
  PACK=\~/named.pack job github 'cubby gcc -c a.c'
  unset CUBBY_REMOTE
  cubby import ~/named.pack
  CUBBY_PATHS=relative cubby gcc -c a.c
  expect hit
}

@test "the Dockerfile's pack gives a fresh builder the hits" {
  needs sandbox
  cp "$PACKED" cubby.tar.gz
  export CACHE=$BATS_TEST_TMPDIR/packs
  mkdir "$CACHE"
  run -0 job docker "$BATS_TEST_TMPDIR/first"
  expect_figures 0 1
  run -0 job docker "$BATS_TEST_TMPDIR/second"
  expect_figures 1 0
}
