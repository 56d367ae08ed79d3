# shellcheck shell=bash
# A server whose rules name the issuer of oidc_issuer.py, and CI jobs for it. Needs helpers.bash.
# shellcheck disable=SC2119,SC2120,SC2154 # Only some tests pass a certificate; `run` sets output.

# make_issuer_key NAME [BITS]
make_issuer_key() { openssl genrsa -out "$BATS_FILE_TMPDIR/$1.pem" "${2:-2048}" 2>/dev/null; }

# start_issuer [CERTIFICATE KEY] sets ISSUER to its URL, and ISSUER_DIR to its folder.
start_issuer() {
  ISSUER_DIR=$BATS_TEST_TMPDIR/issuer
  mkdir "$ISSUER_DIR"
  echo first >"$ISSUER_DIR/published"
  env -C "$ISSUER_DIR" /usr/bin/python3 "$BATS_TEST_DIRNAME/oidc_issuer.py" "$BATS_FILE_TMPDIR" "$@" 3>&- &
  ISSUER_PID=$!
  poll 1200 0.025 test -s "$ISSUER_DIR/url"
  ISSUER=$(<"$ISSUER_DIR/url")
}

stop_issuer() { [ -z "${ISSUER_PID-}" ] || kill "$ISSUER_PID"; }

requests_for() { grep -cx "$1" "$ISSUER_DIR/requests" || true; }

# write_rules KIND takes the rules on standard input.
write_rules() {
  { printf '%s\n' 'cubby-oidc 1' "issuer $1 $ISSUER aud=${AUDIENCE:-$CUBBY_REMOTE}" && cat; } >"$RULES.new"
  mv "$RULES.new" "$RULES"
}

github_rules() {
  write_rules github <<END
rule main-ci trusted default repository_id=74 ref=refs/heads/main event_name=push
rule pr contributor default repository_id=74 event_name=pull_request,pull_request_target
END
}

gitlab_rules() {
  write_rules gitlab <<END
rule main-ci trusted default project_id=20 ref_protected=true pipeline_source=push
rule mr contributor default project_id=20
END
}

# start_oidc_server [OPTION...] has an admin, and no rules yet: they have to name its port.
start_oidc_server() {
  RULES=$BATS_TEST_TMPDIR/rules TEAM=$BATS_TEST_TMPDIR
  echo 'cubby-oidc 1' >"$RULES"
  cubbyctl token add admin --role admin --file "$TEAM/tokens" >"$TEAM/admin.token"
  start_server --workers 0 --tokens "$TEAM/tokens" --oidc-rules "$RULES" "$@"
}

# merged JSON [JSON] joins two objects. For the issuer, the later of two fields with one name counts.
merged() { if [ -n "${2-}" ]; then echo "${1%\}}, ${2#\{}"; else echo "$1"; fi; }

# github_claims [JSON] are those of a push to main, but for the given ones.
github_claims() {
  merged '{"repository": "acme/kernels", "repository_id": "74", "repository_owner_id": "65",
    "ref": "refs/heads/main", "event_name": "push", "run_id": "1001", "sha": "c0ffee"}' "$@"
}

gitlab_claims() {
  merged '{"project_path": "acme/kernels", "project_id": "20", "ref": "main", "ref_protected": "true",
    "ref_path": "refs/heads/main", "pipeline_source": "push", "pipeline_id": "574"}' "$@"
}

# mint CLAIMS prints a token, which is for this server unless they name an audience.
mint() {
  curl -sSf --noproxy '*' --data-binary "$(merged "{\"aud\": \"${CUBBY_REMOTE-}\"}" "$1")" "$ISSUER/mint"
}

# github_job [JSON] goes on as a job on a fresh runner, with the claims of github_claims.
github_job() {
  new_client
  github_claims "${1-}" >"$ISSUER_DIR/${#STORES[@]}.json"
  export ACTIONS_ID_TOKEN_REQUEST_URL="$ISSUER/token?job=${#STORES[@]}"
  export ACTIONS_ID_TOKEN_REQUEST_TOKEN=the-request-token GITHUB_ACTIONS=true
}

# A fork's pull request, which gets no token.
fork_job() {
  new_client
  unset ACTIONS_ID_TOKEN_REQUEST_URL ACTIONS_ID_TOKEN_REQUEST_TOKEN
  export GITHUB_ACTIONS=true
}

start_github() {
  start_issuer
  start_oidc_server "$@"
  github_rules
}

logged() { grep -q "$1" "$BATS_TEST_TMPDIR/cubbyd.log"; }
token_with() { mint "$(github_claims "${1-}")"; }
status_with() { CUBBY_TOKEN=$1 cubbyctl status --json 2>&1; }
who() { cubbyctl status --json | jq -r '"\(.caller) \(.role)"'; }
is_admitted() { status_with "$1" >/dev/null; }
is_refused() { ! is_admitted "$1"; }

# refused TOKEN WORDS
refused() {
  run -1 status_with "$1"
  expect_match "$output" "$2"
  [[ $output != *"$1"* ]] || fail "the refusal quotes the token"
}

writers() { admin entries --json "$@" | jq -r '[.entries[].write.writer] | unique | join(" ")'; }
