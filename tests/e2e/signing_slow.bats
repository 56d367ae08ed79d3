#!/usr/bin/env bats
# What takes a bucket's decisions their polling time, and signing behind nginx and with nvcc.
load helpers
load buckets
load signing
load searches

teardown() {
  cubby_teardown
  stop_nginx
}

@test "a revocation reaches a daemon and a team server that are running" {
  start_signing
  bucket=$CUBBY_REMOTE
  on ci main-ci
  poison
  start_server --workers 0 --upstream "$bucket" --trust-keys "$TRUSTED"
  on behind
  build hit wrong
  behind=$CUBBY_DIR server=$CUBBY_REMOTE
  CUBBY_DIR=$TEAM/direct.store CUBBY_REMOTE=$bucket
  STORES+=("$CUBBY_DIR")
  build hit wrong
  CUBBY_DIR=$TEAM/admin.store CUBBY_READ_ONLY=no CUBBY_SIGN_KEY=$TEAM/admin.key cubbyctl revoke --writer main-ci
  poll 600 0.1 grep -q '"event":"withdrawn"' "$CUBBY_DIR/cubbyd.log"
  build miss
  CUBBY_DIR=$behind CUBBY_REMOTE=$server
  poll 600 0.1 grep -q '"event":"withdrawn"' "$CUBBY_DIR/cubbyd.log"
  build miss
}

@test "on an HTTP cache, a whole key and a whole writer can be withdrawn" {
  start_nginx
  start_signing "$NGINX_URL/cache"
  on ci main-ci
  poison
  run -1 admin entries
  expect_match "$output" "cannot be searched"
  admin quarantine "$KEY"
  expect_equal "$(says .entry.state show "$KEY")" quarantined
  fresh
  build miss
  admin release "$KEY"
  fresh
  build hit wrong
  admin revoke --writer main-ci
  build miss
  fresh nightly-ci
  build miss
  fresh
  build hit
  expect_equal "$(says '[.entry, .others[]] | map(.state) | join(" ")' show "$KEY")" "served revoked"
}

@test "cubby start tries an upload, and fails only where the address or the password is wrong" {
  echo 'ci:{PLAIN}right' >passwords
  start_nginx "location /cache { limit_except GET { auth_basic cache; auth_basic_user_file $PWD/passwords; } }
    location /typo { return 404; }
    location /portal { return 200 '<html>Please sign in</html>'; }"
  local host=${NGINX_URL#http://}
  unset CUBBY_TRUST_KEYS
  # starts STATUS URL WORDS
  starts() {
    CUBBY_REMOTE=http://$2 run "-$1" cubby start
    expect_match "$output" "$3"
  }
  starts 0 "ci:right@$host/cache" "this caller writes"
  starts 0 "$host/cache" "this caller cannot write: it answered 401"
  starts 1 "ci:wrong@$host/cache" "check the token, or the password"
  starts 1 "$host/typo" "it takes no uploads there"
  starts 1 "$host/portal" "does not give it back"
}

@test "nvcc's steps are shared, and go with their writer" {
  needs nvcc
  start_signing
  echo '__global__ void scale(int *values) { values[threadIdx.x] *= 3; }' >kernel.cu
  on ci main-ci
  cubby nvcc -arch=sm_80 -c kernel.cu
  echo 'int host(void) { return 1; }' >>kernel.cu
  on nightly nightly-ci
  cubby nvcc -arch=sm_80 -c kernel.cu
  expect partial
  mv kernel.o shared.o
  fresh
  cubby nvcc -arch=sm_80 -c kernel.cu
  expect hit
  cmp kernel.o shared.o
  admin revoke --writer main-ci
  cubby nvcc -arch=sm_80 -c kernel.cu
  expect_match "$(ran)" "ptxas:sm_80"
  cmp kernel.o shared.o
}

@test "a team server that is given trust_keys drops what it took without them" {
  start_signing
  bucket=$CUBBY_REMOTE
  on ci stranger
  CUBBY_TRUST_KEYS='' poison
  start_server --workers 0 --upstream "$bucket"
  fresh
  build hit wrong
  stop_server
  start_server --workers 0 --upstream "$bucket" --trust-keys "$TRUSTED"
  build miss
}

@test "cubbyctl searches a bucket as it does a server, and holds a decision to its dry run" {
  start_signing
  on ci main-ci
  write_five_units
  check_searches
  local preview pointer
  preview=$(says .preview revoke --writer main-ci --dry-run)
  poison
  run -1 admin revoke --writer main-ci --confirm "$preview"
  expect_match "$output" "nothing was changed"
  expect_equal "$(says .total log)" 1

  pointer=$(says '.entries[] | select(.write.kind == "pointer").serial' entries --source unit.c)
  expect_equal "$(says '.compile.write.key' show --write "$pointer")" "$KEY"
  preview=$(says .preview quarantine --write "$pointer" --dry-run)
  expect_equal "$(says .count quarantine --write "$pointer" --confirm "$preview")" 3
  fresh
  build miss
  expect_equal "$(says .count release "$KEY")" 3
  fresh
  build hit wrong
  # A narrower selection leaves the writer's key alone.
  admin revoke --writer main-ci --state quarantined
  fresh
  build hit wrong
}
