# A workflow that needs no server, bucket or secret: GitHub's own cache carries a pack from run to run.
# Copy the folder action/ to .github/actions/cubby in your repository, and set CUBBY_ARCHIVE and
# CUBBY_SHA256 among its variables.
name: build
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      # It comes first, so that its post step comes last. A key is written only once, so each run has
      # its own, and restores the latest with the same start.
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/cubby.pack
          key: cubby-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: cubby-${{ github.job }}-
      - uses: ./.github/actions/cubby
        with:
          archive: ${{ vars.CUBBY_ARCHIVE }}
          sha256: ${{ vars.CUBBY_SHA256 }}
      - run: cmake -B build -G Ninja
      - run: cmake --build build
