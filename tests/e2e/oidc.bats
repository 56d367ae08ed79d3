#!/usr/bin/env bats
# CI jobs that sign in with ID tokens, and forks that read without one.
# shellcheck disable=SC2030,SC2031 # Each test is a subshell.
load helpers
load incident
load oidc

setup_file() {
  make_issuer_key first
  make_issuer_key second
  make_issuer_key weak 1024
}

setup() {
  cubby_setup
  echo 'int a;' >a.c
  echo 'int b;' >b.c
}

teardown() {
  stop_issuer
  cubby_teardown
}

@test "main is trusted, each pull request has a scope of its own, and a fork reads" {
  start_github --anonymous-read default
  github_job
  run -0 cubby start
  expect_match "$output" "the caller is main-ci, with the role trusted"
  CUBBY_CI_JOB=a-claim like_bare miss a.o gcc -c a.c
  expect_equal "$(requests_for /token)" 1

  github_job '{"event_name": "pull_request", "ref": "refs/pull/1/merge", "run_id": "1002"}'
  expect_equal "$(who)" "pr:74:pull_request:refs/pull/1/merge contributor"
  like_bare hit a.o gcc -c a.c
  like_bare miss b.o gcc -c b.c
  github_job '{"event_name": "pull_request", "ref": "refs/pull/1/merge", "run_id": "1003"}'
  like_bare hit b.o gcc -c b.c
  github_job '{"event_name": "pull_request", "ref": "refs/pull/2/merge", "run_id": "1004"}'
  like_bare miss b.o gcc -c b.c
  github_job
  CUBBY_READ_ONLY=1 like_bare miss b.o gcc -c b.c

  fork_job
  run -0 cubby start
  expect_match "$output" "only read; the caller is (anonymous)"
  expect_match "$output" "id-token: write"
  like_bare hit a.o gcc -c a.c
  like_bare miss b.o gcc -c b.c
  cubby stop
  expect_equal "$(cubby stats --json | jq -c .faults)" "{}"

  expect_equal "$(writers)" "main-ci pr:74:pull_request:refs/pull/1/merge pr:74:pull_request:refs/pull/2/merge"
  expect_equal "$(writers --writer pr:run:1004)" pr:74:pull_request:refs/pull/2/merge
  expect_equal "$(admin show a.o --json | jq -r '.entry | (.write.oidc | .issuer, .repository, .ref, .run), .origin.ci_job' | xargs)" \
    "$ISSUER acme/kernels refs/heads/main 1001 a-claim"
  shown=$(admin show a.o | tr -s ' ')
  for line in "verified repository acme/kernels (id 74)" "verified ref refs/heads/main" "verified run 1001" \
    "claimed CI job a-claim" "(anonymous)"; do
    expect_match "$shown" "$line"
  done

  expect_match "$(admin revoke --writer pr)" "The rule pr still admits jobs"
  admin_says '[.entries[].state] | unique == ["revoked"]' entries --writer pr
  admin_says '.entry.state == "served"' show a.o
  admin revoke --writer main-ci:run:1001
  fork_job
  like_bare miss a.o gcc -c a.c
  run -1 grep -rlE -D skip 'the-request-token|eyJhbGci' "$BATS_TEST_TMPDIR"/{cubbyd.log,log,server,store*}
}

@test "a job whose ref does not say what it builds has a scope for one run" {
  start_github
  expect_equal "$(CUBBY_TOKEN=$(token_with '{"event_name": "pull_request_target"}') who)" \
    "pr:74:pull_request_target:1001 contributor"
  refused "$(token_with '{"event_name": "pull_request_target", "run_id": null}')" "no scope of its own"
}

@test "a token that is wrong in any way is refused with the cause, and never taken for none" {
  start_github --anonymous-read '*'
  while IFS='|' read -r claims cause; do
    refused "$(token_with "$claims")" "$cause"
  done <<END
{"exp": -70}|ID token expired
{"exp": null}|does not say when it expires
{"nbf": 3600}|not valid for another
{"iat": 3600}|not valid for another
{"aud": "grpcs://elsewhere:1"}|audience 'grpcs://elsewhere:1', which this server does not accept
{"aud": null}|which this server does not accept
{"iss": "$ISSUER/"}|accepts no ID token from the issuer
{"header": {"alg": "none"}}|not signed with RS256
{"header": {"alg": "HS256"}}|not signed with RS256
{"header": {"crit": ["b64"]}}|needs an extension
{"signer": "second"}|signature is wrong
{"padding": "$(printf 'x%.0s' {1..4800})"}|longer than
{"ref": "refs/heads/main-2"}|the rule 'main-ci' wants another ref
{"event_name": "issue_comment"}|the rule 'pr' wants another event_name
{"repository_id": ["74"]}|no rule admits
{"repository_id": "740"}|no rule admits the ID token with repository=acme/kernels repository_id=740
END
  [[ $output != *main-ci* && $output != *"'pr'"* ]] || fail "a stranger hears of a rule"
  good=$(token_with) other=$(token_with '{"repository_id": "75"}')
  refused "${good%.*}.${other##*.}" "signature is wrong"
  refused "${good%.*}." "signature is malformed"
  refused "${good%.*}.a=bc" "signature is malformed"
  refused eyJhb=cd.a.b malformed
  refused cubby_wrong "not known to this server"
  # Within the skew, and with several audiences.
  is_admitted "$(token_with "{\"exp\": -1, \"aud\": [\"other\", \"$CUBBY_REMOTE\"]}")"
  is_admitted "$(token_with '{"nbf": 50, "iat": 50, "repository_id": 74}')"
}

@test "a token that was admitted ends when it expires, or its rule goes" {
  start_github
  good=$(token_with) brief=$(token_with '{"exp": -59}')
  is_admitted "$brief" || true # A slow machine may come too late.
  is_admitted "$good"
  write_rules github <<<'rule viewer reader default repository_owner_id=65'
  expect_equal "$(CUBBY_TOKEN=$good who)" "viewer reader"
  # A bad line may have been meant to keep a job from the rules after it.
  write_rules github <<<$'rule limited raeder default repository_id=74\nrule viewer reader default repository_id=74'
  refused "$good" "no rule admits"
  logged 'oidc_rules_faulty.*rules:3: the role'
  rm "$RULES"
  refused "$good" "accepts no ID token"
  admin status
  github_rules
  poll 600 0.1 is_refused "$brief"
  refused "$brief" "ID token expired"
  is_admitted "$good"
}

@test "keys rotate, unknown ones cause no flood, and they stay while the issuer is down" {
  start_github
  old=$(token_with) new=$(token_with '{"header": {"kid": "second"}}')
  poll 600 0.1 is_admitted "$old"
  echo second weak >"$ISSUER_DIR/published"
  poll 600 0.1 is_admitted "$new"
  refused "$old" "key that its issuer"

  weak=$(token_with '{"header": {"kid": "weak"}}') before=$(requests_for /keys) started=$SECONDS
  for _ in {1..10}; do refused "$weak" "key that its issuer"; done
  (($(requests_for /keys) - before <= (SECONDS - started + 1) / 5 + 1))

  stop_server
  start_server --workers 0 --oidc-rules "$RULES"
  github_rules
  poll 600 0.1 is_admitted "$(token_with '{"header": {"kid": "second"}}')"
  unknown=$(token_with) before=$(requests_for /.well-known/openid-configuration)
  touch "$ISSUER_DIR"/{slow,down}
  status_with "$unknown" >/dev/null 3>&- &
  waiter=$!
  is_asked() { [ "$(requests_for /.well-known/openid-configuration)" -gt "$before" ]; }
  poll 600 0.05 is_asked
  is_admitted "$(token_with '{"header": {"kid": "second"}}')"
  rm "$ISSUER_DIR/slow"
  wait "$waiter" || true
  poll 600 0.05 logged oidc_keys_unavailable
  is_admitted "$(token_with '{"header": {"kid": "second"}}')"
  refused "$unknown" "cannot fetch the keys"
}

@test "the daemon renews GitHub's token, and goes on with the old one while GitHub is down" {
  start_github
  github_job '{"iat": -2, "exp": 0, "run_id": "1"}'
  cubby start
  github_claims '{"run_id": "2"}' >"$ISSUER_DIR/new"
  mv "$ISSUER_DIR/new" "$ISSUER_DIR/${#STORES[@]}.json"
  before=$(requests_for /token)
  is_renewed() { [ "$(requests_for /token)" -gt "$before" ]; }
  poll 600 0.1 is_renewed
  touch "$ISSUER_DIR/down"
  like_bare miss a.o gcc -c a.c
  cubby stop
  admin_says '.entry.write.oidc.run == "2"' show a.o
}

@test "start names the cause when signing in fails, and the build goes on" {
  start_github --anonymous-read default
  github_job '{"ref": "refs/heads/topic"}'
  run -1 cubby start
  expect_match "$output" "ref=refs/heads/topic event_name=push; the rule 'main-ci' wants another ref"
  expect_match "$output" "cure: have a rule added"
  ACTIONS_ID_TOKEN_REQUEST_TOKEN=not-that-one run -1 cubby doctor
  expect_match "$output" "cannot get an ID token from GitHub: it answered with the status 401"
  [[ $output != *not-that-one* ]]
  ACTIONS_ID_TOKEN_REQUEST_TOKEN=not-that-one like_bare miss a.o gcc -c a.c
  ACTIONS_ID_TOKEN_REQUEST_URL=${ACTIONS_ID_TOKEN_REQUEST_URL/127.0.0.1/0.0.0.0} run -1 cubbyctl status
  expect_match "$output" "must start with https://"
  expect_equal "$(CUBBY_OIDC=off who)" "(anonymous) anonymous"
}

@test "a token goes only to a server that takes it, that it names, and that TLS or loopback protects" {
  start_issuer
  start_server --workers 0
  github_job
  like_bare miss a.o gcc -c a.c
  cubby stop
  stop_server
  start_oidc_server
  expect_equal "$(CUBBY_TOKEN=$(<"$TEAM/admin.token") who)" "admin admin"
  # This address leads to loopback, and does not look it.
  CUBBY_REMOTE=${CUBBY_REMOTE/127.0.0.1/0.0.0.0}
  github_rules
  run -1 cubby start
  expect_match "$output" "not sent to another machine without TLS"
  [ ! -e "$ISSUER_DIR/requests" ] || expect_equal "$(requests_for /token)" 0
  expect_equal "$(CUBBY_OIDC=plaintext who)" "main-ci trusted"
  CUBBY_OIDC=plaintext CUBBY_ID_TOKEN=$(token_with '{"aud": "https://vault"}') run -1 cubby start
  expect_match "$output" "audience 'https://vault', so it was not sent"
  expect_lacks vault "$BATS_TEST_TMPDIR/cubbyd.log"

  fork_job
  run -1 cubby start
  expect_match "$output" "needs a token"
  expect_match "$output" "id-token: write"
}

@test "a server does not start with a faulty rule, or a bad list of anonymous namespaces" {
  printf '%s\n' 'cubby-oidc 1' 'issuer github https://127.0.0.1:1 aud=grpcs://cache' \
    'rule all trusted default repository_id=74' >rules
  run -1 cubbyd --dir server --listen 127.0.0.1:0 --oidc-rules rules
  expect_match "$output" "rules:3: a rule with the role trusted needs event_name="
  run -1 cubbyd --dir server --listen 127.0.0.1:0 --anonymous-read 'a b'
  expect_match "$output" "--anonymous-read: a namespace's name"
}
