# A JavaScript action, because only that kind has a step that runs at the end of the job. It uses
# nothing but Node.js itself. docs/ci.md explains it.
name: Cubby
description: Caches a job's CUDA, HIP, C and C++ compiles with Cubby.
inputs:
  archive:
    description: The URL or path of a release archive. Without one, the cubby on PATH is used.
    default: ""
  sha256:
    description: The archive's SHA-256, in hex. If it is given, no other archive is unpacked.
    default: ""
  required:
    description: Whether the job fails if caching will not work. With false it gets a warning.
    default: "true"
  pack:
    description: >-
      The path of a pack, which is imported if it exists, and exported at the end of the job. Let
      actions/cache keep it. If no remote is set, the default is cubby.pack in runner.temp.
    default: ""
runs:
  using: node24
  main: main.mjs
  post: post.mjs
  post-if: always()
