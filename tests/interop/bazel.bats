#!/usr/bin/env bats
# Bazel as a client of cubbyd.

bats_require_minimum_version 1.5.0
load ../e2e/server

setup() {
  server_setup
  [ -n "${BAZEL_PREFIX:-}" ] || skip "BAZEL_PREFIX is not set"
  mkdir project
  touch project/WORKSPACE
  seq 1500000 >project/numbers
  cat >project/tree.bzl <<'END'
def _tree(ctx):
    out = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        outputs = [out],
        command = "mkdir -p $1/a/b && echo leaf >$1/a/b/leaf && : >$1/empty",
        arguments = [out.path],
    )
    return DefaultInfo(files = depset([out]))

tree = rule(_tree)
END
  cat >project/BUILD <<'END'
load(":tree.bzl", "tree")

tree(name = "tree")
genrule(name = "reversed", srcs = ["numbers"], outs = ["reversed.txt"], cmd = "tac $< >$@")
genrule(
    name = "summary",
    srcs = [":reversed", ":tree"],
    outs = ["summary.txt"],
    cmd = "(head -1 $(location :reversed); cat $(location :tree)/a/b/leaf) >$@; echo chatter >&2",
)
genrule(name = "broken", outs = ["never"], cmd = "echo it broke >&2; exit 1")
END
  token=$(cubbyctl token add bazel --role trusted --namespace team --file tokens)
  start_server one --workers 2 --tokens tokens --namespaces team
}

teardown() {
  [ -z "${BAZEL_PREFIX:-}" ] || bazel shutdown
  server_teardown
}

bazel() (
  cd project || exit
  JAVA_HOME=$BAZEL_PREFIX/lib/jvm "$BAZEL_PREFIX/bin/bazel" --nohome_rc --nosystem_rc \
    --output_base="$BATS_TEST_TMPDIR/output" \
    "$1" --noenable_bzlmod "${@:2}" 3>&-
)

# builds_twice WORDS FLAG... expects WORDS in the cold build's summary, and only hits in the warm one.
builds_twice() {
  echo "build --remote_header='authorization=Bearer $token'" >project/.bazelrc
  flags=(--remote_instance_name=team --remote_download_outputs=all "${@:2}")
  run -0 bazel build "${flags[@]}" :summary
  [[ $output =~ $1 && $output != *WARNING:\ Remote* ]]
  bazel clean
  run -0 bazel build "${flags[@]}" :summary
  [[ $output == *"3 remote cache hit"* && $output == *chatter* ]]
  [ "$(xargs <project/bazel-bin/summary.txt)" = "1500000 leaf" ]
  tac project/numbers | cmp - project/bazel-bin/reversed.txt
}

@test "Bazel caches in cubbyd" {
  builds_twice "3 (local|[a-z]+-sandbox)" --remote_cache="$CUBBY_REMOTE"
  [ "$(metric one received_bytes_total)" -gt 10000000 ]
}

@test "Bazel caches in cubbyd with compression" {
  builds_twice "3 (local|[a-z]+-sandbox)" --remote_cache="$CUBBY_REMOTE" --remote_cache_compression
  [ "$(metric one received_bytes_total)" -lt 5000000 ]
}

@test "Bazel executes on cubbyd" {
  builds_twice "3 remote\." --remote_executor="$CUBBY_REMOTE"
  metric_is one actions_run_total 3
  run -1 bazel build "${flags[@]}" :broken
  [[ $output == *"it broke"* ]]
}

@test "Bazel executes on cubbyd with compression" {
  builds_twice "3 remote\." --remote_executor="$CUBBY_REMOTE" --remote_cache_compression
  metric_is one actions_run_total 3
  [ "$(metric one received_bytes_total)" -lt 5000000 ]
}
