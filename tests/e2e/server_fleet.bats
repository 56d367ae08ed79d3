#!/usr/bin/env bats
# Several servers together, and servers that go away.

bats_require_minimum_version 1.5.0
load server

# Runs until the test puts the file "go" into its folder, or for half a minute.
gated() {
  cubbyctl run --cache --input in --output "out$1" -- \
    sh -c "for i in \$(seq 1500); do test -e go && exec cp in out$1; sleep 0.02; done" 3>&-
}

open_gates() {
  local root
  for root in "$1"/worker/actions/*/root; do touch "$root/go" 2>/dev/null || true; done
}

opened_until_done() {
  open_gates "$1"
  metric_is "$1" actions_run_total "$2"
}

# The team server and its nodes need each other's addresses, so the team server starts twice.
start_fleet() {
  local team
  start_server team
  team=$(address_of team)
  for node in "$@"; do start_server "$node" --workers 2 --upstream "grpc://$team"; done
  stop_server team
  start_server team --listen "$team" --executors "grpc://$(address_of "$1"),$(address_of "$2")"
}

both_have_run() {
  cubbyctl run -- true && ! metric_is "$1" actions_run_total 0 && ! metric_is "$2" actions_run_total 0
}

@test "executor nodes share the work, and losing one in mid-action loses nothing" {
  head -c 5000000 /dev/urandom >in
  start_fleet a b
  eventually both_have_run a b
  before=$(metric b actions_run_total)
  local clients=()
  for i in 1 2 3 4; do
    gated "$i" &
    clients+=($!)
  done
  eventually metric_is a actions_running 2
  eventually metric_is b actions_running 2
  stop_server a KILL || true
  eventually opened_until_done b $((before + 4))
  for i in 1 2 3 4; do
    wait "${clients[i - 1]}"
    cmp in "out$i"
  done

  stop_server b
  rm out1
  gated 1
  cmp in out1
  run -1 cubbyctl run -- true
  metric_is team upstream_failures_total 1
}

@test "actions go to an upstream with its token, instance and platform" {
  token=$(cubbyctl token add team --role contributor --namespace far --file tokens)
  ln -s /dev/zero /tmp/cubby-gpu-$$
  start_server engine --workers 1 --tokens tokens --namespaces far --gpu-devices /tmp/cubby-gpu-$$
  CUBBYD_UPSTREAM_TOKEN=$token start_server team --upstream "$CUBBY_REMOTE" \
    --upstream-instance far --upstream-platform gpu=1
  echo hello >in
  for _ in 1 2; do
    run cubbyctl run --cache --platform gpu=0 --input in -- sh -c "test -c /tmp/cubby-gpu-$$ && cat in"
  done
  rm /tmp/cubby-gpu-$$
  [ "$output" = hello ]
  metric_is engine 'calls_total{method="Execute",code="OK"}' 1
}

@test "a result that came while the upstream was away reaches it later, also after a restart" {
  export CUBBY_LOG=$PWD/log CUBBY_SHIP_SOURCES=no
  echo 'int f(void) { return 1; }' >a.c
  gcc -c a.c -o bare.o
  built() {
    CUBBY_DIR=$PWD/$1 cubby gcc -c a.c
    CUBBY_DIR=$PWD/$1 cubby stop
    cmp bare.o a.o && rm a.o
    [ "$(tail -n 1 log | jq -r .outcome)" = "$2" ]
  }
  start_server engine
  local engine=$CUBBY_REMOTE
  stop_server engine
  start_server team --upstream "$engine"
  built first miss
  stop_server team
  start_server engine --listen "${engine#grpc://}"
  start_server team --upstream "$engine"
  eventually rmdir team/namespaces/default/uploads
  CUBBY_REMOTE=$engine built second hit
}

@test "SIGTERM lets a running action end, and takes no new one" {
  echo hello >in
  start_server one --workers 2
  gated 1 &
  client=$!
  eventually metric_is one actions_running 1
  signal_server one TERM
  eventually logged one draining
  run ! fetch one /healthz
  run -1 cubbyctl status
  [[ $output == *"healthy "*no* ]]
  run -1 cubbyctl run -- true
  [[ $output == *"is stopping"* ]]
  open_gates one
  wait "$client"
  cmp in out1
  stop_server one 0
}

@test "a drain ends at its timeout" {
  echo hello >in
  start_server one --workers 1 --drain-timeout 100ms
  gated 1 &
  client=$!
  eventually metric_is one actions_running 1
  stop_server one
  code=0
  wait "$client" || code=$?
  [[ $code == 1 && ! -e out1 && ! -e one/worker ]]
}

built_some() {
  [ "$(wc -l <calls)" -ge 3 ]
}

@test "a build goes on remotely when one of two nodes is lost" {
  start_fleet a b
  eventually both_have_run a b
  export CUBBY_DIR=$PWD/store CUBBY_EXEC=remote CUBBY_LOG=$PWD/calls
  for i in 1 2 3 4 5 6; do echo "int f$i(void) { return $i; }" >"f$i.c"; done
  cubby gcc -c f1.c 3>&-
  # A frozen node holds on to the actions that it is sent, until it is killed.
  signal_server a STOP
  local clients=()
  for i in 2 3 4 5 6; do
    cubby gcc -c "f$i.c" 3>&- &
    clients+=($!)
  done
  eventually built_some
  stop_server a KILL || true
  wait "${clients[@]}"
  cubby stop
  jq -se 'length == 6 and all(.steps[0].outcome == "remote")' calls
  for i in 1 2 3 4 5 6; do
    gcc -c "f$i.c" -o bare.o
    cmp bare.o "f$i.o"
  done
}

@test "an action leaves a frozen node after the timeout" {
  CUBBYD_UPSTREAM_TIMEOUT=3s start_fleet a b
  eventually both_have_run a b
  signal_server a STOP
  before=$(metric b actions_run_total)
  for _ in 1 2; do cubbyctl run -- true; done
  [ "$(metric b actions_run_total)" -ge $((before + 2)) ]
}
