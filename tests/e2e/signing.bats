#!/usr/bin/env bats
# Trust without a server: signed entries and decisions in a bucket.
load helpers
load signing

setup() {
  cubby_setup
  start_signing
}

@test "a signed entry hits on a fresh machine, and says who wrote it" {
  on ci main-ci
  CUBBY_CI_JOB=job-7 build miss
  fresh
  build hit
  expect_equal "$(last .found_by)" manifest
  expect_equal "$(says '.entry | [.state, .write.writer, .write.kind, .origin.ci_job, .signer] | join(" ")' show unit.o)" \
    "served main-ci manifest job-7 $(<"$TEAM/main-ci.pub")"
  expect_equal "$(says '[.entries[].write.kind] | sort | join(" ")' entries --source unit --writer main-ci)" \
    "manifest pointer step"
  expect_equal "$(says '.entries | length' entries --source other)" 0
  next=$(says .next entries --limit 2)
  expect_equal "$(says '.entries | length' entries --before "$next")" 1
  run -1 admin reports
  expect_match "$output" "needs a team server"
}

@test "an entry of a stranger, of a namesake or of nobody is refused, and replaced by a trusted writer" {
  cubbyctl key new main-ci --file "$TEAM/namesake.key" >/dev/null
  for writer in stranger namesake ''; do
    rm -rf "$OBJECTS"
    fresh "$writer"
    CUBBY_READ_ONLY=no CUBBY_TRUST_KEYS='' poison
    fresh
    build miss
    expect_match "$(cubby stats --json | jq -r .remote.last_error)" trust_keys
    fresh main-ci
    build miss
    fresh
    build hit
    expect_equal "$(says '.entry | "\(.state) \(.write.writer != "main-ci")"' show "$TEAM/wrong.o")" "unserved true"
  done
}

@test "what was taken without trust_keys is not served, or signed for, where they are set" {
  on bad stranger
  CUBBY_TRUST_KEYS='' poison
  on careless
  CUBBY_TRUST_KEYS='' build hit wrong
  build miss

  # A writer that trusts anyone makes a new manifest from the stranger's step.
  rm "$(object_of "$KEY")"
  on ci main-ci
  CUBBY_TRUST_KEYS='' build hit wrong
  expect_equal "$(last .found_by)" steps
  fresh
  build miss
  expect_match "$(admin entries --writer main-ci)" unserved
}

@test "an entry that is moved to another key or namespace, altered or cut is a miss, and is healed" {
  on ci main-ci
  build miss
  key=$(last .key) object=$(object_of "$key")
  sed -i s/10/666/ limit.h
  build miss wrong
  other=$(object_of "$(last .key)")
  sed -i s/666/10/ limit.h
  fresh main-ci
  CUBBY_NAMESPACE=other build miss
  cubby stop
  cp "$object" good
  size=$(stat -c %s good)
  flip() { printf '\xff\xff' | dd of="$object" bs=1 seek="$1" conv=notrunc status=none; }
  for harm in "cp $other $object" "cp ${object/\/default\//\/other\/} $object" "flip 40" \
    "flip $((size - 20))" "truncate -s $((size - 1)) $object" "truncate -s 0 $object"; do
    $harm
    fresh main-ci
    build hit
    expect_equal "$harm: $(last .found_by)" "$harm: steps"
    fresh
    build hit
    expect_equal "$harm: $(last .found_by)" "$harm: manifest"
  done
}

@test "whichever object a lifecycle rule deletes, the next writer brings it back" {
  on ci main-ci
  build miss
  admin entries --json | jq -r '.entries[] | select(.write.kind != "step").write.key' >keys
  while read -r key; do
    rm "$(object_of "$key")"
    fresh main-ci
    build hit
    fresh
    build hit
    expect_equal "$(last .found_by)" manifest
  done <keys
}

@test "a large file lies apart, is verified and healed, and grows young with its entry" {
  head -c 17M /dev/urandom >data
  echo '__asm__(".incbin \"data\"");' >>unit.c
  gcc -O1 -c unit.c -o "$TEAM/right.o"
  on ci main-ci
  build miss
  object=$(object_of "$(last .key)") blob=$(find "$OBJECTS/blobs" -type f)
  for harm in "rm $blob" "cp $object $blob"; do
    cubby stop
    $harm
    fresh main-ci
    build miss
  done
  cubby stop
  touch -d '2 days ago' "$object" "$blob"
  fresh
  build hit
  fresh main-ci
  expect_equal "$(find "$object" "$blob" -mtime +0 | wc -l)" 2
  build hit
  cubby stop
  expect_equal "$(find "$object" "$blob" -mtime +0 | wc -l)" 0
}

@test "a second result for a key is kept as evidence" {
  on ci main-ci
  poison
  on nightly nightly-ci
  CUBBY_VERIFY=1 cubby "${BUILD[@]}"
  cmp unit.o "$TEAM/right.o"
  expect_equal "$(says '[.entry, .others[]] | map("\(.write.writer) \(.state)") | join(", ")' show "$KEY")" \
    "main-ci served, nightly-ci unserved"
}

@test "a quarantine stops an object and its steps everywhere, until it is released" {
  on ci main-ci
  build miss
  on dev
  build hit
  run -0 admin quarantine unit.o --note 'crashes'
  expect_match "$output" "Quarantined 2 entries"
  build miss
  fresh nightly-ci
  build miss
  fresh
  build miss
  expect_equal "$(says .entry.state show unit.o)" quarantined
  expect_equal "$(says .count release unit.o)" 2
  fresh
  build hit
  expect_match "$(admin log)" crashes
}

@test "a key and a writer together take that writer's steps too" {
  on ci main-ci
  poison
  admin revoke "$KEY" --writer main-ci
  expect_equal "$(says .total entries --compiles --state served)" 0
  fresh
  build miss
}

@test "a revoked result stays out, and one that is made again afterwards is served" {
  on ci main-ci
  build miss
  cubby stop
  cp -a "$OBJECTS/entries" before
  expect_equal "$(says '[.count, .dry_run] | join(" ")' revoke --since 1h --dry-run)" "3 true"
  [ ! -e "$OBJECTS/decisions" ]
  admin revoke --since 1h
  cp -a before/. "$OBJECTS/entries"
  fresh
  build miss
  on ci main-ci
  build miss
  fresh
  build hit
}

@test "a revoked writer's entries go, with all that was built on them, and only a new key helps" {
  on ci main-ci
  poison
  rm "$(object_of "$KEY")"
  on nightly nightly-ci
  build hit wrong
  on dev
  build hit wrong
  cubby stop
  cp -a "$OBJECTS/entries" before
  run -1 admin revoke --writer main
  expect_match "$output" "key named 'main'"
  expect_equal "$(says '"\(.count) \(.derived)"' revoke --writer main-ci)" "2 1"
  cp -a before/. "$OBJECTS/entries"
  for machine in dev nightly new; do
    on "$machine"
    build miss
  done

  on ci main-ci
  run -1 cubby start
  expect_match "$output" "'main-ci' has been revoked"
  build miss
  fresh
  build miss
  CUBBY_TRUST_KEYS+=,$(cubbyctl key new main-ci --file "$TEAM/second.key")
  fresh second
  build miss
  fresh
  build hit
}

@test "nobody but an admin can undo a decision" {
  on ci main-ci
  poison
  cp -a "$OBJECTS/entries" before
  admin quarantine "$KEY"
  admin release "$KEY"
  cp "$OBJECTS/decisions" older
  admin quarantine "$KEY"
  cp -a before/. "$OBJECTS/entries"
  on dev
  build miss
  ADMIN_KEY=main-ci run -1 admin release "$KEY"
  expect_match "$output" "only an admin's key"

  for harm in "cp older" rm "cp unit.c"; do
    cubby clear
    cubby stop
    $harm "$OBJECTS/decisions"
    build miss
  done

  # A writer that has seen the newer file puts it back.
  on dev nightly-ci
  cubby start
  fresh
  build miss

  # An admin who meets the older file builds on the newer.
  cp older "$OBJECTS/decisions"
  admin revoke --writer nightly-ci
  fresh
  build miss
}

@test "a writer puts lost decisions back beside one that was made without them" {
  on ci main-ci
  poison
  echo 'int other;' >other.c
  cubby gcc -c other.c
  cubby stop
  cp -a "$OBJECTS/entries" before
  admin quarantine "$KEY"
  cubby start
  cubby stop
  rm "$OBJECTS/decisions"
  ADMIN_DIR=elsewhere admin quarantine other.o
  cp -a before/. "$OBJECTS/entries"
  cubby start
  cp "$OBJECTS/decisions" mended
  cubby stop
  cubby start
  cmp mended "$OBJECTS/decisions"
  fresh
  build miss
  like_bare miss other.o gcc -c other.c

  # A list behind the first that a reader does not accept is ignored. An admin makes one of all.
  cubbyctl key new rogue --admin --file "$TEAM/rogue.key"
  mkdir rogue
  CUBBY_REMOTE=file://$PWD/rogue ADMIN_KEY=rogue ADMIN_DIR=rogue admin revoke --writer nightly-ci
  cat rogue/default/decisions >>"$OBJECTS/decisions"
  fresh nightly-ci
  cubby start
  ADMIN_DIR=third admin release "$KEY"
  expect_equal "$(grep -aoF 'cubby-decisions 1' "$OBJECTS/decisions" | wc -l)" 1
  fresh
  build hit wrong
  like_bare miss other.o gcc -c other.c
}

@test "an admin's key that has been revoked releases nothing" {
  cubbyctl key new thief --admin --file "$TEAM/thief.key" >thief.pub
  CUBBY_TRUST_KEYS+=,$(<thief.pub)
  on ci main-ci
  poison
  admin quarantine "$KEY"
  cp "$OBJECTS/decisions" older
  admin revoke --writer thief
  ADMIN_KEY=thief ADMIN_DIR=told run -1 admin release "$KEY"
  expect_match "$output" "'thief' has been revoked"
  on dev
  build miss
  cp older "$OBJECTS/decisions"
  ADMIN_KEY=thief ADMIN_DIR=untold admin release "$KEY"
  cubby clear
  cubby stop
  build miss
}

@test "uploads that were to be signed wait for a caller who can sign" {
  mv "${CUBBY_REMOTE#file://}" unmounted
  on ci main-ci
  build miss
  cubby stop
  mv unmounted "${CUBBY_REMOTE#file://}"
  CUBBY_SIGN_KEY='' run -0 cubby stop
  expect_match "$output" "uploads pending"
  fresh
  build hit
}

@test "a team server takes no write of what its bucket holds in quarantine" {
  bucket=$CUBBY_REMOTE
  writes_and_then() {
    fresh main-ci
    build miss
    fresh
    build "$1"
  }
  serve_again "$bucket"
  writes_and_then hit
  CUBBY_REMOTE=$bucket admin quarantine unit.o
  serve_again "$bucket"
  writes_and_then miss
  CUBBY_REMOTE=$bucket admin release unit.o
  serve_again "$bucket"
  writes_and_then hit
}

@test "a revocation that one caller's settings have heard holds for all callers of that daemon" {
  on ci main-ci
  poison
  cp -a "$OBJECTS/entries" before
  on dev
  cubby start
  CUBBY_DIR=$TEAM/admin.store CUBBY_SIGN_KEY=$TEAM/admin.key CUBBY_READ_ONLY=no \
    cubbyctl revoke --writer main-ci
  cp -a before/. "$OBJECTS/entries"
  CUBBY_SIGN_KEY=$TEAM/nightly-ci.key cubby start
  build miss
}

@test "a mistake in giving trust_keys trusts nobody" {
  on ci stranger
  CUBBY_TRUST_KEYS='' poison
  cubby export wrong.pack
  unset CUBBY_TRUST_KEYS
  fresh
  for text in "trusted_keys = $TRUSTED" "trust_keys $TRUSTED" "trust_keys =\n  $TRUSTED" 't\0r\0'; do
    printf '%b\n' "$text" >config
    CUBBY_CONFIG=config run -1 cubby import wrong.pack
    expect_match "$output" "may have been trust_keys"
  done
  CUBBY_TRUST_KEY=$TRUSTED build miss
  cubby clear
  echo "trust_keys = $TRUSTED" >.cubby.conf
  build miss
  rm .cubby.conf
  cubby clear
  CUBBY_MAX_SISE=1G build hit wrong
}

@test "under the decisions of an unknown admin nothing is taken, until a known one decides" {
  on ci main-ci
  build miss
  cubbyctl key new admin --admin --file "$TEAM/usurper.key" >/dev/null
  ADMIN_DIR=usurper ADMIN_KEY=usurper admin revoke --writer nightly-ci
  fresh
  build miss
  run -1 cubby start
  expect_match "$output" "admin's key that is not in trust_keys"
  ADMIN_DIR=careless CUBBY_TRUST_KEYS='' run -1 admin quarantine unit.o
  expect_match "$output" "another admin's key"
  run -0 admin revoke --writer main-ci
  expect_match "$output" "set aside"
  fresh nightly-ci
  build miss
  fresh
  build hit
}

@test "a team server shares through a bucket, and follows its admin" {
  bucket=$CUBBY_REMOTE
  on ci main-ci
  poison
  rm "$(object_of "$KEY")"
  serve_again "$bucket"
  on dev
  export CUBBY_READ_ONLY=no
  build hit wrong
  expect_equal "$(says '[.entry, .parents[]] | map(.write | "\(.made_by) \(.source)") | join(", ")' show "$KEY")" \
    "client unit.c, upstream unit.c"
  expect_equal "$(says '.parents[0].write.writer' show "$KEY")" main-ci
  read -r named derived < <(CUBBY_REMOTE=$bucket says '"\(.count) \(.derived)"' revoke --writer main-ci)
  expect_equal "$derived" 1
  CUBBY_REMOTE=$bucket admin log | grep -E "revoke .*main-ci +$((named + derived))"
  serve_again "$bucket"
  build miss
  cubby stop
  export CUBBY_REMOTE=$bucket
  fresh
  build hit
  expect_equal "$(says .entry.write.writer show unit.o)" nightly-ci
}

@test "a team server sends later what its bucket did not take, unless that is withdrawn" {
  bucket=$CUBBY_REMOTE queue=$BATS_TEST_TMPDIR/server/namespaces/default/uploads
  waiting() { [ "$(find "$queue" -name '1-*-*' -empty | wc -l)" = "$1" ]; }
  mv "${bucket#file://}" unmounted
  serve "$bucket"
  on dev
  export CUBBY_READ_ONLY=no
  build miss
  for name in held gone; do
    echo "int $name;" >$name.c
    like_bare miss $name.o gcc -c $name.c
  done
  admin quarantine held.o
  admin revoke gone.o
  poll 1200 0.025 grep -q 'upstream_uploads_wait.*mount it' "$BATS_TEST_TMPDIR/cubbyd.log"
  kill -KILL "$SERVER_PID"
  wait "$SERVER_PID" || true

  mv unmounted "${bucket#file://}"
  serve "$bucket"
  poll 1200 0.025 waiting 2 # The quarantined step and its manifest.
  fresh
  CUBBY_REMOTE=$bucket build hit
  expect_equal "$(CUBBY_REMOTE=$bucket says '.entry.write | "\(.writer) \(.source)"' show unit.o)" "nightly-ci unit.c"
  CUBBY_REMOTE=$bucket like_bare miss held.o gcc -c held.c
  admin release held.o
  stop_server # It tries once more.
  waiting 0
  export CUBBY_REMOTE=$bucket
  fresh
  like_bare hit held.o gcc -c held.c
  like_bare miss gone.o gcc -c gone.c
}

@test "a key that leaves trust_keys takes along what a team server has copied or built from it" {
  bucket=$CUBBY_REMOTE
  others=$(cat "$TEAM"/{nightly-ci,admin}.pub | paste -sd,)
  on ci main-ci
  poison
  # Only the step stays, so that the server signs the pointer and the manifest.
  for key in $(says '.entries[].write | select(.kind != "step") | .key' entries); do
    rm "$(object_of "$key")"
  done
  serve "$bucket"
  on dev
  CUBBY_READ_ONLY=no build hit wrong
  fresh
  CUBBY_REMOTE=$bucket CUBBY_TRUST_KEYS=$others build miss
  stop_server
  start_server --workers 0 --upstream "$bucket" --trust-keys "$others"
  on dev
  build miss
}

@test "keys as people save and type them work, or are refused with the cause" {
  key=$TEAM/main-ci.key
  expect_equal "$(stat -c %a "$key")" 600
  run -1 cubbyctl key new main-ci --file "$key"
  printf '\xef\xbb\xbf %s\r\n\r\n' "$(<"$key")" >saved.key
  expect_equal "$(cubbyctl key show --file saved.key)" "$(<"$TEAM/main-ci.pub")"
  CUBBY_SIGN_KEY=saved.key CUBBY_TRUST_KEYS=" ${TRUSTED//,/ ,$'\n'}, " cubby start
  CUBBY_REMOTE=$'\xef\xbb\xbf'$CUBBY_REMOTE CUBBY_TRUST_KEYS=${TRUSTED//,/$'\r,\xef\xbb\xbf'} cubby start

  secret=$(cut -d: -f2 "$key")
  refused() {
    run -1 cubby start
    expect_match "$output" "$1"
    [[ $output != *"$secret"* ]]
  }
  : >empty.key
  sed 's/:[0-9a-f]/:g/' "$key" >damaged.key
  CUBBY_SIGN_KEY=empty.key refused "it is empty"
  CUBBY_SIGN_KEY=damaged.key refused "damaged"
  CUBBY_SIGN_KEY=$TEAM refused "Is a directory"
  CUBBY_SIGN_KEY=$TEAM/main-ci.pub refused "holds a public key"
  CUBBY_TRUST_KEYS=$(<"$key") refused "is a private key"
  CUBBY_SIGN_KEY=$(<"$key") refused "is a private key"
  CUBBY_SIGN_KEY=$(<"$key") run -1 cubby export unsigned.pack
  CUBBY_SIGN_KEY=$(<"$key") CUBBY_TRUST_KEYS=$(<"$key") cubby config >>said 2>&1
  echo "$output" >>said
  expect_lacks "$secret" said
  CUBBY_TRUST_KEYS=${TRUSTED%?} refused "is no public key"
  CUBBY_TRUST_KEYS=, refused "lists no key"
}

@test "cubby start warns of a writer that readers would refuse, and of damaged decisions" {
  warnings() { cubby start --json | jq -r '.checks[] | select(.check == "server" and .status != "ok").detail'; }
  expect_match "$(warnings)" "without sign_key"
  on ci main-ci
  build miss
  admin quarantine unit.o
  expect_equal "$(warnings)" ""
  fresh
  expect_equal "$(warnings)" ""
  echo '<html>Please sign in</html>' >"$OBJECTS/decisions"
  expect_match "$(warnings)" "file of decisions is ignored"
  on ci main-ci # It puts its copy back.
  expect_equal "$(warnings)" ""
  fresh
  expect_equal "$(warnings)" ""
}

@test "the first version of a bucket's files opens" {
  mkdir sample
  tar -xzf "$BATS_TEST_DIRNAME/../stores/bucket-1.tgz" -C sample --no-same-owner
  export CUBBY_REMOTE=file://$PWD/sample CUBBY_TRUST_KEYS
  CUBBY_TRUST_KEYS=$(cubbyctl key show --file sample/main-ci.key),$(cubbyctl key show --file sample/admin.key)
  cp sample/admin.key "$TEAM"
  states() { says '[.entries[] | select(.write.kind == "manifest") | "\(.write.source) \(.state)"] | sort | join(", ")' entries; }
  expect_equal "$(states)" "quarantined.c quarantined, revoked.c revoked, served.c served"
  expect_equal "$(says '.entry.origin.command | join(" ")' show sample/served.o)" "gcc -fno-ident -c served.c"
  admin release sample/quarantined.o
  expect_equal "$(states)" "quarantined.c served, revoked.c revoked, served.c served"
}
