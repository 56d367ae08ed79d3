#!/usr/bin/env bats
# cubby summary, and the builds that a team server keeps.
# shellcheck disable=SC2016
load helpers
load summary

# Three units, of which a and b include common.h.
write_project() {
  mkdir -p .git
  echo 0123abcd >.git/HEAD
  echo '#define N 1' >common.h
  printf '#include "common.h"\nint main(void) { return N; }\n' >a.c
  printf '#include "common.h"\nint b = N;\n' >b.c
  echo 'int c;' >c.c
  printf '%s\n' 'all:' '	+$(MAKE) app' 'app: a.o b.o c.o' '	true && cubby gcc $^ -o $@' \
    '%.o: %.c' '	cubby gcc -c $< -o $@' >Makefile
}

@test "a run of make is a build, whose misses are grouped by their root cause" {
  write_project
  run -1 cubby summary
  expect_match "$output" "no build is on record"
  make -sB
  echo '#define N 2' >common.h
  echo 'int more;' >>b.c
  : >"$CUBBY_LOG"
  make -sB -j2
  expect_equal "$(says '[.name, .commit, .calls, .hits, .partial, .misses, .bypasses]')" \
    '["make","0123abcd",4,1,0,2,1]'
  expect_equal "$(says '[.causes[] | .cause, .text, .calls]')" '["header_changed","common.h changed",2]'
  expect_equal "$(says '[.passed_through[] | .cause, .calls]')" '["link",1]'
  expect_equal "$(says .saved_ms)" "$(jq -s 'map(.saved_ms) | add' "$CUBBY_LOG")"
  expect_equal "$(says '.slowest[] | select(.source == "b.c") | [.steps[].tool], .peak_bytes')" \
    '["plan","preprocess","gcc"]'$'\n'"$(says '[.slowest[] | select(.source == "b.c").steps[].peak_bytes] | max')"
  expect_equal "$(says '.steps[] | select(.tool == "gcc") | [.runs, .peak_bytes]')" \
    "[2,$(jq -s '[.[].peak_bytes[]?] | max' "$CUBBY_LOG")]"
  [[ $(cubby summary) =~ "1 hit (33.3 %)".*"common.h changed"\ +2\ .*"the command links (app)".*"Slowest units" ]]
  expect_equal "$(says '[.builds[].misses]' --list)" "[2,3]"
  expect_equal "$(says .causes[0].cause "$(says .builds[1].id --list)")" first_compile
}

@test "units share a cause although each has its own values, and another compiler is named before what it brings" {
  needs clang
  echo 'int v;' | tee a.c >b.c
  for round in 1 2; do
    for unit in a b; do CUBBY_BUILD=$round cubby gcc "-DID=$unit$round" "-frandom-seed=$unit$round" -c $unit.c; done
  done
  expect_equal "$(says '[.causes[] | .text, .calls]')" '["flags: the values of -DID, -frandom-seed changed",2]'
  CUBBY_BUILD=c++ cubby g++ -DID=b2 -frandom-seed=b2 -c b.c
  expect_match "$(says '.causes[].text')" "g++ is now used (host compiler)"
  CUBBY_BUILD=3 cubby clang -DID=a2 -frandom-seed=a2 -c a.c
  expect_match "$(says '.causes[].text')" "host compiler changed from gcc"
}

@test "a CI job is shown its own build, also if another job has used the store since" {
  echo 'int v;' >a.c
  GITHUB_RUN_ID=1 RUNNER_NAME=left cubby gcc -c a.c
  GITHUB_RUN_ID=1 GITHUB_JOB=other RUNNER_NAME=right cubby gcc -c a.c
  GITHUB_RUN_ID=2 RUNNER_NAME=left cubby gcc -c a.c
  expect_equal "$(GITHUB_RUN_ID=1 RUNNER_NAME=left says '[.name, .misses]') $(says .name)" '["1",1] 2'
  GITHUB_RUN_ID=3 run -1 cubby summary
  expect_match "$output" "no build of this CI job is on record"
}

@test "a shell script between make and the call does not end the search for the build" {
  write_project
  printf '#!/bin/bash\ncubby "$@"\ntrue\n' >launch
  chmod +x launch
  sed -i 's|cubby gcc -c|./launch gcc -c|' Makefile
  make -sB
  expect_equal "$(says '[.name, .calls]')" '["make",4]'
}

@test "the setting names a build, else the CI job does, also behind a wrapper that clears the variables" {
  echo 'int v;' >a.c
  printf '#!/bin/sh\nexec env -i PATH="$PATH" gcc "$@"\n' >wrapper
  chmod +x wrapper
  export GITHUB_RUN_ID=41 GITHUB_JOB=cuda GITHUB_SHA=abc RUNNER_NAME=gpu-1
  CUBBY_BUILD=nightly cubby gcc -c a.c
  cubby gcc -c a.c
  cubby ./wrapper -c a.c
  expect_equal "$(says '[.name, .ci_job, .commit, .runner, .calls]')" '["cuda 41","41","abc","gpu-1",2]'
  GITHUB_RUN_ATTEMPT=2 cubby gcc -c a.c
  expect_equal "$(says .calls)" 1
  unset "${!GITHUB_@}"

  # Single calls are one build, up to a zeroing. A named one outlasts that, and its daemon.
  cubby gcc -c a.c
  cubby gcc -c a.c
  expect_equal "$(says '[.name, .calls]')" '["",2]'
  cubby stats --zero
  cubby stop
  cubby gcc -c a.c
  CUBBY_BUILD=nightly cubby gcc -c a.c
  kill -KILL "$(cubby stats --json | jq .daemon.pid)"
  expect_equal "$(says '[.builds[] | .name, .calls]' --list)" '["nightly",2,"",1,"",2,"cuda 41",1,"cuda 41",2]'
  cubby gcc -c a.c
  expect_equal "$(says .misses nightly) $(CUBBY_BUILD=nightly says .hits) $(says .calls 41)" "1 1 2"
  CUBBY_BUILD=absent run -1 cubby summary
  expect_match "$output" "no build 'absent' is on record"
  run -2 cubby summary --format pdf
  expect_match "$output" "expected one of text, markdown, json, html, trace"
}

# Only the first two depend on their folder in a way that a prefix map cures.
in_checkout() {
  mkdir -p "$1/.git"
  echo 'int debug;' >"$1/debug.c"
  echo 'const char *file = __FILE__;' >"$1/file.c"
  echo 'const char *data = DATA;' >"$1/macro.c"
  echo 'int covered(void) { return 1; }' >"$1/covered.c"
  echo "int edited_in_$1;" >"$1/edited.c"
  cd "$1" || return
  cubby gcc -g -c "$PWD/debug.c"
  cubby gcc -c "$PWD/file.c"
  cubby gcc -g "-DDATA=\"$PWD/data\"" -c "$PWD/macro.c"
  cubby gcc --coverage -c "$PWD/covered.c"
  cubby gcc -g -c "$PWD/edited.c"
  cd ..
}

@test "paths = relative is said to save the misses that it then does save, and no others" {
  saves "paths = relative" 2 in_checkout
  expect_match "$(CUBBY_DIR=${STORES[0]} cubby summary)" "paths = relative would have made 2 misses hits"
}

with_seed_and_library() {
  cp -L "$(ldd "$(gcc -print-prog-name=cc1)" | awk '/libz\.so/ { print $3 }')" .
  echo "$1" >>libz.so.1
  echo 'int v;' | tee a.c >b.c
  LD_LIBRARY_PATH=$PWD cubby gcc "-frandom-seed=$1" -c a.c
  LD_LIBRARY_PATH=$PWD cubby gcc "-frandom-seed=$1" "-D$1" -c b.c
}

@test "so is relax, and so is compiling no hit again" {
  saves "relax = random_seed, system_libraries" 1 with_seed_and_library
  cubby gcc -c a.c
  CUBBY_VERIFY=1 cubby gcc -c a.c
  expect_equal "$(says '[.savings[] | .setting, .calls]')" '["verify = 0",1]'
}

@test "in every format, a name stays text" {
  name=$'<b id=x>|*a*_`"\e[31m\xff.c'
  echo 'int v;' >"$name"
  CUBBY_BUILD='</title><script>' cubby gcc -c "$name" -o a.o
  expect_equal "$(says .slowest[0].source)" '<b id=x>|*a*_`"\x1b[31m\xff.c'
  expect_match "$(cubby summary)" '<b id=x>|*a*_`"\x1b[31m\xff.c'
  expect_match "$(cubby summary --format=markdown)" '| &lt;b id=x>\|\*a\*\_\`"\\x1b\[31m\\xff.c | miss |'
  cubby summary --format html >page.html
  expect_has '&#60;b id=x&#62;|*a*_`&#34;' page.html
  for text in '<b ' '<script' 'src=' 'href=' 'url('; do expect_lacks "$text" page.html; done
  expect_equal "$(cubby summary --format trace | jq -c '[.traceEvents[] | select(.ph == "X").name[:10]]')" \
    '["<b id=x>|*","plan","preprocess","gcc"]'
}

# api TOKEN METHOD REQUEST FILTER
api() {
  curl --silent --noproxy '*' -H "Authorization: Bearer $(<"$1.token")" -d "$3" \
    "http://$(jq -Rr 'fromjson? | .http // empty' "$BATS_TEST_TMPDIR/cubbyd.log")/api/$2" | jq -rc "$4"
}

lists() { [ "$(api admin Builds "$1" "$2")" = "$3" ]; }

@test "a server has each runner's builds, finds them by job, commit and runner, and compares two" {
  write_project
  cubbyctl token add admin --role admin --file tokens >admin.token
  cubbyctl token add ci --role trusted --file tokens >ci.token
  start_server --workers 0 --http 127.0.0.1:0 --tokens tokens --anonymous-read default
  export CUBBY_TOKEN
  CUBBY_TOKEN=$(<ci.token)
  CI_JOB_ID=1 CI_COMMIT_SHA=aaa CI_RUNNER_DESCRIPTION=left make -sB
  new_client
  CUBBY_TOKEN='' cubby gcc -c c.c
  echo '#define N 2' >common.h
  CI_JOB_ID=2 CI_COMMIT_SHA=bbb CI_RUNNER_DESCRIPTION=right make -sB
  # They come while the daemon runs, and stay when the server restarts.
  poll 600 0.05 lists '{}' '[.builds[] | .ci_job, .writer, .calls]' '["2","ci",4,"1","ci",4]'
  own=$(says '[.hits, .saved_ms, .causes, .slowest, .steps]')
  cubby stop
  stop_server
  cubbyd backup --dir "$BATS_TEST_TMPDIR/server" --to copy
  SERVER_DIR=copy start_server --workers 0 --http 127.0.0.1:0 --tokens tokens

  for request in '{"job": "1"}' '{"commit": "aa"}' '{"runner": "LEFT"}'; do
    lists "$request" '[.total, .builds[].commit]' '[1,"aaa"]'
  done
  lists '{"cause": "header_changed"}' '[.total, .builds[].commit]' '[1,"bbb"]'
  lists '{"cause": "header"}' .total 0
  lists '{"skip": 1, "limit": 1}' '[.total, .builds[].commit]' '[2,"aaa"]'
  read -r after before < <(api admin Builds '{}' '[.builds[].id] | join(" ")')
  expect_equal "$(api admin GetBuild "{\"id\": \"$after\"}" \
    '[(.build | .hits, .saved_ms), (.summary | .causes, .slowest, .steps)]')" "$own"
  api admin CompareBuilds "{\"before\": \"$before\", \"after\": \"$after\"}" \
    '.page.tables[].rows[].cells | join("|")' >rows
  expect_has "Hits|0|1|+1" rows
  expect_has "common.h changed|none|2 units, " rows
  expect_has "c.c|miss, " rows
  expect_equal "$(api admin GetBuild '{"id": "../ledger/head"}' .error)" "there is no build '../ledger/head'"
  expect_match "$(api ci Builds '{}' .error)" "role"
}
