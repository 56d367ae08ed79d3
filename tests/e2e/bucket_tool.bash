# shellcheck shell=bash
# For the tests of proto/bucket, which drive a bucket at $URL through bucket_tool.c.
# shellcheck source=tests/e2e/server.bash
. "${BASH_SOURCE[0]%/*}/server.bash"
# shellcheck source=tests/e2e/buckets.bash
. "${BASH_SOURCE[0]%/*}/buckets.bash"

bucket() { "$BIN_DIR/../tests/bucket_tool" "$URL" "$@"; }

# gives COMMAND PATTERN [COMMAND PATTERN...] runs the commands on one open bucket.
gives() {
  local commands=() patterns=() said i
  while [ $# -gt 0 ]; do
    commands+=("$1") patterns+=("$2")
    shift 2
  done
  SAID=$(bucket "${commands[@]}") || return
  mapfile -t said <<<"$SAID"
  for i in "${!commands[@]}"; do
    # shellcheck disable=SC2053 # It is a pattern.
    [[ ${said[i]-} != ${patterns[i]} ]] || continue
    echo "'${commands[i]}' on $URL gave '${said[i]-}', expected '${patterns[i]}'" >&2
    return 1
  done
}

same() { [ "$1" = "$2" ] || { echo "got '$1', expected '$2'" >&2 && false; }; }
noise() { head -c "$2" /dev/urandom >"$1"; }
hash_of() { sha256sum "$1" | cut -c 1-64; }
version_of() { bucket "get $1 version" | cut -d ' ' -f 2; }

# start_mock sets MOCK to the URL of a mock_aws.py.
start_mock() {
  mkdir mock
  : >mock/rules
  python3 -S "$BATS_TEST_DIRNAME/mock_aws.py" "$PWD/mock" 3>&- &
  MOCK_PID=$!
  eventually test -s mock/url
  # shellcheck disable=SC2034 # For the tests.
  MOCK=$(<mock/url)
}

stop_mock() { end_process "${MOCK_PID-}"; }

# rules JQ_OBJECTS replaces the mock's rules, and empties its list of requests.
rules() {
  jq -nc 'def refusal($status; $code): {$status, body: "<Error><Code>\($code)</Code></Error>"}; '"$1" >mock/rules
  : >mock/requests
}

# asked [JQ_FILTER] prints that of each request to the mock, with commas.
asked() { jq -r "${1:-.line}" mock/requests | paste -sd ,; }

# certify makes server.pem for 127.0.0.1, which is its own authority, and likewise client.pem.
certify() {
  local name
  for name in server client; do
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$name" \
      -addext subjectAltName=IP:127.0.0.1 -keyout "$name.key" -out "$name.pem" 2>/dev/null
  done
}
