#!/usr/bin/env bats
# The wheel and the conda package, each installed outside the checkout.
load ../e2e/helpers

setup_file() {
  export SOURCE TOOLS=$TEST_TOOLS/packaging
  SOURCE=$(realpath "$BATS_TEST_DIRNAME/../..")
  (. "$SOURCE/ops/packages.bash" && need_conda_prefix "$TOOLS" hatchling pip python rattler-build uv)
  BUILT=${TEST_ARCHIVE:-$("$SOURCE/ops/release")}
  export BUILT
  ARCHIVE=$BUILT "$TOOLS/bin/python" -m pip wheel -q --no-index --no-build-isolation \
    --wheel-dir "$BATS_FILE_TMPDIR" "$SOURCE"
}

setup() {
  PREFIX=$BATS_TEST_TMPDIR/prefix
  BIN_DIR=$PREFIX/bin cubby_setup
}

works() {
  expect_equal "$(command -v cubby)" "$PREFIX/bin/cubby"
  echo 'int packaged;' >a.c
  like_bare miss a.o gcc -c a.c
  like_bare hit a.o gcc -c a.c
  echo 'int remote;' >a.c
  expect_remote_build
  cubbyctl status
}

# holds_the_archive FOLDER
holds_the_archive() {
  mkdir unpacked
  tar -xzf "$BUILT" -C unpacked --strip-components=1
  for part in bin/cubby{,d,ctl} lib/cubby libexec/cubby share/doc/cubby; do
    diff -r "unpacked/$part" "$1/$part"
  done
  "$1/libexec/cubby/bwrap" --version
}

@test "pip installs the wheel, and removes all of it" {
  python3 -m venv "$PREFIX"
  pip install -q --no-index "$BATS_FILE_TMPDIR"/cubby-*-py3-none-manylinux_2_28_"$(uname -m)".whl
  holds_the_archive "$PREFIX"
  works
  cubby stop
  # shellcheck disable=SC2034 # For the teardown, which has no cubby to stop.
  STORES=()
  pip uninstall -q -y cubby
  expect_equal "$(find "$PREFIX" -type f -path "$PREFIX/*cubby*")" ""
}

@test "uv installs the wheel as a tool" {
  UV_TOOL_DIR=$PWD/tools UV_TOOL_BIN_DIR=$PREFIX/bin "$TOOLS/bin/uv" tool install --offline \
    --no-index --python "$TOOLS/bin/python" "$BATS_FILE_TMPDIR"/*.whl
  holds_the_archive tools/cubby
  works
}

@test "uv installs the wheel as links into its cache" {
  export UV_CACHE_DIR=$PWD/cache UV_OFFLINE=1
  "$TOOLS/bin/uv" venv --python "$TOOLS/bin/python" "$PREFIX"
  VIRTUAL_ENV=$PREFIX "$TOOLS/bin/uv" pip install --link-mode symlink "$BATS_FILE_TMPDIR"/*.whl
  works
}

@test "pip builds and installs from a git URL, with the system's back end" {
  /usr/bin/python3 -m venv --system-site-packages "$PREFIX"
  pip install -q --no-index --no-build-isolation "git+file://$SOURCE"
  works
}

@test "the conda recipe makes a package that installs" {
  ARCHIVE=$BUILT "$TOOLS/bin/rattler-build" build --recipe "$SOURCE/ops/conda" --output-dir channel \
    --channel "$PWD/channel"
  micromamba create -q -y --offline --override-channels -c "$PWD/channel" -p "$PREFIX" cubby
  holds_the_archive "$PREFIX"
  works
}
