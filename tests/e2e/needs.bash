# shellcheck shell=bash
# What a test needs beyond the packages that every supported system has.

FILE_NEEDS=()
REAL_BWRAP=$(command -v bwrap || echo bwrap) # A test may put a broken one on PATH.
# ops/test installs its tools here.
TEST_TOOLS=${TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/cubby-test-tools}

# is_here THING takes a program's name, or one of the words below.
is_here() {
  case $1 in
  cuda-13) [[ $(nvcc --version 2>/dev/null) == *"release 13."* ]] ;;
  cuda-12) [ -x "${TEST_CUDA12-}/bin/nvcc" ] && [ -n "${TEST_CUDA12-}" ] ;;
  ccache-4.14) [ -x "${TEST_CCACHE-}/bin/ccache" ] && [ -n "${TEST_CCACHE-}" ] ;;
  glibc-2.28) [ -x "${TEST_GLIBC-}/bin/$(uname -m)-conda-linux-gnu-gcc" ] && [ -n "${TEST_GLIBC-}" ] ;;
  minio) [ -x "${TEST_MINIO:=$TEST_TOOLS/minio/bin/minio}" ] ;;
  nginx) [ -x "${TEST_NGINX:=$TEST_TOOLS/nginx/usr/sbin/nginx}" ] ;;
  sigv4) pkg-config --atleast-version=7.87 libcurl ;;
  hipcc-15) [[ $(hipcc --version 2>/dev/null) == *"clang version 15.0.6"* ]] ;;
  sandbox) "$REAL_BWRAP" --unshare-all --unshare-user --ro-bind / / --proc /proc true 2>/dev/null ;;
  *) command -v "$1" >/dev/null ;;
  esac
}

# needs THING... fails the test if one is missing. Where TEST_LEFT_OUT names a file, the test is
# skipped instead, and noted there for ops/test to report.
needs() {
  local thing
  for thing; do
    ! is_here "$thing" || continue
    if [ -z "${TEST_LEFT_OUT-}" ]; then
      echo "this test needs $thing" >&2
      return 1
    fi
    printf '%s\t%s\n' "$thing" "$(basename "$BATS_TEST_FILENAME" .bats)" >>"$TEST_LEFT_OUT"
    skip "needs $thing"
  done
}

# all_need THING..., at the top of a file, holds for each of its tests.
all_need() { FILE_NEEDS+=("$@"); }

# Where nvcc really lies. The one on PATH may be a script that starts it.
nvcc_folder() { nvcc --dryrun -c -x cu /dev/null 2>&1 | sed -n 's/^#\$ _HERE_=//p' | head -n 1; }

# Drops the caller's AWS settings, and makes every default address of a cloud an error. A test that
# wants S3 or a metadata service has to name its own.
forbid_clouds() {
  unset "${!AWS_@}" all_proxy ALL_PROXY
  export AWS_EC2_METADATA_DISABLED=true AWS_EC2_METADATA_SERVICE_ENDPOINT=forbidden-in-tests
  export AWS_ENDPOINT_URL=forbidden-in-tests
  export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
}
