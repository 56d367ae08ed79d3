#!/usr/bin/env bats
# The release archive, in a system that holds nothing but glibc 2.28 and a compiler.
load helpers
load incident
load buckets
all_need glibc-2.28 sandbox

setup_file() {
  is_here glibc-2.28 || return 0
  ARCHIVE=${TEST_ARCHIVE:-$(BUILD_DIR=$BIN_DIR/.. "$BATS_TEST_DIRNAME/../../ops/release" "$BATS_FILE_TMPDIR")}
  export ARCHIVE UNPACKED=$BATS_FILE_TMPDIR/unpacked
  mkdir "$UNPACKED"
  tar -xzf "$ARCHIVE" -C "$UNPACKED" --strip-components=1
}

teardown() {
  stop_nginx
  cubby_teardown
}

# From now on, cubby, cubbyd, cubbyctl and gcc run in that system, as a user without a name. They see
# the test's own folder, with its etc/ as /etc, and the archive read-only under an awkward path.
enter_old_system() {
  local place='/opt/a b:c' stand_ins=$BATS_TEST_TMPDIR/bin program path ending
  local sysroot=("$TEST_GLIBC"/*-conda-linux-gnu/sysroot)
  ETC=$BATS_TEST_TMPDIR/etc
  mkdir "$stand_ins" "$ETC"
  for program in cubby cubbyd cubbyctl gcc; do
    path=$place/bin/$program ending=()
    [ "$program" != gcc ] || path=/usr/bin/gcc
    [ "$program" != cubbyd ] || ending=(--die-with-parent)
    {
      # shellcheck disable=SC2016 # The stand-in expands these.
      printf '#!/bin/bash\nfor name in ${!CUBBY@}; do kept+=("$name=${!name}"); done\nexec env -i "${kept[@]}" '
      printf '%q ' PATH=/usr/bin "HOME=$HOME" "$REAL_BWRAP" --unshare-user --uid 4321 --gid 4321 \
        "${ending[@]}" --dev /dev --bind /proc /proc --tmpfs /tmp --ro-bind "$ETC" /etc \
        --ro-bind "${sysroot[0]}/lib64" /lib64 --symlink lib64 /lib --ro-bind "$TEST_GLIBC" "$TEST_GLIBC" \
        --symlink "$TEST_GLIBC/bin/$(uname -m)-conda-linux-gnu-gcc" /usr/bin/gcc \
        --ro-bind "$UNPACKED" "$place" --bind "$BATS_TEST_TMPDIR" "$BATS_TEST_TMPDIR" "$path"
      echo '"$@"'
    } >"$stand_ins/$program"
    chmod +x "$stand_ins/$program"
  done
  PATH=$stand_ins:$PATH
}

# Names cubby.example as this machine, and makes server.pem for it. authority.pem has signed that,
# and stranger.pem has not.
certify_name() {
  local name make=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
  echo 'hosts: files' >"$ETC/nsswitch.conf"
  printf '%s cubby.example\n' 127.0.0.1 ::ffff:127.0.0.1 >"$ETC/hosts"
  for name in authority stranger; do
    "${make[@]}" -subj "/CN=$name" -keyout "$name.key" -out "$name.pem" 2>/dev/null
  done
  "${make[@]}" -subj /CN=server -addext subjectAltName=DNS:cubby.example -keyout server.key \
    -out server.pem -CA authority.pem -CAkey authority.key 2>/dev/null
}

# Puts an authority where Red Hat keeps them, and not where the archive's libraries do.
trust() { install -D "$1" "$ETC/pki/tls/certs/ca-bundle.crt"; }

@test "the archive is one small folder that anyone can read, with a licence for every library" {
  [ "$(stat -c %s "$ARCHIVE")" -le 25000000 ]
  expect_equal "$(tar -tzf "$ARCHIVE" | cut -d / -f 1 | sort -u).tar.gz" "${ARCHIVE##*/}"
  expect_equal "$(tar -tzvf "$ARCHIVE" | awk '{ print $1, $2 }' | sort -u | xargs)" \
    "-rw-r--r-- 0/0 -rwxr-xr-x 0/0 drwxr-xr-x 0/0"
  expect_equal "$(cd "$UNPACKED/bin" && echo *)" "cubby cubbyctl cubbyd"
  licences=$UNPACKED/share/doc/cubby/licenses
  for library in "$UNPACKED"/lib/cubby/{lib*,bwrap}; do
    terms=$(awk -v name="${library##*/}" '$1 == name { print $2 }' "$licences/README")
    grep -qiE 'copyright|licen[cs]e' "$licences/$terms"
  done
  expect_has "Apache License" "$licences/../LICENSE"
}

@test "its cubby is the normal build's, and so hits as fast" {
  [ -z "${TEST_ARCHIVE-}" ] || skip "the archive is from another build"
  strip -o cubby "$BIN_DIR/cubby"
  cmp cubby "$UNPACKED/bin/cubby"
}

@test "it misses and hits, and its library loads into the compiler" {
  enter_old_system
  printf '#include <stdio.h>\n#include "tag.h"\nconst char tag[] = TAG;\n' >a.c
  for tag in one two; do
    echo "#define TAG \"$tag\"" >tag.h
    like_bare miss a.o gcc -c a.c
    like_bare hit a.o gcc -c a.c
  done

  # A pass that the library does not serve would run a second time, without it.
  echo 'int other;' >>a.c
  strace -f -qq -v -e trace=execve -o "$HOME/calls" cubby gcc -c a.c
  expect miss
  expect_equal "$(grep -c 'execve("[^"]*/cc1"' "$HOME/calls")" 2
  expect_equal "$(grep -c 'execve("[^"]*/cc1".*LD_PRELOAD=' "$HOME/calls")" 2
}

@test "an output that the old realpath() looks at first is stored" {
  enter_old_system
  mkdir out
  ln -s out link
  for object in a.o out/a.o link/b.o "$PWD/out/../c.o"; do
    echo "const char tag[] = \"$object\";" >a.c
    like_bare miss "$object" gcc -MD -c a.c -o "$object"
    like_bare hit "$object" gcc -MD -c a.c -o "$object"
  done
}

@test "the old realpath() leaves the same inputs with and without the library, and none above the project" {
  enter_old_system
  mkdir -p first/app/{.git,include}
  printf '#include <stdio.h>\n#include <t.h>\n' >first/app/a.c
  touch first/app/include/t.h
  compile() (cd "$1/app" && cubby gcc -isystem "$PWD/include" -c "$PWD/a.c")
  export CUBBY_PATHS=relative
  compile first
  key=$(last .key)
  cubby clear
  (ulimit -f 60000 && compile first)
  expect miss
  expect_equal "$(last .key)" "$key"
  mv first second
  compile second
  expect_equal "$(last .found_by)" manifest
}

@test "its server runs a step on a worker, and shares it" {
  enter_old_system
  printf '#include <stdio.h>\nint remote;\n' >a.c
  expect_remote_build
  cubbyctl status
}

@test "it finds a server by name, and believes only the system's authorities" {
  enter_old_system
  certify_name
  start_server --workers 0 --listen cubby.example:0 --tls-cert server.pem --tls-key server.key
  CUBBY_REMOTE=grpcs://cubby.example:${CUBBY_REMOTE##*:}
  run -1 cubbyctl status
  expect_match "$output" "package ca-certificates is missing"
  run -1 cubby start
  expect_match "$output" "cure: install that package, or set CUBBY_TLS_CA"
  trust stranger.pem
  run -1 cubbyctl status
  trust authority.pem
  cubbyctl status
  echo 'int shared;' >a.c
  like_bare miss a.o gcc -c a.c
  new_client
  like_bare hit a.o gcc -c a.c
}

@test "it shares through an https bucket, and believes only the system's authorities" {
  enter_old_system
  certify_name
  start_nginx "ssl_certificate $PWD/server.pem; ssl_certificate_key $PWD/server.key;"
  export CUBBY_REMOTE=${NGINX_URL/127.0.0.1/cubby.example}
  run -1 cubby start
  expect_match "$output" "cure: install that package, or set CUBBY_TLS_CA"
  trust stranger.pem
  new_client
  run -1 cubby start
  expect_match "$output" "SSL certificate problem"
  trust authority.pem
  new_client
  echo 'int shared;' >a.c
  like_bare miss a.o gcc -c a.c
  mkdir -p "$ETC/ssl/certs"
  new_client
  mv "$ETC/pki/tls/certs/ca-bundle.crt" "$ETC/ssl/certs/ca-certificates.crt" # As on Debian.
  like_bare hit a.o gcc -c a.c
}

@test "its server audits a forged object, and tells a webhook over TLS" {
  enter_old_system
  certify_name
  trust authority.pem
  python3 "$BATS_TEST_DIRNAME/catch_tls_post.py" server.pem server.key "$HOME/port" >"$HOME/body" 3>&- &
  local listener=$!
  await test -s "$HOME/port"
  CUBBYD_WEBHOOK=https://cubby.example:$(<"$HOME/port")/ start_team --audit-share 1
  write_unit
  poison_unit
  wait "$listener"
  expect_equal "$(jq -r '"\(.event) \(.report.verdict)"' "$HOME/body")" "report_opened tampering"
}

@test "it works through links, whatever libraries the build names, and makes way for an upgrade" {
  mkdir prefix links bad
  tar -xzf "$ARCHIVE" -C prefix --strip-components=1
  ln -s "$PWD"/prefix/bin/* links
  PATH=$PWD/links:$PATH
  echo broken >bad/libstdc++.so.6
  LD_LIBRARY_PATH=$PWD/bad cubbyd --version
  pid=$(cubby stats --json | jq .daemon.pid)
  expect_equal "$(<"/proc/$pid/comm")" cubbyd
  expect_equal "$(grep -o '/.*\.so.*' "/proc/$pid/maps" | grep -v "^$PWD/prefix/")" ""
  tar -xzf "$ARCHIVE" -C prefix --strip-components=1
  poll 300 0.1 grep -q 'program replaced' "$CUBBY_DIR/cubbyd.log"
}

@test "a program that was copied out of it says what is wrong" {
  cp "$UNPACKED/bin/cubbyd" .
  run -127 ./cubbyd --version
  expect_match "$output" "Unpack the whole archive"
}

@test "the source compiles against the headers of glibc 2.28 and Linux 4.18" {
  # Other libraries' headers come from this system, and only where the old one has none.
  jq -r --arg cc "$TEST_GLIBC/bin/$(uname -m)-conda-linux-gnu-gcc" --arg arch "$(uname -m)" '.[]
    | select(.command | contains("-Wconversion")) | .command | sub("^[^ ]+"; $cc) | sub(" -o [^ ]+"; "")
    + " -fsyntax-only -idirafter /usr/include -idirafter /usr/include/\($arch)-linux-gnu"' \
    "$BIN_DIR/../compile_commands.json" >commands
  [ "$(wc -l <commands)" -gt 200 ]
  bash -e commands
}
