#!/usr/bin/env bats
# The settings that a project commits, in .cubby.conf.
# shellcheck disable=SC2016,SC2154 # Scripts expand their own text, and `run` sets $stderr.
load helpers
load script_helpers

setup() {
  cubby_setup
  TOP=$PWD
  mkdir -p app/.git app/src bin build
  echo 'const char *file = __FILE__;' >app/src/a.c
  echo 'paths = relative' >app/.cubby.conf
}

origin() { cubby config --json | jq -r ".$1 | \"\(.value) \(.from)\""; }

# names TEXT OUTCOME [COMPILER] compiles the source by its full path, and checks its __FILE__.
names() {
  cubby "${3:-gcc}" -c "$TOP/app/src/a.c" -o a.o
  expect "$2"
  expect_equal "$(strings a.o | grep '/a\.c$')" "$1"
}

@test "the file applies to the project's sources from any directory, and config shows its line" {
  cd build
  names ./src/a.c miss
  expect_equal "$(origin paths)" "exact default"
  cd ../app/src
  expect_equal "$(origin paths)" "relative $TOP/app/.cubby.conf:1"
  echo 'paths = exact' >.cubby.conf
  expect_equal "$(origin paths)" "exact $TOP/app/src/.cubby.conf:1"
}

@test "two checkouts with the file share an object that names its source" {
  cp -r app copy
  (cd app && cubby gcc -g -c "$PWD/src/a.c")
  expect miss
  (cd copy && cubby gcc -g -c "$PWD/src/a.c")
  expect hit
  cmp app/a.o copy/a.o
}

@test "the file is found for a source in a response file, and for one that CMake generated elsewhere" {
  echo "-c $TOP/app/src/a.c" >options
  (cd app && cubby gcc @../options)
  expect_equal "$(strings app/a.o | grep '/a\.c$')" ./src/a.c
  printf '# A cache.\nCMAKE_HOME_DIRECTORY:INTERNAL=%s\n' "$TOP/app" >build/CMakeCache.txt
  cp app/src/a.c build/made.c
  (cd build && cubby gcc -c "$PWD/made.c")
  expect_equal "$(strings build/made.o | grep '/made\.c$')" ./made.c
}

@test "an edit of the file takes effect on what would be a direct hit, also behind a wrapper" {
  script bin/cc 'exec env -i PATH="$PATH" gcc "$@"'
  for compiler in gcc bin/cc; do
    cubby clear
    echo 'paths = relative' >app/.cubby.conf
    names ./src/a.c miss "$compiler"
    names ./src/a.c hit "$compiler"
    expect_equal "$(last .found_by)" recall
    touch -r app/.cubby.conf earlier
    echo 'paths = exact   ' >app/.cubby.conf
    touch -r earlier app/.cubby.conf
    names "$TOP/app/src/a.c" miss "$compiler"
    echo 'paths = relative' >app/src/.cubby.conf
    names ./src/a.c hit "$compiler"
    rm app/src/.cubby.conf app/.cubby.conf
    names "$TOP/app/src/a.c" hit "$compiler"
  done
}

@test "a stricter line in the file is not answered with a direct hit from before it" {
  for line in 'check = contents' 'require = worker'; do
    echo 'paths = relative' >app/.cubby.conf
    cubby gcc -c app/src/a.c
    cubby gcc -c app/src/a.c
    expect_equal "$(last .found_by)" recall
    echo "$line" >>app/.cubby.conf
    cubby gcc -c app/src/a.c
    [ "$(last .found_by)" != recall ]
  done
}

@test "the file holds for a wrapper that compiles a copy elsewhere, and is complained of once" {
  echo 'colour = red' >>app/.cubby.conf
  script bin/copying 'cp "$2" build/copy.c; cd build; exec gcc -c "$PWD/copy.c"'
  run -0 cubby bin/copying -c app/src/a.c
  expect_equal "$(grep -c colour <<<"$output")" 1
  expect_equal "$(strings build/copy.o | grep '/copy\.c$')" ./copy.c
  # Only the wrapper knows this source.
  script bin/knowing 'exec gcc -c "$PWD/app/src/a.c"'
  run -0 cubby bin/knowing
  expect_equal "$(grep -c colour <<<"$output")" 1
  expect_equal "$(strings a.o | grep '/a\.c$')" ./src/a.c
}

@test "the user's own file and variables win, even with the default's value" {
  cd app
  echo 'check = contents' >>.cubby.conf
  expect_equal "$(CUBBY_PATHS=exact origin paths)" "exact CUBBY_PATHS"
  mkdir -p ~/.config/cubby
  echo 'paths = exact' >~/.config/cubby/config
  expect_equal "$(origin paths)" "exact $HOME/.config/cubby/config:1"
  expect_equal "$(origin check)" "contents $TOP/app/.cubby.conf:2"
  sed -i /check/d .cubby.conf
  names "$TOP/app/src/a.c" miss
}

@test "the file can set four settings, and every other is refused by name and line" {
  cd app
  unset CUBBY_LOG
  cubby config --json >before
  expect_equal "$(jq -r 'map_values(select(.project)) | keys | join(" ")' before)" \
    "check paths require split_hip"
  jq -r 'map_values(select(.project | not)) | keys[] | "\(.) = 1"' before >>.cubby.conf
  echo 'export CUBBY_TOKEN="very-secret"' >>.cubby.conf
  run -0 --separate-stderr cubby config --json
  expect_equal "$output" "$(cat before)"
  expect_equal "$(grep -c "a project's file cannot set" <<<"$stderr")" "$(($(wc -l <.cubby.conf) - 1))"
  expect_match "$stderr" "$PWD/.cubby.conf:$(wc -l <.cubby.conf): a project's file cannot set 'token'"
  [[ $stderr != *very-secret* ]]
  run -1 cubby start
  run -0 cubby gcc -c src/a.c
  expect_match "$output" "cannot set 'remote', only require, paths, split_hip, check"
}

@test "a file saved on Windows is read, and a link in its place is not followed" {
  cd app
  printf '\xef\xbb\xbf# Shared\r\n[cubby]\r\nPaths = "Relative"  ; for CI\r\nsplit-hip: yes' >.cubby.conf
  expect_equal "$(origin paths 2>&1)" "relative $PWD/.cubby.conf:3"
  expect_equal "$(origin split_hip 2>&1)" "true $PWD/.cubby.conf:4"
  mv .cubby.conf ../elsewhere
  ln -s ../elsewhere .cubby.conf
  run -0 origin paths
  expect_equal "$output" "cubby: $PWD/.cubby.conf is ignored, because it is no plain file"$'\nexact default'
}

@test "another user's file counts in that user's checkout, and not in a folder above one's own" {
  [ "$(id -u)" = 0 ] || skip "only root can make a file of another user"
  chown -R 12345 app
  names ./src/a.c miss
  mv app/.cubby.conf .
  chown -R 0 app
  run -0 names "$TOP/app/src/a.c" miss
  expect_equal "$output" ""
  cd app
  run -0 cubby doctor
  expect_match "$output" "$TOP/.cubby.conf is ignored, because it belongs to another user"
}
