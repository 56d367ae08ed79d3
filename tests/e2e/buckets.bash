# shellcheck shell=bash
# MinIO and nginx on loopback, for a test or, from setup_file, for a whole file. Load it after
# helpers or server, and stop in the teardown what was started. Stopping twice does no harm.

server_folder() { mktemp -d "${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/$1.XXXX"; }

# Neither server can choose a port by itself. This one is free, and below those that the kernel
# hands out, so that only another test can take it meanwhile.
free_port() {
  python3 -S -c 'import random, socket
while True:
    try:
        port = random.randrange(10000, 32000)
        socket.socket().bind(("127.0.0.1", port))
        break
    except OSError:
        pass
print(port)'
}

end_process() {
  [ -n "$1" ] || return 0
  kill -KILL "$1" 2>/dev/null || true
  wait "$1" 2>/dev/null || true
}

# start_minio [VARIABLE=VALUE...] makes the bucket "cache", and calls use_minio.
start_minio() {
  needs minio sigv4
  MINIO_DIR=$(server_folder minio)
  MINIO_URL=http://127.0.0.1:$(free_port)
  env -i HOME="$MINIO_DIR" MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD=secret-of-tester \
    MINIO_UPDATE=off MINIO_BROWSER=off MINIO_DOMAIN=localhost MINIO_CI_CD=on "$@" \
    "$TEST_MINIO" server --quiet --address "${MINIO_URL#http://}" "$MINIO_DIR/data" \
    >"$MINIO_DIR/log" 2>&1 3>&- &
  export MINIO_PID=$! MINIO_URL MINIO_DIR
  poll 1200 0.05 s3_curl PUT /cache || { cat "$MINIO_DIR/log" >&2 && return 1; }
  use_minio
}

# Points the AWS variables at MinIO, as its owner. After a start_minio in setup_file, each test
# calls this, because the common setup drops those variables.
use_minio() {
  export AWS_ENDPOINT_URL=$MINIO_URL AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=secret-of-tester
}

stop_minio() {
  end_process "${MINIO_PID-}"
  MINIO_PID=
}

# s3_curl METHOD /BUCKET[/KEY][?QUERY] [CURL_OPTION...] asks MinIO as its owner. A query must be
# sorted and escaped, with a '=' after each name.
s3_curl() {
  curl --silent --show-error --fail --noproxy '*' --request "$1" "$MINIO_URL$2" \
    --aws-sigv4 aws:amz:us-east-1:s3 --user tester:secret-of-tester \
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "${@:3}"
}

# s3_keys [PREFIX] prints the first 1,000 keys of the bucket "cache".
s3_keys() {
  local prefix=${1-}
  s3_curl GET "/cache?list-type=2&prefix=${prefix//\//%2F}" | grep -oP '(?<=<Key>)[^<]*' || true
}

# s3_allow_anonymous_reads [BUCKET] lets anyone get its objects, and not list them.
s3_allow_anonymous_reads() {
  s3_curl PUT "/${1:-cache}?policy=" --data-binary '{"Version": "2012-10-17", "Statement": [{
    "Effect": "Allow", "Principal": "*", "Action": "s3:GetObject",
    "Resource": "arn:aws:s3:::'"${1:-cache}"'/*"}]}'
}

# start_nginx [DIRECTIVES] serves $NGINX_DIR/root at $NGINX_URL, with WebDAV. The directives go into
# its server block; with an ssl_certificate among them, the URL is https://. Each request is a line
# "METHOD PATH STATUS" in $NGINX_DIR/access.log.
start_nginx() {
  local port tls='' kind
  needs nginx
  NGINX_DIR=$(server_folder nginx)
  port=$(free_port)
  [[ ${1-} != *ssl_certificate* ]] || tls=ssl
  NGINX_URL=http${tls:+s}://127.0.0.1:$port
  mkdir "$NGINX_DIR/root"
  cat >"$NGINX_DIR/nginx.conf" <<END
daemon off;
master_process off;
pid pid;
error_log stderr;
events {}
http {
  $(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $kind;"; done)
  log_format short '\$request_method \$uri \$status';
  log_format sizes '\$request_length \$bytes_sent \$request_method \$uri';
  access_log access.log short;
  server {
    listen 127.0.0.1:$port $tls;
    root root;
    dav_methods PUT DELETE;
    create_full_put_path on;
    client_max_body_size 0;
    ${1-}
  }
}
END
  "$TEST_NGINX" -p "$NGINX_DIR" -c nginx.conf >"$NGINX_DIR/log" 2>&1 3>&- &
  export NGINX_PID=$! NGINX_URL NGINX_DIR
  poll 1200 0.025 test -s "$NGINX_DIR/pid" || { cat "$NGINX_DIR/log" >&2 && return 1; }
}

stop_nginx() {
  end_process "${NGINX_PID-}"
  NGINX_PID=
}
