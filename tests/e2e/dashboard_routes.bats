#!/usr/bin/env bats
# The dashboard's routes as a script meets them: who is admitted, and what is refused.

bats_require_minimum_version 1.5.0
load server

start_with_tokens() {
  admin=$(cubbyctl token add admin-1 --role admin --file tokens)
  start_server one --tokens tokens "$@"
  site=http://$(address_of one http)
}

# answers STATUS PATH [CURL_OPTION...] leaves the answer in the files `body` and `headers`.
answers() {
  local got
  got=$(curl --silent --noproxy '*' -o body -D headers -w '%{http_code}' "${@:3}" "$site$2")
  [ "$got" = "$1" ] || {
    echo "$2: $got, expected $1: $(cat body)"
    return 1
  }
}

# refuses STATUS WORDS PATH [CURL_OPTION...]
refuses() {
  answers "$1" "${@:3}"
  jq -r .error body | tee /dev/stderr | grep -qF "$2"
}

# sign_in TOKEN [CURL_OPTION...] sets the arrays `cookie` and `session` to options for curl.
sign_in() {
  answers 200 /api/session -X POST -H "Authorization: Bearer $1" "${@:2}"
  cookie=(-H "Cookie: $(grep -oP '^Set-Cookie: \K[^;]+' headers)")
  session=("${cookie[@]}" -H "X-Cubby-Secret: $(jq -r .secret body)")
}

# certify NAME makes NAME.pem and NAME.key.
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.pem" 2>/dev/null
}

@test "the pages come from the program, under a strict policy, and label every cause" {
  local root=$BATS_TEST_DIRNAME/../.. file name label count=0
  start_with_tokens
  for file in "$root"/server/web/site/*; do
    answers 200 "/${file##*/}"
    cmp body "$file"
  done
  answers 200 /
  grep -q "^Content-Security-Policy: default-src 'none'; script-src 'self';" headers
  run -1 grep unsafe headers
  answers 404 /../CMakeLists.txt --path-as-is
  answers 405 /metrics -d x
  answers 200 /format.js
  while IFS='"' read -r _ name _ label _; do
    grep -qF "$name: \"$label\"," body
    count=$((count + 1))
  done < <(grep -P 'CAUSE_\w+\] = \{"\w' "$root/client/base/cause.c")
  [ "$count" -gt 20 ]
}

@test "only admins are admitted, and only to their namespaces" {
  local trusted narrow
  trusted=$(cubbyctl token add main-ci --role trusted --file tokens)
  narrow=$(cubbyctl token add admin-2 --role admin --namespace team --file tokens)
  start_with_tokens --namespaces team
  refuses 401 "Authorization: Bearer" /api/Reports -X POST
  refuses 401 "Authorization: Bearer" /api/evidence/00
  refuses 401 "not known" /api/Reports -X POST -H "Authorization: Bearer wrong"
  refuses 403 "for admins" /api/session -X POST -H "Authorization: Bearer $trusted"
  refuses 403 "no access to the namespace 'default'" /api/Reports -X POST -H "Authorization: Bearer $narrow"
  refuses 403 "no access" /api/evidence/00 -H "Authorization: Bearer $narrow"
  answers 200 /api/Reports -d '{"instance_name": "team"}' -H "Authorization: Bearer $narrow"
  [ "$(cat body)" = '{"reports":[],"next":0,"open":0,"previous":0,"total":0}' ]
  sign_in "$narrow"
  [ "$(jq -c .namespaces body)" = '["team"]' ]
  logged one call_refused
  run -1 grep -F -e "$narrow" -e "$trusted" one.log
}

@test "a bad request gets an error that names the cause" {
  start_with_tokens
  local token=(-H "Authorization: Bearer $admin")
  refuses 404 "no method 'Nothing'" /api/Nothing -X POST "${token[@]}"
  refuses 404 "no method 'Sync'" /api/Sync -X POST "${token[@]}"
  refuses 405 POST /api/Act "${token[@]}"
  refuses 400 "not JSON" /api/Reports -d '{' "${token[@]}"
  refuses 400 "no field 'limits'" /api/Reports -d '{"limits": 1}' "${token[@]}"
  refuses 400 "wrong type" /api/Reports -d '{"limit": -1}' "${token[@]}"
  refuses 400 "no namespace 'other'" /api/Reports -d '{"instance_name": "other"}' "${token[@]}"
  refuses 404 "no report 7" /api/GetReport -d '{"number": 7}' "${token[@]}"
  head -c 70000 /dev/zero | tr '\0' ' ' >large
  refuses 413 "larger than" /api/Reports --data-binary @large "${token[@]}"
  refuses 413 "larger than" /api/Reports --data-binary @large -H "Transfer-Encoding: chunked" "${token[@]}"
  head -c 2000000 /dev/zero >huge
  refuses 413 "larger than" /api/Reports --data-binary @huge -H "Expect: 100-continue"
}

@test "a session needs its secret, and ends with signing out or with its token" {
  start_with_tokens
  sign_in "$admin"
  grep -qP '^Set-Cookie: .*; Max-Age=43200; HttpOnly; SameSite=Strict\r' headers
  answers 200 /api/Overview -X POST "${session[@]}"
  refuses 401 X-Cubby-Secret /api/Overview -X POST "${cookie[@]}"
  refuses 401 X-Cubby-Secret /api/session "${cookie[@]}" -H "X-Cubby-Secret: wrong"
  refuses 401 "sign in" /api/session -X POST "${session[@]}"
  answers 200 /api/session -X DELETE "${session[@]}"
  refuses 401 "has ended" /api/Overview -X POST "${session[@]}"

  sign_in "$admin"
  sed -i 's/^admin-1 admin/admin-1 trusted/' tokens
  refuses 401 "has the role trusted" /api/Overview -X POST "${session[@]}"
  sed -i 's/^admin-1 trusted/admin-1 admin/' tokens
  refuses 401 "has ended" /api/Overview -X POST "${session[@]}"

  sign_in "$admin"
  cubbyctl token remove admin-1 --file tokens
  cubbyctl token add admin-1 --role admin --file tokens
  refuses 401 "not known" /api/Overview -X POST "${session[@]}"
}

@test "another site's requests are refused, also where everyone is an admin" {
  start_server one
  site=http://$(address_of one http)
  local act=(/api/Act -d '{"verb": "revoke", "selection": {"since_ms": 1}}') port=${site##*:}
  refuses 401 "sign in" "${act[@]}"
  refuses 401 "sign in" "${act[@]}" --user proxy:password
  sign_in none
  refuses 403 "may not call" "${act[@]}" "${session[@]}" -H "Origin: http://127.0.0.1:1"
  refuses 403 "may not call" "${act[@]}" "${session[@]}" -H "Origin: null"
  refuses 403 "may not call" "${act[@]}" "${session[@]}" -H "Sec-Fetch-Site: same-site"
  answers 405 /api/Act -X OPTIONS -H "Origin: http://other.example"
  run -1 grep -i access-control headers
  refuses 403 "not to 'other.example'" /api/session -X POST -H "Authorization: Bearer none" \
    -H "Host: other.example:$port" -H "Origin: http://other.example:$port"
  answers 200 /healthz -H "Host: other.example"
  answers 200 "${act[@]}" "${session[@]}" -H "Origin: $site"
  answers 200 /api/session "${session[@]}" -H "Host: localhost:$port"
  answers 200 /api/session "${session[@]}" -H "Host: [::1]:$port"
}

@test "a request that does not end holds up no other" {
  start_with_tokens
  local address=${site#http://}
  exec 5<>"/dev/tcp/${address/://}"
  printf 'POST /api/Reports HTTP/1.1\r\nHost: %s\r\nContent-Length: 9\r\n\r\n{' "$address" >&5
  answers 200 /healthz
  stop_server one
  exec 5>&-
}

@test "idle connections make room for a health check, before one that has signed in" {
  start_with_tokens
  sign_in "$admin"
  local address=${site#http://} idle=() fd own reply
  ask() {
    printf '%s\r\n' 'GET /api/session HTTP/1.1' "Host: $address" "${session[1]}" "${session[3]}" '' >&"$own"
    read -r -d '}' -t 20 -u "$own" reply
    [[ $reply == *'200 OK'*admin-1* ]]
  }
  exec {own}<>"/dev/tcp/${address/://}"
  ask
  for _ in {1..300}; do
    exec {fd}<>"/dev/tcp/${address/://}"
    idle+=("$fd")
  done
  eventually answers 200 /healthz
  run -1 read -r -t 20 -u "${idle[0]}"
  ask
  for fd in "${idle[@]}" "$own"; do exec {fd}>&-; done
}

@test "--http-tls serves HTTPS with a secure cookie, and SIGHUP renews its certificate" {
  run -2 cubbyd --dir d --listen 127.0.0.1:0 --http 127.0.0.1:0 --http-tls
  [[ $output == *"--http-tls needs a certificate"* ]]
  certify server
  start_with_tokens --http-tls --tls-cert server.pem --tls-key server.key
  run ! fetch one /healthz
  site=${site/http:/https:}
  sign_in "$admin" --cacert server.pem
  grep -q '^Set-Cookie: .*; Secure' headers

  certify server
  signal_server one HUP
  eventually logged one reloaded
  answers 200 /api/Overview -X POST "${session[@]}" --cacert server.pem
  CUBBY_REMOTE=${CUBBY_REMOTE/grpc:/grpcs:} CUBBY_TLS_CA=server.pem CUBBY_TOKEN=$admin cubbyctl reports
}
