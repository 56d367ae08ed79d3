#!/usr/bin/env bats
# explain, stats and config.
load helpers

setup() {
  cubby_setup
  mkdir near far
  echo '#define VALUE 1' >far/a.h
  printf '#include <a.h>\nint value = VALUE;\n' >a.c
  CONFIG=$HOME/.config/cubby/config
  mkdir -p "${CONFIG%/*}"
}

compile() { cubby gcc -Inear -Ifar -c a.c "$@"; }
setting() { cubby config --json | jq -r ".$1.value"; }

@test "explain names the header, the source, the flag and the variable that changed" {
  compile
  expect_match "$(cubby explain)" "first compile"
  echo '#define VALUE 2' >far/a.h
  compile
  expect_match "$(cubby explain)" "far/a.h changed"
  echo '#define VALUE 3' >near/a.h
  compile
  expect_match "$(cubby explain)" "near/a.h is now read in place of far/a.h"
  echo 'int more;' >>a.c
  compile -O1
  expect_match "$(cubby explain)" "a.c changed"
  compile -O2
  expect_match "$(cubby explain)" "-O2 here, -O1 in the previous compile"
  CPATH=far cubby gcc -O2 -c a.c
  expect_match "$(cubby explain)" "CPATH=far"
}

@test "explain names the option that prevented caching" {
  compile -ftime-report 2>/dev/null
  expect_match "$(cubby explain)" "passed through"
  expect_match "$(cubby explain)" "'-ftime-report'"
}

@test "explain finds a compile by its source or object, also after the daemon has stopped" {
  compile
  compile
  echo 'int b;' >b.c
  cubby gcc -c b.c
  cubby stop
  for name in a.c ./a.o "$PWD/a.c"; do
    expect_equal "$(cubby explain --json "$name" | jq -r .outcome)" hit
  done
  expect_equal "$(cd / && cubby explain --json b.c | jq -r .outcome)" miss
  run -1 cubby explain absent.c
  expect_match "$output" "no compile of absent.c is on record"
}

@test "stats groups misses by reason and shows the time saved" {
  printf '#include <regex>\n' >slow.cpp
  cubby g++ -c slow.cpp
  cubby g++ -c slow.cpp
  saved=$(last .saved_ms)
  compile
  echo '#define VALUE 2' >far/a.h
  compile
  cubby gcc -shared a.o -o a.so
  expect_equal "$(cubby stats --json | jq -c '[.hit, .miss, .bypass, .saved_ms, .miss_reasons, .bypass_reasons]')" \
    "[1,3,1,$saved,{\"first_compile\":2,\"header_changed\":1},{\"link\":1}]"
  [[ $(cubby stats --zero) =~ "header or other input changed"\ +1.*"Time saved" ]]
  expect_equal "$(cubby stats --json | jq .miss)" 0
}

@test "a config file is read as people type it" {
  printf '\xef\xbb\xbf# settings\r\n[cubby]\r\n  Max-Size = "10 GiB"  # plenty\r\nREMOTE: 127.0.0.1:1\r\n' >"$CONFIG"
  printf "read_only=YES\r\nexport CUBBY_PATHS='Relative'\r\nroot = ~/my project" >>"$CONFIG"
  run -0 --separate-stderr cubby config --json
  # shellcheck disable=SC2154
  expect_equal "$stderr" ""
  expect_equal "$(jq -r '[.max_size, .remote, .read_only, .paths, .root | .value] | join("|")' <<<"$output")" \
    "10737418240|grpc://127.0.0.1:1|true|relative|$HOME/my project"
  expect_equal "$(jq -r .max_size.from <<<"$output")" "$CONFIG:3"
  expect_equal "$(CUBBY_MAX_SIZE=' 1.5g ' setting max_size)" $((3 << 29))
}

@test "an unknown key or a bad value is named with its place, and the build still runs" {
  printf 'max_sise = 5G\n\nexec = remot\njust words\npaths = relative\n' >"$CONFIG"
  CUBBY_REMOT=x run -0 compile
  expect_match "$output" "$CONFIG:1: unknown setting 'max_sise'; the nearest is 'max_size'"
  expect_match "$output" "$CONFIG:3: bad value 'remot' for 'exec': expected one of local, remote, auto"
  expect_match "$output" "$CONFIG:4: expected 'key = value'"
  expect_match "$output" "CUBBY_REMOT: unknown setting 'CUBBY_REMOT'; the nearest is 'remote'"
  expect miss
  expect_equal "$(setting paths 2>/dev/null)" relative
  CUBBY_MAX_SIZE=0 run -0 compile
  expect_match "$output" "max_size cannot be 0"
}

@test "config shows each kind of value so that it reads back the same" {
  export CUBBY_VERIFY=0.05 CUBBY_REMOTE_TIMEOUT=1500ms CUBBY_JOBS=3 CUBBY_IDLE_TIMEOUT=600
  cubby config >shown
  expect_equal "$(sed -nE 's/^(remote_timeout|verify|jobs|idle_timeout) *= (.*[^ ]) *#.*/\2/p' shown | paste -sd,)" \
    "1500 ms,0.05,3,10 min"
  expect_equal "$(env -i CUBBY_CONFIG=shown "$BIN_DIR/cubby" config --json | jq -c 'map_values(.value)')" \
    "$(cubby config --json | jq -c 'map_values(.value)')"
}

@test "each command has help with an example, and names what is wrong with its arguments" {
  names=$(cubby --help | sed -nE 's/^  cubby ([a-z]+) .*  .*/\1/p')
  expect_match "$names" stats
  for name in $names; do
    run -0 cubby help "$name"
    expect_match "${lines[-1]}" "cubby $name"
    run -2 cubby "$name" --verbose
    expect_equal "${lines[0]}" "cubby $name: unknown option '--verbose'"
  done
  run -2 cubby config max_size=5G
  expect_equal "${lines[0]}" "cubby config: unexpected argument 'max_size=5G'"
  run -2 cubby -z
  expect_equal "$output" "cubby: unknown option '-z'; use 'cubby stats --zero'"
  expect_equal "$(cubby stats --zero --json | jq .hit)" 0
}

@test "a token is never shown" {
  expect_equal "$(CUBBY_TOKEN=very-secret setting token)" "(set)"
}

@test "disable runs the command as it is" {
  CUBBY_DISABLE=true like_bare bypass a.o gcc -Ifar -c a.c
  [ ! -e "$CUBBY_DIR" ]
}

@test "the manual lists every setting" {
  names=$(cubby config --json | jq -r 'keys[]')
  expect_match "$names" max_size
  for name in $names; do
    expect_has "\`$name\`" "$BATS_TEST_DIRNAME/../../docs/settings.md"
  done
}
