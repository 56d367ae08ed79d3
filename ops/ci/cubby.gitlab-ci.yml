# Include this file, and give a job `extends: .cubby`, or `extends: .cubby-oidc` if it is to sign in
# with an ID token. docs/ci.md explains it. Its variables are:
#
#   CUBBY_CI_ARCHIVE    The URL or path of a release archive. Without one, the cubby on PATH is used.
#   CUBBY_CI_SHA256     The archive's SHA-256, in hex. If it is given, no other archive is unpacked.
#   CUBBY_CI_REQUIRED   With false, the job goes on although caching will not work.
#   CUBBY_CI_PACK       The path of a pack to import and export. List it in the job's cache:paths.
#
# GitLab runs before_script and script in one shell, so a trap of that shell ends the job. By the time
# of after_script, the daemon and its uploads may be gone.
.cubby:
  artifacts:
    when: always
    paths: [cubby-summary/]
  before_script:
    - |
      # Install and start Cubby
      cubby_fail() {
        echo "cubby: $*" >&2
        exit 1
      }

      cubby_download() {
        if command -v curl >/dev/null; then
          curl --fail --silent --show-error --location --globoff --retry 3 --output "$2" --url "$1"
        elif command -v wget >/dev/null; then
          wget -q -O "$2" "$1"
        else
          cubby_fail "this image has neither curl nor wget; install one, or give the archive's path"
        fi
      }

      cubby_install() {
        cubby_archive=$CUBBY_CI_ARCHIVE
        case $cubby_archive in
        http://* | https://*)
          cubby_archive=$cubby_folder/archive.tar.gz
          cubby_download "$CUBBY_CI_ARCHIVE" "$cubby_archive" || cubby_fail "cannot download the archive"
          ;;
        esac
        [ -f "$cubby_archive" ] || cubby_fail "no such file: $cubby_archive"
        if [ -n "${CUBBY_CI_SHA256-}" ]; then
          cubby_digest=$(sha256sum <"$cubby_archive" | cut -d ' ' -f 1)
          cubby_wanted=$(printf %s "${CUBBY_CI_SHA256#sha256:}" | cut -d ' ' -f 1 | tr A-F a-f)
          [ "$cubby_wanted" = "$cubby_digest" ] ||
            cubby_fail "the archive's SHA-256 is $cubby_digest, and not $CUBBY_CI_SHA256"
        fi
        mkdir "$cubby_folder/release"
        tar -xzf - -C "$cubby_folder/release" --strip-components=1 --no-same-owner <"$cubby_archive"
        [ -e "$cubby_folder/release/bin/cubby" ] || cubby_fail "the archive has no bin/cubby"
        "$cubby_folder/release/bin/cubby" --version ||
          cubby_fail "the archive's cubby does not run: is it for this processor, and is TMPDIR noexec?"
        export PATH="$cubby_folder/release/bin:$PATH"
      }

      # PYTORCH_NVCC replaces the compiler, also in PyTorch for ROCm. So it must name the one that
      # PyTorch would have found, and stays unset where that could be either of two.
      cubby_pytorch_compiler() (
        cuda=${CUDA_HOME:-${CUDA_PATH-}} rocm=${ROCM_HOME:-${ROCM_PATH-}}
        nvcc=${cuda:+$cuda/bin/nvcc} hipcc=${rocm:+$rocm/bin/hipcc}
        if [ -z "$cuda$rocm" ]; then
          nvcc=$(command -v nvcc || command -v /usr/local/cuda/bin/nvcc) || true
          hipcc=$(command -v hipcc || command -v /opt/rocm/bin/hipcc) || true
        fi
        [ -n "$nvcc" ] && [ -n "$hipcc" ] || printf %s "$nvcc$hipcc"
      )

      cubby_set_variables() {
        # A store that outlived the job would carry a merge request's entries into main's builds.
        CUBBY_DIR=${CUBBY_DIR:-$cubby_folder/store}
        case $CUBBY_DIR in
        [!/~]*) CUBBY_DIR=$PWD/$CUBBY_DIR ;;
        esac
        # A fork's token names the fork, which the server would refuse. Without one it may read.
        [ "${CI_MERGE_REQUEST_SOURCE_PROJECT_ID-}" = "${CI_MERGE_REQUEST_PROJECT_ID-}" ] ||
          unset CUBBY_ID_TOKEN
        export CUBBY_DIR CUBBY_PATHS="${CUBBY_PATHS:-relative}"
        export CMAKE_C_COMPILER_LAUNCHER=cubby CMAKE_CXX_COMPILER_LAUNCHER=cubby
        export CMAKE_CUDA_COMPILER_LAUNCHER=cubby CMAKE_HIP_COMPILER_LAUNCHER=cubby
        export FLASHINFER_CXX_LAUNCHER=cubby FLASHINFER_NVCC_LAUNCHER=cubby
        cubby_compiler=${PYTORCH_NVCC:-$(cubby_pytorch_compiler)}
        [ -z "$cubby_compiler" ] || export PYTORCH_NVCC="cubby $cubby_compiler"
        echo "PYTORCH_NVCC is ${PYTORCH_NVCC:-not set; for PyTorch, set CUDA_HOME or ROCM_HOME first}"
      }

      # A job that has compiled nothing leaves the pack as it is, and not empty.
      cubby_export() {
        if "$cubby_program" stats | grep -E '^(Hits|Misses) +[1-9]' >/dev/null; then
          "$cubby_program" export "$cubby_pack" --used
        fi
      }

      # A store that is kept also has the builds of earlier jobs.
      cubby_publish() {
        if "$cubby_program" stats | grep -E '^(Hits|Misses|Passed through) +[1-9]' >/dev/null; then
          echo
          "$cubby_program" summary && mkdir -p "$cubby_summary" &&
            for cubby_file in html:summary.html markdown:summary.md json:summary.json trace:trace.json; do
              "$cubby_program" summary --format "${cubby_file%:*}" >"$cubby_summary/${cubby_file#*:}"
            done
        fi
      }

      # It never fails, and so leaves the job's exit code as it is. The daemon forgets the server's last
      # error when it stops. Only then do the figures have all failed uploads, and reading them starts
      # a daemon again.
      cubby_finish() {
        if [ -n "$cubby_program" ]; then
          [ -z "$cubby_pack" ] || cubby_export || true
          "$cubby_program" stats | grep '^Last error' || true
          CUBBY_STOP_TIMEOUT=${CUBBY_STOP_TIMEOUT:-5min} "$cubby_program" stop || true
          "$cubby_program" stats || true
          cubby_publish || true
          CUBBY_STOP_TIMEOUT=0 "$cubby_program" stop || true
        fi
        rm -rf "$cubby_folder" || true
      }

      cubby_required=$(printf %s "${CUBBY_CI_REQUIRED:-true}" | tr '[:upper:]' '[:lower:]')
      [ "$cubby_required" = true ] || [ "$cubby_required" = false ] ||
        cubby_fail "CUBBY_CI_REQUIRED is '$cubby_required', and must be true or false"
      cubby_program=
      cubby_summary=${CI_PROJECT_DIR:-$PWD}/cubby-summary
      case ${CUBBY_CI_PACK-} in
      '' | /*) cubby_pack=${CUBBY_CI_PACK-} ;;
      *) cubby_pack=$PWD/$CUBBY_CI_PACK ;;
      esac
      cubby_folder=$(cd "$(mktemp -d)" && pwd)
      trap cubby_finish EXIT
      trap 'exit 143' TERM
      if [ -n "${CUBBY_CI_ARCHIVE-}" ]; then
        cubby_install
      elif [ -n "${CUBBY_CI_SHA256-}" ]; then
        cubby_fail "a SHA-256 is given, but no archive"
      fi
      cubby_set_variables
      cubby_program=$(command -v cubby) || cubby_fail "cubby is not on PATH, and no archive is given"
      # The figures at the end are to be this job's, also in a store that was restored.
      cubby stats --zero >/dev/null
      cubby start || [ "$cubby_required" = false ] || exit 1
      # A pack that is refused costs only hits, and the job's own replaces it.
      [ ! -e "$cubby_pack" ] || cubby import "$cubby_pack" || true

# GitLab issues the token once, and it ends with the job's timeout. Its audience has to be the server.
.cubby-oidc:
  extends: .cubby
  id_tokens:
    CUBBY_ID_TOKEN:
      aud: $CUBBY_REMOTE
