#!/usr/bin/env bats
# cubbyd and cubbyctl as an operator meets them.

bats_require_minimum_version 1.5.0
load server

# refused WORDS FLAG...
refused() {
  run ! cubbyd "${@:2}"
  [[ $output == "cubbyd: "*"$1"* && ${#lines[@]} == 1 ]] || {
    echo "$output"
    return 1
  }
}

# certify NAME makes NAME.pem and NAME.key, signed by the authority that SIGNER names, if any.
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.pem" \
    ${SIGNER:+-CA "$SIGNER.pem" -CAkey "$SIGNER.key"} 2>/dev/null
}

status_field() {
  cubbyctl status --json | jq -r ".$1"
}

@test "every setting, command and metric is in the manual" {
  local docs=$BATS_TEST_DIRNAME/../../docs name count=0
  for name in $(cubbyd --help | grep -oP '^  (--|CUBBYD_)\K[\w-]+' | tr 'A-Z-' 'a-z_'); do
    [ "$name" = help ] || grep -q "\`$name\`" "$docs/server.md" || {
      echo "$name"
      return 1
    }
    count=$((count + 1))
  done
  [ "$count" -gt 30 ]
  cubbyctl --help | grep -oP '^  \Kcubbyctl( [a-z]+)+' >commands
  while read -r name; do grep -qF "$name" "$docs/operations.md"; done <commands
  start_server one
  fetch one /metrics | awk '$2 == "TYPE" { print $3 }' | sort >served
  grep -ohP '\bcubby_[a-z_]+' "$docs/operations.md" | sort -u | diff served -
  grep -rohP '\bcubby_[a-z_]+' "$docs"/../ops/{prometheus,grafana} | sort -u >used
  [[ -s served && -s used && -z $(comm -13 served used) ]]
  [[ $(cubbyd --version) == "cubbyd "[0-9]* && $(cubbyctl --version) == "cubbyctl "[0-9]* ]]
}

@test "bad settings get one line that names the cause" {
  refused "--dir DIR is needed"
  refused "--listen HOST:PORT is needed" --dir d
  refused "is not HOST:PORT" --dir d --listen 9092
  refused "the nearest is 'workers'" --wokers 2
  refused "expected a whole number" --workers many
  refused "--dir needs a value" --dir --listen 127.0.0.1:0
  refused "set CUBBYD_UPSTREAM_TOKEN" --upstream-token secret
  refused "a namespace's name" --dir d --listen 127.0.0.1:0 --namespaces ../up
  refused "cannot open nowhere" --dir d --listen 127.0.0.1:0 --tokens nowhere
  printf 'cubby-tokens 1\n\0\n' >damaged
  refused "NUL byte" --dir d --listen 127.0.0.1:0 --tokens damaged
  refused "actions could read" --dir d --listen 127.0.0.1:0 --workers 1 --host-paths "$PWD"
  touch file
  refused "Not a directory" --local --dir file/d
  printf 'dir = d\nmax_size = much\n' >config
  refused "config:2: bad value 'much'" --config config
  start_server one
  refused "another cubbyd is using one" --dir one --listen 127.0.0.1:0
  refused "Address already in use" --dir two --listen "$(address_of one)"
}

@test "without authentication the server stays on loopback" {
  refused "--allow-unauthenticated" --dir d --listen 0.0.0.0:0
  refused "--http 0.0.0.0:0 is beyond loopback" --dir d --listen 127.0.0.1:0 --http 0.0.0.0:0
  [ ! -e d ]
}

@test "tokens are stored hashed, are never logged, and come and go without a restart" {
  first=$(cubbyctl token add first --role trusted --file tokens)
  echo "# a comment" >>tokens
  start_server one --tokens tokens
  run -1 cubbyctl status
  [[ $output == *"needs a token"* ]]
  second=$(cubbyctl token add second --role reader --file tokens)
  [ "$(CUBBY_TOKEN=$first status_field role)" = trusted ]
  [ "$(CUBBY_TOKEN=$second status_field caller)" = second ]

  sed -i '1s/^/\xef\xbb\xbf# Saved on Windows.\r\n/; s/$/ \r/' tokens
  [ "$(CUBBY_TOKEN=$second status_field caller)" = second ]
  cubbyctl token remove first --file tokens
  CUBBY_TOKEN=$first run -1 cubbyctl status
  [[ $output == *"not known"* ]]
  [[ $(cubbyctl token list --file tokens) == *second*reader* ]]
  grep -q "a comment" tokens
  run -1 grep -F -e "$first" -e "$second" tokens one.log
  [ "$(stat -c %a tokens)" = 600 ]

  run -1 cubbyctl token add second --role reader --file tokens
  run -1 cubbyctl token add $'a\nb admin' --role reader --file tokens
  run -1 cubbyctl token add third --role king --file tokens
  echo "nonsense" >>tokens
  CUBBY_TOKEN=$second cubbyctl status
  logged one tokens_faulty
  rm tokens
  CUBBY_TOKEN=$second run -1 cubbyctl status
}

@test "TLS identifies clients by certificate, and SIGHUP renews the server's" {
  certify authority
  certify stranger
  for name in server runner unlisted; do SIGNER=authority certify "$name"; done
  cubbyctl token add runner --role contributor --certificate --file tokens
  cubbyctl token add stranger --role admin --certificate --file tokens
  token=$(cubbyctl token add person --role reader --file tokens)
  refused "does not belong" --dir d --listen 127.0.0.1:0 --tls-cert server.pem --tls-key runner.key
  start_server one --tokens tokens --tls-cert server.pem --tls-key server.key \
    --tls-client-ca authority.pem
  CUBBY_TOKEN=$token run -1 cubbyctl status
  CUBBY_REMOTE=${CUBBY_REMOTE/grpc:/grpcs:}
  CUBBY_TOKEN=$token run -1 cubbyctl status

  CUBBY_TLS_CA=tokens run -1 cubbyctl status
  [[ $output == *"not in PEM format"* ]]
  export CUBBY_TLS_CA=authority.pem
  [ "$(CUBBY_TOKEN=$token status_field role)" = reader ]
  [ "$(CUBBY_TLS_CERT=runner.pem CUBBY_TLS_KEY=runner.key status_field role)" = contributor ]
  CUBBY_TLS_CERT=stranger.pem CUBBY_TLS_KEY=stranger.key run -1 cubbyctl status
  CUBBY_TLS_CERT=unlisted.pem CUBBY_TLS_KEY=unlisted.key run -1 cubbyctl status
  [[ $output == *"'unlisted' has no role"* ]]

  echo 'int answer = 42;' >a.c
  for machine in first second; do
    export CUBBY_DIR=$PWD/$machine
    CUBBY_TLS_CERT=runner.pem CUBBY_TLS_KEY=runner.key CUBBY_LOG=$PWD/calls cubby gcc -c a.c 3>&-
    cubby stop
  done
  [ "$(jq -r .outcome calls | xargs)" = "miss hit" ]

  certify server
  signal_server one HUP
  eventually logged one reloaded
  [ "$(CUBBY_TLS_CA=server.pem CUBBY_TOKEN=$token status_field role)" = reader ]
}

@test "SIGHUP applies a new quota, and a bad file changes nothing" {
  echo "namespaces = team=2M" >config
  start_server one --config config
  export CUBBY_NAMESPACE=team
  [ "$(status_field max_size)" = 2097152 ]
  echo "namespaces = team=3M" >config
  signal_server one HUP
  eventually logged one reloaded
  echo "namespaces = team=lots" >config
  signal_server one HUP
  eventually logged one reload_failed
  metric_is one 'store_quota_bytes{instance_name="team"}' 3145728
  jq -se 'length > 0 and all(has("level") and has("event") and has("time"))' one.log
}

@test "cubbyctl run carries files, output and the exit code, and the metrics count it" {
  start_server one --workers 1
  echo hello >in
  run -3 --separate-stderr cubbyctl run --input in --output out --env "A=b c" -- \
    sh -c 'tr a-z A-Z <in >out; printenv A; echo oh >&2; exit 3'
  [ "$output $(cat out)" = "b c HELLO" ]
  run -1 cubbyctl run -- no-such-program
  [[ $output == *"did not start"*no-such-program* ]]
  run -1 cubbyctl run --platform container-image=x -- true
  [[ $output == *"cannot meet the platform property container-image=x"* ]]
  metric_is one actions_run_total 1
  metric_is one 'calls_total{method="Execute",code="INVALID_ARGUMENT"}' 1
  [ "$(fetch one /healthz)" = ok ]
}

@test "only an action that asks gets the GPU devices" {
  start_server plain --workers 1 --gpu-devices ""
  run -1 cubbyctl run --gpu -- true
  [[ $output == *"this worker has none"* ]]
  # A harmless device under another name stands in for a GPU.
  ln -s /dev/zero /tmp/cubby-gpu-$$
  start_server one --workers 1 --gpu-devices "/tmp/cubby-gpu-$$*"
  run cubbyctl run --gpu -- head -c 3 /tmp/cubby-gpu-$$
  rm /tmp/cubby-gpu-$$
  [ "$status" = 0 ]
  [ "$(status_field 'gpus[0]')" = /tmp/cubby-gpu-$$ ]
  run -1 cubbyctl run -- test -e /tmp/cubby-gpu-$$
}

@test "without a sandbox the server says so, runs nothing, and still caches" {
  mkdir broken
  printf '#!/bin/sh\necho "bwrap: No permissions to create a new namespace" >&2\nexit 1\n' >broken/bwrap
  chmod +x broken/bwrap
  PATH=$PWD/broken:$PATH start_server one --workers 2
  logged one sandbox_unavailable
  [ "$(status_field executes) $(status_field accepts_results)" = "false true" ]
  run -1 cubbyctl run -- touch "$PWD/ran"
  [[ $output == *"runs no actions"*"No permissions"* && ! -e ran ]]
  metric_is one sandbox_broken 1
}

@test "workers run for an ordinary user" {
  [ "$EUID" = 0 ] || skip "the other tests ran as one"
  home=$(mktemp -d /tmp/cubby-user-XXXXXX)
  cp "$BIN_DIR/cubbyd" "$(command -v bwrap)" "$home"
  chown 65534 "$home"
  printf '#!/bin/sh\ncd %s && PATH=.:%s exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"\n' \
    "$home" /usr/bin:/bin >as-nobody
  chmod +x as-nobody
  LAUNCHER=./as-nobody start_server one --workers 1
  echo hello >in
  run cubbyctl run --input in --output out -- sh -c 'mkdir -p a/b; chmod 0 a; cp in out; rm in'
  stop_server one
  [ ! -e "$home/one/worker" ]
  rm -r "$home"
  [ "$status $(cat out)" = "0 hello" ]
}

@test "a seeded toolchain need not be sent" {
  mkdir -p toolchain/bin
  head -c 300000 /dev/urandom >toolchain/bin/compiler
  start_server one --workers 1 --seed toolchain
  eventually logged one seeded
  [ "$(cubbyctl run --input toolchain/bin/compiler -- cksum compiler)" = "$(cd toolchain/bin && cksum compiler)" ]
  [ "$(metric one received_bytes_total)" -lt 2000 ]
}

# send_gzipped SIZE METHOD [CURL_OPTION...] sends a request with a field of that many zeros that no
# method knows, and prints the reply's headers.
send_gzipped() {
  python3 -c 'import gzip, struct, sys
size = int(sys.argv[1])
length = bytes(size >> shift & 127 | (shift < 28) << 7 for shift in range(0, 35, 7))
packed = gzip.compress(b"\x7a" + length + bytes(size))
sys.stdout.buffer.write(struct.pack(">BI", 1, len(packed)) + packed)' "$1" |
    curl --silent --noproxy '*' --http2-prior-knowledge --data-binary @- -o /dev/null -D - \
      -H content-type:application/grpc -H te:trailers -H grpc-encoding:gzip "${@:3}" "http://$(address_of one)/$2"
}

@test "a compressed message is unpacked no further than its caller's limit" {
  local ci
  ci=authorization:Bearer\ $(cubbyctl token add ci --role trusted --file tokens)
  start_server one --tokens tokens
  [[ $(send_gzipped 200000 grpc.health.v1.Health/Check) == *"grpc-status: 0"* ]]
  [[ $(send_gzipped 300000 grpc.health.v1.Health/Check) == *"larger than 262144 bytes"* ]]
  [[ $(send_gzipped 300000 cubby.v1.Admin/Status -H "$ci") == *"grpc-status: 0"* ]]
  [[ $(send_gzipped 17000000 cubby.v1.Admin/Status -H "$ci") == *"a message is larger than 16777216 bytes"* ]]
}

@test "connections beyond the limit are closed, and the others stay" {
  start_server one --max-connections 3
  local address fd held=()
  address=$(address_of one)
  for _ in 1 2 3 4 5; do
    exec {fd}<>"/dev/tcp/${address/://}"
    held+=("$fd")
  done
  eventually metric_is one connections_refused_total 2
  logged one connections_refused
  for fd in "${held[@]}"; do exec {fd}>&-; done
  eventually cubbyctl status
}

@test "more connections than the server may have open files leave it serving" {
  printf '#!/bin/sh\nulimit -n 256 && exec "$@"\n' >few-files
  chmod +x few-files
  LAUNCHER=$PWD/few-files start_server one
  at_most_half_are_open() { ((${#held[@]} - $(metric one connections_refused_total) <= 128)); }
  local address fd held=()
  address=$(address_of one)
  for _ in {1..10}; do
    for _ in {1..30}; do
      exec {fd}<>"/dev/tcp/${address/://}"
      held+=("$fd")
    done
    eventually at_most_half_are_open
  done
  for fd in "${held[@]}"; do exec {fd}>&-; done
  eventually cubbyctl status
}
