# A workflow for runners that have the compilers. Copy the folder action/ to .github/actions/cubby in
# your repository, and set CUBBY_ARCHIVE and CUBBY_SHA256 among its variables.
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
      - uses: ./.github/actions/cubby
        with:
          archive: ${{ vars.CUBBY_ARCHIVE }}
          sha256: ${{ vars.CUBBY_SHA256 }}
          required: ${{ !github.event.pull_request.head.repo.fork }}
      - run: cmake -B build -G Ninja
      - run: cmake --build build
