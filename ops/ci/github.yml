# A workflow for runners that have cubby and the compilers installed.
#
# A pull request can edit this file, so no condition here can protect the trusted token. Keep that
# token as the secret CUBBY_TOKEN of an environment "main" that only the main branch may use. Keep a
# contributor's token under the same name in the environment "pull-request". A pull request from a
# fork gets no secret, and compiles without the server.
name: build
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  build:
    runs-on: self-hosted
    environment: ${{ github.event_name == 'push' && 'main' || 'pull-request' }}
    env:
      CUBBY_REMOTE: grpcs://cubby.example:9092
      CUBBY_TOKEN: ${{ secrets.CUBBY_TOKEN }}
      CUBBY_EXEC: auto
    steps:
      - uses: actions/checkout@v4
      # A store that outlived the job would carry a pull request's entries into main's builds.
      - run: echo "CUBBY_DIR=$RUNNER_TEMP/cubby" >>"$GITHUB_ENV"
      - run: >-
          cmake -B build -G Ninja -DCMAKE_C_COMPILER_LAUNCHER=cubby
          -DCMAKE_CXX_COMPILER_LAUNCHER=cubby -DCMAKE_CUDA_COMPILER_LAUNCHER=cubby
      - run: cmake --build build
      - name: Finish the uploads
        if: always()
        run: cubby stats && cubby stop
