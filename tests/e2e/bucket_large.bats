#!/usr/bin/env bats
# Sizes and times that are too much for the usual suite.
# TEST_BLOB_MIB sets the blob's; above 5120, S3 needs parts.
load bucket_tool

teardown() {
  stop_minio
  stop_nginx
  stop_mock
  rm -rf "${BATS_TEST_TMPDIR:?}"/*
}

passes_in_little_memory() {
  local command kib
  # Faster than /dev/urandom, and it compresses no better.
  head -c "${TEST_BLOB_MIB:-5200}M" /dev/zero | openssl enc -aes-128-ctr -K 00 -iv 00 >blob 2>/dev/null
  for command in 'put-blob blob' 'find-blob blob touch' 'get-blob blob'; do
    SECONDS=0
    kib=$(ASAN_OPTIONS=quarantine_size_mb=1 python3 -S -c 'import resource, subprocess, sys
assert (said := subprocess.check_output(sys.argv[1:])) == b"ok\n", said
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)' "$BIN_DIR/../tests/bucket_tool" "$URL" "$command")
    echo "# $command: $SECONDS s, $((kib / 1024)) MiB" >&3
    [ "$kib" -lt 200000 ]
  done
}

@test "a blob of several GiB passes through S3 in little memory" {
  start_minio
  URL=s3://cache
  passes_in_little_memory
}

@test "a blob of several GiB passes through an HTTP cache in little memory" {
  start_nginx
  URL=$NGINX_URL
  passes_in_little_memory
}

@test "a blob of several GiB passes through a folder in little memory" {
  mkdir shared
  URL=file://$PWD/shared
  passes_in_little_memory
}

@test "MinIO lists more objects than fit one page" {
  start_minio
  URL=s3://cache
  mapfile -t commands < <(printf 'put entries/%04x\n' {1..1100})
  bucket "${commands[@]}" >/dev/null
  gives 'list entries' "ok$(printf ' entries/%04x' {1..1100})"
}

@test "a listing that always has another page is refused" {
  start_mock
  rules '{on: "", body: "<ListBucketResult><NextContinuationToken>{count}</NextContinuationToken></ListBucketResult>"}'
  AWS_ENDPOINT_URL=$MOCK URL=s3://cache gives 'list entries' 'limit: *more than 4000 pages'
}

@test "keys that are still good serve while their source is down, and expired ones do not" {
  start_mock
  export AWS_ENDPOINT_URL=$MOCK AWS_CONTAINER_CREDENTIALS_FULL_URI=$MOCK/keys URL=s3://cache
  rules '{on: "/keys", times: 1,
    body: ({AccessKeyId: "id", SecretAccessKey: "s", Expiration: "{in 30}"} | tojson)},
    {on: "/keys", status: 403}, {on: "/cache", has: "=id/"}'
  gives writes 'ok yes' 'sleep 15000' ok 'get decisions' ok 'sleep 15000' ok 'get decisions' 'denied: *403'
  same "$(asked)" "GET /keys,GET /keys,GET /cache/default/decisions,GET /keys"
}
