# shellcheck shell=bash

# write_kernel FILE [HOST_VALUE] writes a unit with a kernel, internal symbols and host-only code.
write_kernel() {
  {
    [[ $1 != *.hip ]] || echo '#include <hip/hip_runtime.h>'
    cat <<EOF
namespace { __device__ int scale = 3; }
static __global__ void multiply(int *values) { values[threadIdx.x] *= scale; }
void launch(int *values) { multiply<<<1, 32>>>(values); }
const char *host_only() { return "${2:-host_one}"; }
EOF
  } >"$1"
}

# nvcc_for "80 90" ARGS... and hipcc_for "906 90a" ARGS... compile through Cubby.
nvcc_for() {
  local arch options=()
  for arch in $1; do options+=(-gencode "arch=compute_$arch,code=sm_$arch"); done
  cubby "${NVCC:-nvcc}" "${options[@]}" "${@:2}"
}

hipcc_for() {
  local arch options=()
  for arch in $1; do options+=("--offload-arch=gfx$arch"); done
  cubby hipcc "${options[@]}" "${@:2}"
}

section() { objcopy -O binary --only-section="$1" "$2" /dev/stdout | sha256sum; }

# Makes a toolkit in ./tk whose tools can be replaced: nvcc and its profile are copies, and the
# rest are links.
private_toolkit() {
  local top file
  top=$(cd "$(nvcc_folder)/.." && pwd)
  mkdir -p tk/bin
  for file in "$top"/*; do
    [ "${file##*/}" = bin ] || ln -s "$file" tk/
  done
  for file in "$top"/bin/*; do
    case ${file##*/} in
    nvcc | nvcc.profile) cp -L "$file" tk/bin/ ;;
    *) ln -s "$file" tk/bin/ ;;
    esac
  done
  # shellcheck disable=SC2016 # nvcc expands this.
  sed -i '/^PATH/s/+= */+= $(_HERE_):/' tk/bin/nvcc.profile
}
