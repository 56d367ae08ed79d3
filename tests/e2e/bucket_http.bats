#!/usr/bin/env bats
# An HTTP cache, and through it the HTTP client.
load bucket_tool

teardown() {
  stop_nginx
  stop_mock
}

@test "an object is an ActionResult that lists its blobs, and survives being encoded anew" {
  start_nginx
  URL=$NGINX_URL
  echo x >blob
  NAMESPACE=team gives 'put entries/ab text=body blob=blob' ok
  stored=$NGINX_DIR/root/ac/$(printf 'cubby-1 team entries/ab' | sha256sum | cut -c 1-64)
  protoc() { command protoc -I "$BATS_TEST_DIRNAME/../../proto" "$1=$(sed -n 's/^package \(.*\);/\1/p' "$BATS_TEST_DIRNAME/../../proto/reapi.proto").ActionResult" reapi.proto; }
  protoc --decode <"$stored" >decoded
  same "$(xargs <decoded)" "output_files { path: 0 digest { hash: $(hash_of blob) size_bytes: 2 } } stdout_raw: body execution_metadata { worker: cubby-1 }"
  protoc --encode <decoded >"$stored"
  NAMESPACE=team gives 'get entries/ab' 'ok body'
  echo '<html>Please sign in</html>' >"$stored"
  NAMESPACE=team gives 'get entries/ab' "corrupt: *not an object of Cubby's" 'put entries/ab absent' ok
}

@test "an object can be removed from a server that has no DELETE" {
  # shellcheck disable=SC2016 # For nginx.
  start_nginx 'if ($request_method = DELETE) { return 405; }'
  URL=$NGINX_URL
  gives 'put entries/ab text=a' ok 'remove entries/ab' ok 'get entries/ab' 'not_found: *' \
    'put entries/ab text=b absent' ok 'get entries/ab' 'ok b'
}

@test "a password, a token and headers are sent, and no error shows them" {
  echo 'ci:{PLAIN}p@ss/w%rd' >passwords
  start_nginx "location /basic { auth_basic cache; auth_basic_user_file $PWD/passwords; }
    location /bearer { if (\$http_authorization != 'Bearer sesame') { return 401; }
                       if (\$http_x_team != 'a=b') { return 403; } }"
  address=${NGINX_URL#http://}
  URL=http://ci:p@ss%2Fw%rd@$address/basic gives 'put decisions text=x' ok 'get decisions' 'ok x'
  URL=http://ci:mistyped@$address/basic gives 'get decisions' 'denied: *401*password*'
  [[ $SAID != *mistyped* ]]
  URL=http://ci:p/w@$address/basic gives open 'invalid: *%2F*'
  URL=$NGINX_URL/bearer
  TOKEN=sesame HEADER=x-team=a=b gives 'put decisions text=x' ok 'get decisions' 'ok x'
  TOKEN=sesame gives 'get decisions' 'denied: *403*'
  TOKEN=$'sesame\r\nx-team: a=b' gives 'get decisions' 'invalid: the header Authorization holds a line break'
  TOKEN=sesame URL=http://ci:x@$address gives open 'invalid: *not both'
}

@test "TLS checks the server, and shows the client's certificate" {
  certify
  start_nginx "ssl_certificate $PWD/server.pem; ssl_certificate_key $PWD/server.key;
    ssl_client_certificate $PWD/client.pem; ssl_verify_client on;"
  URL=$NGINX_URL
  CA=server.pem gives 'put decisions' 'failed: *400*'
  export CERTIFICATE=client.pem KEY=client.key
  CA=server.pem gives 'put decisions text=x' ok
  SSL_CERT_FILE=server.pem gives 'get decisions' 'ok x'
  gives 'get decisions' 'unavailable: *certificate*'
  CA=client.pem SSL_CERT_FILE=server.pem gives 'get decisions' 'unavailable: *certificate*'
}

@test "a transfer that breaks starts again, and a refusal is not repeated" {
  start_mock
  URL=$MOCK
  noise blob 600000
  rules '{on: "GET", times: 1, status: 503}, {on: "GET", times: 1, then: "break_off", file: "blob"},
    {on: "GET", file: "blob"}, {on: "PUT", times: 1, then: "hang_up"}, {on: "PUT /cas"},
    {on: "PUT", status: 413}, {on: "HEAD", status: 302}'
  gives 'get-blob blob' ok 'put-blob blob' ok 'put decisions' 'limit: *413*' \
    'find-blob blob' 'failed: *redirects are not followed*'
  same "$(asked '.line[:3]')" GET,GET,GET,PUT,PUT,PUT,HEA
  rules '{on: "", status: 500}'
  gives 'get decisions' 'unavailable: *500*'
  same "$(wc -l <mock/requests)" 5
}

@test "a reply that is endless, silent or a mere drip is given up, and a request can be cancelled" {
  start_mock
  URL=$MOCK
  noise blob 1000
  rules '{on: "", then: "go_on"}'
  gives 'get decisions max=1000' 'limit: *larger than*' 'get-blob blob' 'limit: *larger than 1000 bytes'
  rules '{on: "", status: 403, then: "go_on"}'
  gives 'get decisions' 'denied: *'
  rules '{on: "", headers: ([range(300) | {"h\(.)": "v"}] | add)}'
  gives 'get decisions' 'limit: *headers'
  rules '{on: "/cas", then: "drip"}, {on: "", then: "stay_silent"}'
  TIMEOUT_MS=100 gives 'get decisions' 'unavailable: no answer within 100 ms' 'get-blob blob' 'unavailable: *'
  rules '{on: "", touch: "cancel", then: "stay_silent"}'
  CANCEL_FILE=cancel gives 'get decisions' 'cancelled: *'
}

@test "the caller's proxy is used, and its password is in no error" {
  start_mock
  rules '{on: "", status: 404}'
  # Only the proxy is told the name, so nothing resolves it.
  export URL=http://cache.invalid/path
  http_proxy=${MOCK/\/\//\/\/user:pass@} gives 'get decisions' 'not_found: *'
  same "$(asked '.line[:32] + " " + .headers["proxy-authorization"]')" "GET http://cache.invalid/path/ac Basic dXNlcjpwYXNz"
  http_proxy=odd://user:hidden@${MOCK#http://} gives 'get decisions' 'unavailable: the proxy odd://127*'
}
