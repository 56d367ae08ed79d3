#!/usr/bin/env bats
# Follows docs/signing.md against MinIO, by running the page's own commands.
load helpers
load buckets

teardown() {
  cubby_teardown
  stop_minio
}

# block HEADING [N] prints the Nth shell block under that heading.
block() {
  awk -v heading="## $1" -v wanted="${2:-1}" '
    /^## / { inside = $0 == heading }
    inside && /^```/ { printing = $0 == "```sh" && ++count == wanted; next }
    printing' "$BATS_TEST_DIRNAME/../../docs/signing.md" | grep . || echo false
}

follow() { eval "$(block "$@")"; }

# The three commands of AWS's program that the page uses. It is too slow to install for them.
aws() {
  local body=${6-}
  case $2 in
  create-bucket) s3_curl PUT "/$4" ;;
  put-bucket-policy) s3_curl PUT "/$4?policy=" --data-binary "$body" ;;
  put-bucket-lifecycle-configuration)
    body=$(jq -r '"<LifecycleConfiguration>" + (.Rules | map("<Rule><Status>\(.Status)</Status><Filter><Prefix>"
      + "\(.Filter.Prefix)</Prefix></Filter><Expiration><Days>\(.Expiration.Days)</Days></Expiration></Rule>") | add)
      + "</LifecycleConfiguration>"' <<<"$body")
    s3_curl PUT "/$4?lifecycle=" --data-binary "$body" \
      --header "Content-MD5: $(printf %s "$body" | openssl md5 -binary | base64)"
    ;;
  *) return 1 ;;
  esac
}

# as ROLE [MACHINE] goes on with that machine's store, or a fresh one, and the role's credentials.
as() {
  unset CUBBY_SIGN_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
  [ "$1" = fork ] || use_minio
  CUBBY_DIR=$BATS_TEST_TMPDIR/${2:-store${#STORES[@]}}
  [ -d "$CUBBY_DIR" ] || STORES+=("$CUBBY_DIR")
}

@test "from an empty bucket to signed sharing with read-only forks, and through an incident" {
  start_minio
  echo 'int sum(int a, int b) { return a - b; }' >kernel.c
  gcc -O2 -c kernel.c -o wrong.o
  echo 'int sum(int a, int b) { return a + b; }' >kernel.c
  gcc -O2 -c kernel.c -o right.o
  follow "1. Prepare the bucket"
  follow "2. Make the keys"
  follow "3. Give everyone the settings"
  as main
  follow "4. Let the main branch write"
  expect miss
  as fork
  follow "5. Let forks read"
  expect hit
  cmp kernel.o right.o
  echo 'int of_the_fork;' >fork.c
  like_bare miss fork.o gcc -c fork.c
  cubby stop
  as fork
  like_bare miss fork.o gcc -c fork.c

  # A thief of the main branch's secrets poisons the next commit, and a developer gets that.
  echo '/* the next commit */' >>kernel.c
  as thief
  export CUBBY_SIGN_KEY=$PWD/main-ci.key
  cubby start
  "$BIN_DIR/../tests/forge" swap gcc,manifest wrong.o cubby gcc -O2 -c kernel.c
  cubby stop
  as fork developer
  follow "5. Let forks read"
  expect hit
  cmp kernel.o wrong.o
  cubby stop

  as admin
  follow "When a key has been stolen" 1 >said
  grep -E '^writer +main-ci$' said
  follow "When a key has been stolen" 2 >said
  expect_has "Revoked 6 entries" said
  as fork developer
  follow "5. Let forks read"
  expect miss
  cmp kernel.o right.o

  follow "3. Give everyone the settings"
  as main
  follow "4. Let the main branch write"
  expect miss
  as fork
  follow "5. Let forks read"
  expect hit
  cmp kernel.o right.o
}
