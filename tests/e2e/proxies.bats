#!/usr/bin/env bats
# A remote behind an HTTP proxy. Only the proxy knows the name cache.invalid. The rules for choosing
# a proxy are tested in unit/common/proxy_test.c.
# shellcheck disable=SC2030,SC2031
load helpers

setup() {
  cubby_setup
  PROXIES=()
  echo 'int a;' >a.c
}

teardown() {
  cubby_teardown || return
  kill "${PROXIES[@]}"
}

# start_proxy NAME [USER:PASSWORD] sets PROXY to its address. The file NAME lists its requests.
start_proxy() {
  python3 "$BATS_TEST_DIRNAME/connect_proxy.py" "${@:2}" >"$1" 2>/dev/null 3>&- &
  PROXIES+=("$!")
  poll 400 0.05 test -s "$1"
  PROXY=127.0.0.1:$(head -n 1 "$1")
}

behind_proxy() { echo "${CUBBY_REMOTE/127.0.0.1/cache.invalid}"; }

@test "results are shared through a proxy that wants a password, and no message shows it" {
  start_server --workers 0
  start_proxy requests "ann@corp:se#cret"
  CUBBY_REMOTE=$(behind_proxy)
  export HTTPS_PROXY=http://ann%40corp:se#cret@$PROXY/
  like_bare miss a.o gcc -c a.c
  new_client
  like_bare hit a.o gcc -c a.c
  expect_has "${CUBBY_REMOTE#grpc://}" requests
  cubbyctl status

  HTTPS_PROXY=http://ann:stale@$PROXY run -1 cubby doctor
  [[ $output == *"through the proxy $PROXY: "*407*"cure: the proxy wants a login"* ]]
  [[ $output != *stale* ]]
  HTTPS_PROXY=socks5://ann:stale@$PROXY run -1 cubby doctor
  expect_match "$output" "the proxy $PROXY is not http://HOST:PORT"
  [[ $output != *stale* ]]
  expect_lacks stale "$CUBBY_DIR/cubbyd.log"
}

@test "one daemon follows each caller's variables, and never diverts loopback" {
  start_server --workers 0
  start_proxy first
  first=$PROXY
  start_proxy second
  grpc_proxy=http://$first http_proxy=http://$first no_proxy=cache.invalid cubby doctor
  daemon=$(cubby stats --json | jq .daemon.pid)
  expect_equal "$(wc -l <first)" 1

  CUBBY_REMOTE=$(behind_proxy) http_proxy=$PROXY cubby doctor
  expect_has cache.invalid second
  expect_equal "$(wc -l <first)" 1
  CUBBY_REMOTE=$(behind_proxy) http_proxy=$PROXY grpc_proxy=$first cubby doctor
  expect_has cache.invalid first
  expect_equal "$(cubby stats --json | jq .daemon.pid)" "$daemon"
}

@test "a server reaches its upstream through a proxy, and checks its certificate by name" {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=cache.invalid \
    -addext subjectAltName=DNS:cache.invalid -keyout key.pem -out cert.pem 2>/dev/null
  start_proxy requests
  start_server --workers 0 --tls-cert cert.pem --tls-key key.pem
  PROXIES+=("$SERVER_PID")
  upstream=grpcs://cache.invalid:${CUBBY_REMOTE##*:}
  export https_proxy=http://$PROXY
  CUBBY_REMOTE=$upstream CUBBY_TLS_CA=$PWD/cert.pem like_bare miss a.o gcc -c a.c
  new_client
  rm "$BATS_TEST_TMPDIR/cubbyd.log"
  SERVER_DIR=$PWD/near start_server --workers 0 --upstream "$upstream" --upstream-ca cert.pem
  like_bare hit a.o gcc -c a.c
}
