# A workflow for runners that have the compilers. Copy the folder action/ to .github/actions/cubby in
# your repository, and set CUBBY_ARCHIVE and CUBBY_SHA256 among its variables.
#
# The job needs no secret. It signs in with an ID token, and the server's rules make pushes to main
# trusted and pull requests contributors, whatever this file says. A pull request from a fork gets no
# token. It reads anonymously if the server allows that, and otherwise compiles without it.
name: build
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
  id-token: write
jobs:
  build:
    runs-on: self-hosted
    env:
      CUBBY_REMOTE: grpcs://cubby.example:9092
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
      # The job's summary has the figures anyway. This adds the timeline, and the trace for Perfetto.
      - if: always()
        continue-on-error: true
        run: |
          mkdir -p cubby-summary
          cubby summary --format html >cubby-summary/summary.html
          cubby summary --format trace >cubby-summary/trace.json
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: cubby-summary
          path: cubby-summary
