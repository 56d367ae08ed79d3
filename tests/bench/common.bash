# shellcheck shell=bash
# Shared by the benchmarks: a temporary folder, stores that are stopped at the end, and the corpus.
set -euo pipefail
bench=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/cubby-test-tools
PATH=${BIN_DIR:-$bench/../../build/bin}:$PATH
unset "${!CUBBY_@}"
work=$(mktemp -d)
server=
helpers=() # Other processes to end.
export CUBBY_LOG=$work/log CUBBY_CONFIG=/dev/null

finish() {
  local store
  for store in "$work"/store-*; do
    [ ! -d "$store" ] || CUBBY_DIR=$store cubby stop
  done
  if [ -n "$server" ]; then
    kill "$server"
    wait "$server" || true
  fi
  [ ${#helpers[@]} = 0 ] || kill "${helpers[@]}"
  wait
  rm -rf "$work"
}
trap finish EXIT

die() {
  echo "$*" >&2
  exit 1
}

# Prints the folder of Debian's nvidia-cuda-samples, which is in `contrib`, fetching it if need be.
cuda_samples() {
  local dir=$tools/cuda-samples
  if [ ! -d "$dir" ]; then
    mkdir -p "$work/apt/lists/partial" "$tools"
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) contrib' 'Origin: Debian' 'Label: Debian' |
      sort -u >"$work/apt/sources.list"
    local options=(-qq "-oDir::Etc::sourcelist=$work/apt/sources.list" -oDir::Etc::sourceparts=-
      "-oDir::State::Lists=$work/apt/lists" "-oDir::Cache=$work/apt")
    (cd "$work/apt" && apt-get "${options[@]}" update && apt-get "${options[@]}" download nvidia-cuda-samples &&
      dpkg -x nvidia-cuda-samples_*.deb unpacked) >&2
    mv "$work/apt/unpacked/usr/share/doc/nvidia-cuda-toolkit/examples" "$dir"
  fi
  echo "$dir"
}

# result WORK WHO VALUE UNIT [DIGITS]
result() { printf "%s\t%s\t%.${5:-1}f\t%s\n" "$1" "$2" "$3" "$4"; }
calc() { awk "BEGIN { print ($*) }"; }
median() { printf '%s\n' "$@" | sort -g | awk '{ all[NR] = $1 } END { print (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2 }'; }

# copy_samples puts eight CUDA samples into the directory, and lists them in `sources`.
copy_samples() {
  local from sample
  sources=(scan/scan.cu sortingNetworks/{bitonicSort,oddEvenMergeSort}.cu histogram/histogram{64,256}.cu
    convolutionSeparable/convolutionSeparable.cu mergeSort/mergeSort.cu
    binomialOptions/binomialOptions_kernel.cu)
  from=${CUDA_SAMPLES:-$(cuda_samples)}
  cp -r "$from/Common" .
  for sample in "${sources[@]}"; do
    cp -r "$from"/Samples/*/"${sample%/*}" .
  done
}

# Each sets `command` to compile those samples for the given architectures.
command_cuda() {
  local arch
  command=(nvcc -std=c++17 -ICommon)
  for arch; do command+=(-gencode "arch=compute_$arch,code=sm_$arch"); done
}
command_hip() {
  command=(hipcc -std=c++17 -w "-I$bench/as-hip" -include helper_cuda.h "${@/#/--offload-arch=}")
}

# edited SOURCE prints the name of a copy with new host and device code, which no cache has seen.
edited() {
  local copy=${1%/*}/edit$RANDOM$RANDOM.${1##*.}
  {
    echo "int host_$RANDOM$RANDOM() { return 1; }"
    cat "$1"
    [[ $1 != *.cu ]] || echo "__global__ void kernel_$RANDOM$RANDOM(int *p) { *p = 1; }"
  } >"$copy"
  touch -d '1 minute ago' "$copy"
  echo "$copy"
}

# start_shared [OPTION...] starts a server on loopback, and sets `address` and `http`.
start_shared() {
  cubbyd --dir "$work/server" --listen 127.0.0.1:0 --http 127.0.0.1:0 "$@" 2>"$work/server.log" &
  server=$!
  # shellcheck disable=SC2034 # For the caller.
  until read -r address http < <(jq -Rr 'fromjson? | select(.event == "listening") | "\(.address) \(.http)"' "$work/server.log"); do
    kill -0 "$server" || die "the server did not start: $(cat "$work/server.log")"
    sleep 0.1
  done
}
