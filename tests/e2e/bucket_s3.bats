#!/usr/bin/env bats
# S3's credentials, and the answers that MinIO never gives, against a mock.
load bucket_tool

setup() {
  server_setup
  needs sigv4
  start_mock
  export AWS_ENDPOINT_URL=$MOCK HOME=$PWD
  export URL=s3://cache/p
}

teardown() { stop_mock; }

with_keys() { export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=secret; }

# Prints KEY/REGION/TOKEN for each request to the bucket.
signers() {
  asked 'select(.line | test(" /cache/")).headers | (.authorization // "=anonymous//-/"
    | capture("=(?<id>[^/]*)/[^/]*/(?<region>[^/]*)/") | "\(.id)/\(.region)/") + .["x-amz-security-token"]'
}

# keys_for SECONDS prints a rule's body, with keys as a container or an instance gives them.
keys_for() {
  jq -n "{AccessKeyId: \"key{count}\", SecretAccessKey: \"s\", Token: \"t\", Expiration: \"{in $1}\"} | tojson"
}

@test "profiles are read as AWS's tools read them, after the variables" {
  unset AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE
  token=$(printf 'a=;%.0s' {1..400})
  mkdir .aws
  printf '\xef\xbb\xbf[default]\r\naws_access_key_id = first\r\naws_secret_access_key = s\r\n; remark\r\n[ci]\r\n  AWS_ACCESS_KEY_ID=second\r\n  aws_secret_access_key: s\r\n  aws_session_token = %s' "$token" >.aws/credentials
  cat >.aws/config <<END
[ci]
region = not-a-profile
[profile ci] # remark
dynamodb =
  region = nested
region = eu-west-1
aws_access_key_id = overridden
[profile sso]
sso_session = company
END
  rules '{on: ""}'
  gives 'get decisions' ok
  AWS_PROFILE=ci gives 'get decisions' ok
  AWS_PROFILE=ci AWS_REGION=auto AWS_ACCESS_KEY_ID=$'third\n' AWS_SECRET_ACCESS_KEY=s gives 'get decisions' ok
  printf '[default]\naws_access_key_id=fourth\naws_secret_access_key=s\n' >moved
  AWS_SHARED_CREDENTIALS_FILE=moved gives 'get decisions' ok
  same "$(signers)" "first/us-east-1/,second/eu-west-1/$token,third/auto/,fourth/us-east-1/"

  AWS_PROFILE=absent gives open "invalid: AWS_PROFILE names 'absent'*"
  AWS_PROFILE=sso gives 'get decisions' "denied: credentials from the profile 'sso': *export-credentials*"
  echo 'pasted-secret' >>moved
  AWS_SHARED_CREDENTIALS_FILE=moved gives open "invalid: $PWD/moved:4: expected '\[profile\]' or 'key = value'"
  AWS_REGION=a.example/ gives open 'invalid: *not a region*'
}

@test "a container's keys are renewed before they expire" {
  export AWS_CONTAINER_CREDENTIALS_FULL_URI=$MOCK/keys AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token
  echo sesame >token
  rules "{on: \"/keys\", has: \"^authorization: sesame\$\", times: 1, body: $(keys_for 2)},
    {on: \"/keys\", times: 1, body: $(keys_for 3600)}, {on: \"/cache\"}"
  gives writes 'ok yes' 'sleep 1000' ok 'get decisions' ok 'get decisions' ok
  same "$(signers)" key2/us-east-1/t,key2/us-east-1/t
}

@test "keys that the bucket calls expired are fetched again, once" {
  export AWS_CONTAINER_CREDENTIALS_FULL_URI=$MOCK/keys
  rules "{on: \"/keys\", body: $(keys_for 3600)}, {on: \"\", has: \"=key1/\"} + refusal(400; \"ExpiredToken\"),
    {on: \"GET\"}, {on: \"PUT\"} + refusal(400; \"ExpiredToken\")"
  gives 'get decisions' ok 'put decisions' "denied: *ExpiredToken*the container's endpoint*"
  same "$(grep -c /keys mock/requests)" 2
}

@test "a source that fails is named, is no miss, and is not asked for each request" {
  echo hidden >token
  export AWS_WEB_IDENTITY_TOKEN_FILE=token
  gives 'get decisions' 'denied: *no AWS_ROLE_ARN'
  export AWS_ROLE_ARN=role
  AWS_WEB_IDENTITY_TOKEN_FILE=absent gives 'get decisions' "denied: *cannot open $PWD/absent*"
  rules '{on: "POST", status: 400,
    body: "<ErrorResponse><Error><Code>InvalidIdentityToken</Code><Message>No\nprovider</Message></Error></ErrorResponse>"}'
  gives 'get decisions' 'denied: credentials from the web identity*InvalidIdentityToken: No\\x0aprovider' writes 'denied: *'
  same "$(asked)" "POST /"
}

@test "an instance's role is found with a session token, and a silent service is asked once" {
  export AWS_EC2_METADATA_SERVICE_ENDPOINT=$MOCK/
  rules "{on: \"PUT /latest/api/token\", has: \"ttl-seconds\", body: \"session\"},
    {on: \"GET /latest/meta-data/iam/security-credentials/\$\", has: \"token: session\", body: \"role\"},
    {on: \"security-credentials/role\$\", has: \"token: session\", body: $(keys_for 3600)}, {on: \"/cache\"}"
  gives 'get decisions' ok
  unset AWS_EC2_METADATA_DISABLED
  AWS_METADATA_SERVICE_TIMEOUT=60 gives 'get decisions' ok
  same "$(signers)" anonymous/-/,key4/us-east-1/t
  rules '{on: "/latest", then: "stay_silent"}, {on: "/cache"}'
  gives 'get decisions' ok 'get decisions' ok writes 'ok no'
  [ "$(grep -c /latest mock/requests)" -le 1 ]
}

@test "a bucket's region is followed if none is set, and named if another is" {
  with_keys
  rules '{on: "", has: "/eu-north-1/"},
    {on: "GET", headers: {"x-amz-bucket-region": "eu-north-1"}} + refusal(301; "PermanentRedirect"),
    {on: "PUT", status: 400,
     body: "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-north-1</Region></Error>"}'
  gives 'get decisions' ok 'put decisions' ok
  same "$(signers)" id/us-east-1/,id/eu-north-1/,id/eu-north-1/
  AWS_REGION=us-west-2 gives 'get decisions' 'invalid: *in the region eu-north-1, not in us-west-2*' \
    'put decisions' 'invalid: *set AWS_REGION=eu-north-1'
}

@test "each refusal means what S3 means by it" {
  with_keys
  rules '{on: "/aa"} + refusal(403; "AccessDenied"), {on: "/bb"} + refusal(403; "RequestTimeTooSkewed"),
    {on: "/cc"} + refusal(409; "ConditionalRequestConflict"), {on: "/dd"} + refusal(404; "NoSuchKey"),
    {on: "/ee", status: 403, body: "<html>Blocked"},
    {on: "/ff", status: 403,
     body: "<Error><Code>AccessDenied</Code><Message>may not perform: s3:GetObject</Message></Error>"},
    {on: "/00"} + refusal(200; "InternalError"), {on: "/11", times: 1} + refusal(400; "RequestTimeout"),
    {on: "/11"}'
  gives 'get entries/aa' 'not_found: *' 'put entries/aa' 'denied: *' 'get entries/bb' 'denied: *clock*' \
    'put entries/cc absent' 'conflict: *' 'put entries/dd if=x' 'conflict: *' 'get entries/ee' 'denied: *' \
    'get entries/ff' 'denied: *' 'touch entries/00' 'unavailable: *InternalError' 'put entries/11' ok
}

@test "a server that has no conditions is written to without them" {
  with_keys
  rules '{on: "PUT", has: "^if-", status: 501}, {on: "PUT"}'
  gives 'put entries/ab absent' ok 'put decisions if=x' ok
  same "$(asked '.headers | .["if-none-match"] // .["if-match"]')" '*,null,null'
}

@test "an upload in parts is aborted if a part or the end fails, or if it is cancelled" {
  with_keys
  noise blob 17000000
  start='{on: "uploads=", body: "<InitiateMultipartUploadResult><UploadId>a/b</UploadId></InitiateMultipartUploadResult>"},
    {on: "DELETE", status: 204}'
  queries() { asked '.line | sub(" .*[?]"; " ")'; }
  rules "$start"', {on: "partNumber=1", headers: {ETag: "1"}}, {on: "PUT"} + refusal(403; "AccessDenied")'
  gives 'put-blob blob' 'denied: *'
  same "$(queries)" "POST uploads=,PUT partNumber=1&uploadId=a%2Fb,PUT partNumber=2&uploadId=a%2Fb,DELETE uploadId=a%2Fb"
  rules "$start"', {on: "PUT", headers: {ETag: "1"}}, {on: "POST"} + refusal(200; "InvalidPart")'
  gives 'put-blob blob' 'failed: *InvalidPart'
  [[ $(queries) == *",POST uploadId=a%2Fb,DELETE uploadId=a%2Fb" ]]
  rules "$start"', {on: "PUT", touch: "cancel", then: "stay_silent"}'
  CANCEL_FILE=cancel gives 'put-blob blob' 'cancelled: *'
  [[ $(queries) == *",DELETE uploadId=a%2Fb" ]]
}

@test "a listing is read page by page, and a hostile one is refused" {
  # shellcheck disable=SC2016 # For jq.
  page='def page($key; $next): {body: ("<ListBucketResult><IsTruncated>\($next != "")</IsTruncated>"
    + "<NextContinuationToken>\($next)</NextContinuationToken><Contents><Key>p/default/entries/\($key)</Key>"
    + "</Contents></ListBucketResult>")};'
  rules "$page"'{on: "token=a%2B%26"} + page("../x"; "b"), {on: "token=b"} + page("cd"; ""), {on: ""} + page("ab"; "a+&amp;")'
  gives 'list entries' 'ok entries/ab entries/cd'
  rules "$page"'{on: ""} + page("ab"; "again")'
  gives 'list entries' 'corrupt: its listing neither ends nor goes on'
  rules '{on: "", body: "<ListBucketResult>", then: "go_on"}'
  gives 'list entries' 'limit: *larger than 4194304 bytes'
  rules '{on: "", body: "<!DOCTYPE a [<!ENTITY b \"c\">]><a>&b;</a>"}'
  gives 'list entries' 'corrupt: *DOCTYPE'
  rules '{on: "", body: ("<a>" * 500 + "</a>" * 500)}'
  gives 'list entries' 'corrupt: *too deep*'
}

@test "a blob that never ends is refused" {
  noise blob 1000
  # A zstd frame that is to be skipped, and says that it has 4 GiB.
  printf '\x50\x2a\x4d\x18\xff\xff\xff\xff' >frame
  rules '{on: "", file: "frame", then: "go_on"}'
  gives 'get-blob blob' 'limit: *larger than*' 'get-blob blob plain' 'limit: *larger than*'
}
