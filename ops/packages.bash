# shellcheck shell=bash
# Installs what the scripts in this folder need.

# For what a build needs and the system's packages cannot install.
# shellcheck disable=SC2034 # For the scripts that read this file.
BUILD_TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/cubby-build-tools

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

# What cmake/Libraries.cmake looks for, and what gRPC's own pkg-config file asks for.
LIBRARY_PACKAGES=(libgrpc-dev libabsl-dev libc-ares-dev libre2-dev libcjose-dev
  libcurl4-openssl-dev libelf-dev libexpat1-dev libinih-dev libjansson-dev liblmdb-dev liblz4-dev
  libmicrohttpd-dev libprotobuf-c-dev libssl-dev libxxhash-dev libzstd-dev zlib1g-dev)

need_build_packages() {
  need_packages build-essential cmake ninja-build pkg-config bubblewrap jq libcmocka-dev \
    libprotobuf-dev protobuf-c-compiler protobuf-compiler "${LIBRARY_PACKAGES[@]}"
}

# unpack_packages ARCHITECTURE FOLDER PACKAGE... makes FOLDER hold the packages and their
# dependencies, for any processor. It installs nothing and runs none of their scripts. dpkg-query
# can read the folder's var/lib/dpkg.
unpack_packages() {
  local folder=$2 state=$2.apt wanted deb package
  local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State=$state"
    -o Dir::State::status=/dev/null -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$state"/{lists,archives}/partial
  "${apt[@]}" update || true # One unreachable source fails it.
  # With their versions, so that a security update is not missed.
  wanted=$("${apt[@]}" install --simulate --no-install-recommends "${@:3}" | grep ^Inst) ||
    die "this system's package sources have nothing for $1. Build on that processor, or on Debian."
  [ "$(cat "$folder/.packages" 2>/dev/null)" != "$wanted" ] || return 0

  echo "Unpacking packages for $1 in $folder"
  rm -rf "$folder" "$state"/archives/*.deb
  mkdir -p "$folder"/usr/{bin,lib,lib64,sbin} "$folder/var/lib/dpkg/info"
  ln -s usr/{bin,lib,lib64,sbin} "$folder"
  "${apt[@]}" install -y --download-only --no-install-recommends "${@:3}"
  for deb in "$state"/archives/*.deb; do
    package=$(dpkg-deb --field "$deb" Package)
    dpkg-deb --fsys-tarfile "$deb" |
      tar -xv --keep-directory-symlink --no-same-owner -C "$folder" --exclude='*/lib/modules' |
      cut -c 2- >"$folder/var/lib/dpkg/info/$package.list"
    printf 'Status: install ok unpacked\n%s\n\n' "$(dpkg-deb --field "$deb")" >>"$folder/var/lib/dpkg/status"
    rm "$deb"
  done
  find "$folder" -type l -lname '/*' -printf '%l\t%p\n' | while IFS=$'\t' read -r target link; do
    ln -sfnr "$folder$target" "$link"
  done
  echo "$wanted" >"$folder/.packages"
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

# unpack_nginx FOLDER does not install the package, which would start a server on port 80. Before
# Debian 12, the program is in nginx-light.
unpack_nginx() {
  [ ! -x "$1/usr/sbin/nginx" ] || return 0
  local packages package
  mapfile -t packages < <(offered_packages nginx nginx-light)
  [ ${#packages[@]} -gt 0 ] && mkdir -p "$1" || return
  (cd "$1" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "${packages[@]}") || return
  for package in "$1"/*.deb; do
    dpkg-deb --extract "$package" "$1" && rm "$package"
  done
  "$1/usr/sbin/nginx" -v
}

# conda-forge's gcc with glibc 2.28, which it both runs on and compiles for.
CONDA_PLATFORM=linux-$(uname -m | sed s/x86_64/64/)
# shellcheck disable=SC2034 # For the scripts that read this file.
OLD_GLIBC_PACKAGES=("gcc_impl_$CONDA_PLATFORM=14" "sysroot_$CONDA_PLATFORM=2.28")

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
