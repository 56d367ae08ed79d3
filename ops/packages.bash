# shellcheck shell=bash
# Installs what the scripts in this folder need.

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "there is no sudo. Run this as root first: $*"
  fi
}

apt_get() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

missing_packages() {
  local package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == ?i* ]] || echo "$package"
  done
}

# One unreachable source fails the update, though the others may have all that is needed.
update_package_lists() {
  apt_get update || echo "${0##*/}: going on with the package lists at hand" >&2
}

# need_packages NAME... installs those of the Debian or Ubuntu packages that are missing.
need_packages() {
  local missing
  if ! command -v dpkg-query >/dev/null; then
    echo "${0##*/}: this is not Debian or Ubuntu; install the equivalents of: $*" >&2
    return 0
  fi
  mapfile -t missing < <(missing_packages "$@")
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  update_package_lists
  apt_get install -y --no-install-recommends "${missing[@]}"
}

need_build_packages() {
  need_packages build-essential cmake ninja-build pkg-config bubblewrap jq \
    libgrpc-dev libabsl-dev libc-ares-dev libre2-dev zlib1g-dev \
    libprotobuf-c-dev libprotobuf-dev protobuf-c-compiler protobuf-compiler \
    libcmocka-dev libinih-dev libjansson-dev liblmdb-dev libmicrohttpd-dev libssl-dev \
    libelf-dev liblz4-dev libxxhash-dev libzstd-dev
}

# offered_packages NAME... prints those that this release of the system has.
offered_packages() {
  local package
  command -v apt-cache >/dev/null || return 0
  [ -n "$(apt-get indextargets)" ] || update_package_lists >&2
  for package; do
    [[ $(LC_ALL=C apt-cache policy "^${package//+/[+]}\$") != *"Candidate: "[0-9]* ]] || echo "$package"
  done
}

# conda_prefix PREFIX SPEC... makes PREFIX hold these conda-forge packages, or fails.
conda_prefix() {
  local prefix=$1
  shift
  [ "$(cat "$prefix/.specs" 2>/dev/null)" != "$*" ] || return 0
  command -v micromamba >/dev/null || return 1
  echo "Installing $* in $prefix"
  rm -rf "$prefix"
  micromamba create --quiet -y -p "$prefix" -c conda-forge "$@" && echo "$*" >"$prefix/.specs"
}

need_conda_prefix() {
  conda_prefix "$@" || die "cannot install ${*:2} from conda-forge. That needs micromamba on PATH."
}
