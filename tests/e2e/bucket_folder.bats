#!/usr/bin/env bats
# A folder that several users and hosts share.
load bucket_tool

setup() {
  server_setup
  mkdir shared
  URL=file://$PWD/shared
}

@test "a folder that is not there is an error, and is not made" {
  URL=$URL/unmounted
  gives 'get decisions' 'unavailable: cannot open the folder*mount it*' \
    'put decisions' 'unavailable: *' writes 'unavailable: *' 'list entries' 'unavailable: *'
  [ ! -e shared/unmounted ]
}

@test "files and folders get the root's permissions, whatever the umask" {
  echo x >blob
  chmod 2770 shared
  umask 077
  gives 'put entries/ab' ok 'put-blob blob' ok
  same "$(find shared -printf '%y%m\n' | sort -u | xargs)" "d2770 f660"
  mkdir -m 700 private
  umask 0
  URL=file://$PWD/private gives 'put entries/ab' ok
  same "$(find private -printf '%y%m\n' | sort -u | xargs)" "d700 f600"
}

@test "a planted link redirects no write and no read, and a FIFO hangs none" {
  mkdir -p outside shared/default/entries/{aa,bb,cc}
  echo secret >outside/file
  ln -s "$PWD/outside/file" shared/default/entries/aa/aa
  ln -s "$PWD/outside/file" shared/default/decisions
  mkfifo shared/default/entries/bb/bb
  ln -s "$PWD/outside" shared/default/evidence
  gives 'get entries/aa' 'not_found: *' 'get entries/bb' 'not_found: *' 'touch entries/aa' 'not_found: *' \
    'put entries/aa text=a absent' ok 'put entries/bb text=b absent' ok 'put decisions text=d' ok \
    'get entries/aa' 'ok a' 'get entries/bb' 'ok b' 'get decisions' 'ok d' \
    'put evidence/ab' 'io: a link or a file stands in the way*' 'list evidence' ok
  rmdir shared/.tmp
  ln -s "$PWD/outside" shared/.tmp
  gives 'put entries/cc' 'io: a link or a file stands in the way*'
  same "$(ls -A outside) $(<outside/file)" "file secret"
}

@test "of writers that race, one wins" {
  gives 'put decisions text=old' ok
  version=$(version_of decisions)
  for writer in 1 2 3 4 5 6; do
    bucket "put entries/ab text=$writer absent" "put decisions text=$writer if=$version" >"said$writer" &
    racers+=($!)
  done
  wait "${racers[@]}"
  winner() { for writer in 1 2 3 4 5 6; do sed -n "$1s/^ok$/$writer/p" "said$writer"; done; }
  gives 'get entries/ab' "ok $(winner 1)" 'get decisions' "ok $(winner 2)"
  same "$(cat said? | grep -c ^conflict)" 10
  same "$(find shared -type f | wc -l)" 2
}

@test "a link or a rename that NFS has sent twice still counts, and a file is synced before it has a name" {
  gcc -D_GNU_SOURCE -shared -fPIC "$BATS_TEST_DIRNAME/lost_replies.c" -o lost_replies.so
  ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$PWD/lost_replies.so \
    gives 'put entries/ab text=a absent' ok 'put entries/ab text=b absent' 'conflict: *' \
    'put decisions text=d' ok 'get entries/ab' 'ok a' 'get decisions' 'ok d'
}

@test "what a killed writer has left goes away, and a slow writer's file stays" {
  gives 'put decisions text=old' ok
  touch -d '2 hours ago' shared/.tmp/.cubby-abandoned shared/default/.decisions.next
  touch -d '10 minutes ago' shared/.tmp/.cubby-slow
  gives "put decisions text=new if=$(version_of decisions)" ok
  same "$(find shared -type f -printf '%f\n' | LC_ALL=C sort | xargs)" ".cubby-slow decisions"
}

@test "a touch makes a file young" {
  echo x >blob
  gives 'put entries/ab' ok 'put-blob blob' ok
  find shared -type f -exec touch -d @1000 {} +
  gives 'get entries/ab time' 'ok 1000' 'find-blob blob' ok
  same "$(find shared -type f -mtime +1 | wc -l)" 2
  gives "touch entries/ab if=$(version_of entries/ab)" ok 'find-blob blob touch' ok
  same "$(find shared -type f -mtime +1 | wc -l)" 0
}

@test "a blob that was swapped, cut short, padded or made a bomb is refused" {
  noise blob 10000
  noise other 10000
  head -c 20000000 /dev/zero >zeros
  gives 'put-blob blob' ok 'put-blob other' ok 'put-blob zeros' ok
  file_of() { find shared -name "$(hash_of "$1")"; }
  truncate -s 5000 "$(file_of blob)"
  gives 'get-blob blob' 'corrupt: *too short' 'get-blob blob plain' 'corrupt: *too short'
  cp "$(file_of other)" "$(file_of blob)"
  gives 'get-blob blob' 'corrupt: *another hash' 'get-blob blob plain' 'corrupt: *another hash'
  cp "$(file_of zeros)" "$(file_of blob)"
  gives 'get-blob blob' 'corrupt: *too long' 'get-blob blob plain' 'corrupt: *longer than its digest*'
  truncate -s 1G "$(file_of blob)"
  gives 'get-blob blob' 'corrupt: *larger than its digest allows'
}
