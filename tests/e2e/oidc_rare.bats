#!/usr/bin/env bats
# Further cases for oidc.bats, which the usual suite has no time for.
# shellcheck disable=SC2030,SC2031 # Each test is a subshell.
load helpers
load incident
load oidc

setup_file() {
  make_issuer_key first
  make_issuer_key second
}

setup() {
  cubby_setup
  echo 'int a;' >a.c
}

teardown() {
  stop_issuer
  cubby_teardown
}

@test "a worker's result has the run that asked for it" {
  start_issuer
  export RULES=$PWD/rules
  echo 'cubby-oidc 1' >rules
  start_server --oidc-rules rules --http 127.0.0.1:0
  write_rules github <<<'rule boss admin * repository_id=74 ref=refs/heads/main event_name=push'
  github_job
  cubbyctl run --cache -- true
  expect_equal "$(cubbyctl entries --json | jq -r '.entries[].write | "\(.made_by) \(.oidc.run)"')" "worker 1001"
  # Rules alone turn authentication on, for the dashboard too.
  CUBBY_OIDC=off run -1 cubbyctl status
  expect_match "$output" "needs a token"
  web=$(jq -Rr 'fromjson? | select(.event == "listening").http' "$BATS_TEST_TMPDIR/cubbyd.log")
  for token in anything "$(token_with)"; do
    expect_equal "$(curl -s --noproxy '*' -o /dev/null -w '%{http_code}' -X POST -H "Authorization: Bearer $token" \
      -H 'Content-Type: application/json' -d '{}' "http://$web/api/Overview")" 401
  done
}

@test "refs that differ only past the longest name have scopes of their own" {
  start_github
  long=$(printf 'x%.0s' {1..250})
  for end in 1 2; do
    CUBBY_TOKEN=$(token_with "{\"event_name\": \"pull_request\", \"ref\": \"$long$end\"}")
    export CUBBY_TOKEN
    new_client
    like_bare miss a.o gcc -c a.c
  done
  new_client
  like_bare hit a.o gcc -c a.c
}

@test "keys come only from the issuer itself, over TLS that checks out" {
  openssl req -x509 -key "$BATS_FILE_TMPDIR/second.pem" -subj /CN=issuer -addext subjectAltName=IP:127.0.0.1 -out tls.pem
  start_issuer "$PWD/tls.pem" "$BATS_FILE_TMPDIR/second.pem" 2>/dev/null
  export RULES=$PWD/rules
  AUDIENCE=grpcs://cache github_rules
  token=$(CURL_CA_BUNDLE=tls.pem token_with '{"aud": "grpcs://cache"}')
  no_keys_because() {
    start_server --workers 0 --oidc-rules rules
    poll 600 0.05 logged "oidc_keys_unavailable.*$1"
    refused "$token" "cannot fetch the keys"
    stop_server
  }
  no_keys_because certificate
  export SSL_CERT_FILE=$PWD/tls.pem
  echo '{"issuer": "https://127.0.0.1:1"}' >"$ISSUER_DIR/discovery.json"
  no_keys_because "another issuer"
  echo "{\"jwks_uri\": \"${ISSUER/https/http}/keys\"}" >"$ISSUER_DIR/discovery.json"
  no_keys_because "no https:// URL"
  rm "$ISSUER_DIR/discovery.json"
  start_server --workers 0 --oidc-rules rules
  poll 600 0.1 is_admitted "$token"
}

@test "GitLab's jobs bring their token, and another issuer's are known by their subject" {
  start_issuer
  start_oidc_server
  gitlab_rules
  CUBBY_ID_TOKEN=$(mint "$(gitlab_claims)")
  export CUBBY_ID_TOKEN
  like_bare miss a.o gcc -c a.c
  [[ $(cubby config) != *"$CUBBY_ID_TOKEN"* ]]
  new_client
  admin_says '.entry.write.oidc | [.repository, .ref, .run] == ["acme/kernels", "refs/heads/main", "574"]' show a.o
  CUBBY_ID_TOKEN=$(mint "$(gitlab_claims '{"pipeline_source": "merge_request_event"}')")
  expect_equal "$(who)" "mr:20:merge_request_event:refs/heads/main contributor"
  like_bare hit a.o gcc -c a.c
  CUBBY_ID_TOKEN=$(mint "$(gitlab_claims '{"exp": -100}')") run -1 cubby start
  expect_match "$output" "raise the job's timeout"

  write_rules other <<<'rule pods contributor default sub=pod-a,pod-b'
  expect_equal "$(CUBBY_ID_TOKEN=$(mint '{"sub": "pod-b"}') who)" "pods:pod-b contributor"
}
