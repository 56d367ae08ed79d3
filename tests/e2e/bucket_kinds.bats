#!/usr/bin/env bats
# What proto/bucket/bucket.h promises of every kind, and what S3 does against a real server.
load bucket_tool

setup_file() {
  if is_here minio && is_here sigv4; then start_minio; fi
}

teardown_file() { stop_minio; }

teardown() {
  stop_nginx
  stop_mock
}

on_s3() {
  needs minio sigv4
  use_minio
  PREFIX=test$BATS_TEST_NUMBER
  URL=s3://cache/$PREFIX
}

keeps_objects() {
  noise large 3000000
  gives writes 'ok yes' \
    'get entries/ab' 'not_found: *' \
    'put entries/ab text=first absent' ok \
    'put entries/ab text=second absent' 'conflict: *' \
    'get entries/ab' 'ok first' \
    'get entries/ab max=5' 'ok first' \
    'get entries/ab max=4' 'limit: *' \
    'get entries/ab max=4 cut' 'ok firs' \
    'get entries/ab max=9 cut' 'ok first' \
    'put entries/ab text=third' ok \
    'get entries/ab' 'ok third' \
    'put evidence/ab' ok \
    'get evidence/ab max=4 cut' ok \
    'put entries/cd from=large' ok \
    'get entries/cd to=got' ok \
    'remove entries/cd' ok \
    'get entries/cd' 'not_found: *' \
    'remove entries/cd' ok \
    'put entries/cd text=again absent' ok \
    'put decisions text=one' ok
  cmp large got
  NAMESPACE=team/other gives 'get entries/ab' 'not_found: *'
  NAMESPACE=default gives 'get entries/ab' 'ok third'
  NAMESPACE=../other gives open 'invalid: the namespace*'

  local version
  version=$(version_of decisions)
  gives "put decisions text=two if=$version" ok \
    "put decisions text=three if=$version" 'conflict: *' \
    "get decisions unless=$version" 'ok two'
}

keeps_blobs() {
  noise blob 700000
  seq 200000 >text
  : >empty
  gives 'find-blob blob' 'not_found: *' 'find-blob blob touch' 'not_found: *' \
    'get-blob blob' 'not_found: *'
  for file in blob text empty; do
    gives "put-blob $file" ok "put-blob $file" ok "find-blob $file" ok "find-blob $file touch" ok \
      "get-blob $file" ok "get-blob $file plain" ok
  done
}

lists_and_touches() {
  local version
  version=$(version_of entries/ab)
  gives 'list entries' 'ok entries/ab entries/cd' 'list evidence' 'ok evidence/ab' 'list others' ok \
    "get entries/ab unless=$version" ok \
    'touch entries/ab if=other' 'conflict: *' \
    "touch entries/ab if=$version" ok \
    'get entries/ab' 'ok third' \
    "touch entries/ef if=$version" 'not_found: *'
}

@test "a folder keeps the contract" {
  mkdir 'a folder'
  URL=file://$PWD/a%20folder
  keeps_objects
  keeps_blobs
  lists_and_touches
  same "$(<'a folder/default/entries/ab/ab')" third
}

@test "an HTTP cache keeps the contract" {
  start_nginx
  URL=$NGINX_URL/some/path/
  keeps_objects
  keeps_blobs
  cmp text "$NGINX_DIR/root/some/path/cas/$(hash_of text)"
}

@test "S3 keeps the contract, under a prefix that needs escapes" {
  on_s3
  URL="$URL/a b+c=é&~/"
  keeps_objects
  keeps_blobs
  lists_and_touches
  s3_curl GET "/cache/$PREFIX/a%20b%2Bc%3D%C3%A9%26~/default/blobs/$(hash_of text)" >stored
  same "$(od -An -N4 -tx1 stored)" " 28 b5 2f fd" # The start of a zstd frame.
}

@test "on S3, a touch makes an object and a blob young, and a large blob goes in parts" {
  on_s3
  noise blob 18000000
  gives 'put entries/ab text=x' ok 'put-blob blob' ok
  s3_curl GET "/cache/$PREFIX/default/blobs/$(hash_of blob)" -D headers -o /dev/null
  grep -qi '^etag: ".*-2"' headers
  times() { s3_curl GET "/cache?list-type=2&prefix=$PREFIX%2F" | grep -oP '(?<=<LastModified>)[^<]*'; }
  mapfile -t before < <(times)
  gives 'sleep 5' ok "touch entries/ab if=$(version_of entries/ab)" ok 'find-blob blob touch' ok \
    'get-blob blob' ok
  mapfile -t after < <(times)
  [[ ${after[0]} > "${before[0]}" && ${after[1]} > "${before[1]}" ]]
}

@test "S3 is reached with the bucket's name in the host" {
  on_s3
  gives 'put decisions text=x' ok
  AWS_ENDPOINT_URL_S3=${MINIO_URL/127.0.0.1/localhost} AWS_ENDPOINT_URL=unused \
    AWS_S3_ADDRESSING_STYLE=virtual gives 'get decisions' 'ok x' 'put entries/ab' ok \
    'touch entries/ab' ok 'list entries' 'ok entries/ab'
}

@test "a reader without credentials reads, misses what is absent, and cannot write" {
  on_s3
  s3_curl PUT /public
  s3_allow_anonymous_reads public
  URL=s3://public
  echo kept >blob
  echo absent >other
  gives 'put entries/ab text=x' ok 'put-blob blob' ok
  unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
  gives writes 'ok no' 'get entries/ab' 'ok x' 'get-blob blob' ok 'find-blob blob touch' ok \
    'get entries/cd' 'not_found: *' 'find-blob other' 'not_found: *' 'get-blob other' 'not_found: *' \
    'put entries/cd' 'denied: *no AWS credentials were found*' 'list entries' 'denied: *'
}

@test "a wrong key, a wrong secret and a missing bucket are errors, not misses" {
  on_s3
  echo x >blob
  AWS_ACCESS_KEY_ID=nobody gives 'get decisions' 'denied: *InvalidAccessKeyId*from AWS_ACCESS_KEY_ID*'
  AWS_SECRET_ACCESS_KEY=mistyped gives 'find-blob blob' 'denied: *SignatureDoesNotMatch*'
  [[ $SAID != *mistyped* ]]
  AWS_SESSION_TOKEN=stale gives 'get decisions' 'denied: *'
  AWS_SECRET_ACCESS_KEY='' gives 'get decisions' 'denied: *the secret access key is missing'
  URL=s3://absent gives 'get decisions' 'invalid: *NoSuchBucket*' 'find-blob blob' 'invalid: *' \
    'put decisions absent' 'invalid: *NoSuchBucket*' 'remove decisions' 'invalid: *'
}

@test "a job with only a role and a web identity writes with the keys that STS gives" {
  on_s3
  # Temporary keys of MinIO's own, whose session token it checks.
  curl --silent --fail --noproxy '*' "$MINIO_URL/" --aws-sigv4 aws:amz:us-east-1:sts -o keys.xml \
    --user tester:secret-of-tester --data 'Action=AssumeRole&Version=2011-06-15&DurationSeconds=900'
  start_mock
  rules '{on: "^POST /$", file: "keys.xml"}'
  printf 'a.b+c\r\n' >token
  unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
  AWS_ENDPOINT_URL_STS=$MOCK AWS_ROLE_ARN=arn:aws:iam::1:role/ci AWS_WEB_IDENTITY_TOKEN_FILE=token \
    gives 'put entries/ab text=x' ok 'touch entries/ab' ok 'get entries/ab' 'ok x'
  same "$(asked .body)" "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fci&RoleSessionName=cubby&WebIdentityToken=a.b%2Bc"
}

@test "S3 over TLS trusts AWS_CA_BUNDLE" {
  on_s3
  certify
  start_nginx "ssl_certificate $PWD/server.pem; ssl_certificate_key $PWD/server.key;
    location / { proxy_pass $MINIO_URL; proxy_set_header Host \$http_host; }"
  export AWS_ENDPOINT_URL=$NGINX_URL
  gives 'get decisions' 'unavailable: *certificate*'
  AWS_CA_BUNDLE=server.pem gives 'put decisions text=x' ok 'get decisions' 'ok x'
  AWS_CA_BUNDLE=absent.pem gives open "invalid: AWS_CA_BUNDLE: cannot open $PWD/absent.pem*"
}
