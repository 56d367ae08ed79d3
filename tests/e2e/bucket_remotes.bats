#!/usr/bin/env bats
# Compiles that are shared through S3 and through an HTTP cache.
load helpers
load buckets

teardown() {
  local status=0
  cubby_teardown || status=$?
  stop_minio
  stop_nginx
  return "$status"
}

shares() {
  echo "int $1;" >a.c
  like_bare miss a.o gcc -c a.c
  new_client
  like_bare hit a.o gcc -c a.c
}

@test "S3 shares with each caller's own variables, with anonymous readers, and as an upstream" {
  start_minio
  export CUBBY_REMOTE=s3://cache/team CUBBY_NAMESPACE=gpu
  # The daemon has keys in its own variables that would not work, and runs in another folder.
  AWS_SECRET_ACCESS_KEY=wrong run -1 cubby start
  expect_match "$output" SignatureDoesNotMatch
  expect_match "$output" "cure: check the AWS credentials"
  AWS_ENDPOINT_URL=$MINIO_URL$'\r' AWS_REGION=$'us-east-1\r' cubby start # As from a file with CRLF.
  printf '[default]\naws_access_key_id=%s\naws_secret_access_key=%s\n' \
    "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY" >keys
  unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
  AWS_SHARED_CREDENTIALS_FILE=keys shares first
  expect_equal "$(s3_keys | cut -d / -f 1-3 | sort -u | xargs)" "team/gpu/entries team/gpu/probe"

  s3_allow_anonymous_reads
  new_client
  like_bare hit a.o gcc -c a.c
  echo 'int fork;' >b.c
  like_bare miss b.o gcc -c b.c
  expect_equal "$(cubby stats --json | jq -r '.remote.last_error // ""')" ""

  new_client
  use_minio
  unset CUBBY_NAMESPACE
  start_server --workers 0 --upstream s3://cache/upstream
  echo 'int served;' >a.c
  like_bare miss a.o gcc -c a.c
  new_client
  stop_server
  CUBBY_REMOTE=s3://cache/upstream like_bare hit a.o gcc -c a.c
}

@test "a file too large for its entry is a blob, whose loss is a miss and is healed" {
  start_nginx
  export CUBBY_REMOTE=$NGINX_URL/cache
  head -c 17000000 /dev/urandom >large.bin
  echo '__asm__(".incbin \"large.bin\"");' >a.c
  like_bare miss a.o gcc -c a.c
  new_client
  rm "$NGINX_DIR/root/cache/cas/$(sha256sum a.o | cut -c 1-64)"
  like_bare miss a.o gcc -c a.c
  new_client
  like_bare hit a.o gcc -c a.c
}

@test "a team server serves what it has while its bucket is silent, and shares the rest afterwards" {
  start_nginx
  unset CUBBYD_UPSTREAM_TIMEOUT
  start_server --workers 0 --upstream "$NGINX_URL/cache"
  kill -STOP "$NGINX_PID"
  head -c 5000000 /dev/urandom >large.bin
  echo '__asm__(".incbin \"large.bin\"");' >a.c
  like_bare miss a.o gcc -c a.c
  new_client
  like_bare hit a.o gcc -c a.c
  # It gives up sooner than a client with the default remote_timeout would.
  poll 1200 0.025 grep -q 'upstream_uploads_wait.*no answer within 2000 ms' "$BATS_TEST_TMPDIR/cubbyd.log"
  new_client
  stop_server
  kill -CONT "$NGINX_PID"
  start_server --workers 0 --upstream "$NGINX_URL/cache"
  stop_server
  CUBBY_REMOTE=$NGINX_URL/cache like_bare hit a.o gcc -c a.c
}

@test "a password in the URL works, and nothing shows or stores it" {
  echo 'ci:{PLAIN}opensesame' >"$HOME/passwords"
  start_nginx "auth_basic cache; auth_basic_user_file $HOME/passwords;"
  export CUBBY_REMOTE=http://ci:opensesame@${NGINX_URL#http://}
  shares first
  for CUBBY_REMOTE in "$CUBBY_REMOTE" "${CUBBY_REMOTE/@/2@}" "$CUBBY_REMOTE/a b" "${CUBBY_REMOTE/http/htp}"; do
    for command in 'cubby gcc -c a.c' 'cubby config' 'cubby config --json' 'cubby stats' 'cubby stats --json' \
      'cubby doctor' 'cubby start' 'cubby summary' 'cubbyctl status'; do
      $command >>said 2>&1 || true
    done
  done
  cubbyd --dir server --listen 127.0.0.1:0 --upstream "$CUBBY_REMOTE" >>said 2>&1 || true
  expect_has "$NGINX_URL" said
  expect_has "it answered 401" said
  unset CUBBY_REMOTE
  cubby stop
  run -1 grep -r opensesame said "$CUBBY_LOG" "${STORES[@]}"
}

@test "executors cannot be a bucket" {
  run ! cubbyd --dir server --listen 127.0.0.1:0 --executors "file://$PWD"
  expect_match "$output" "--executors must start with grpc://"
}
