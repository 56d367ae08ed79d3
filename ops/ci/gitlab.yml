# A job for an image that has the compilers. Copy cubby.gitlab-ci.yml into your repository, and set
# CUBBY_CI_ARCHIVE and CUBBY_CI_SHA256 among the project's variables.
#
# The job needs no secret. It signs in with an ID token, and the server's rules make protected branches
# trusted and merge requests contributors, whatever this file says. A merge request from a fork reads
# anonymously if the server allows that, and otherwise compiles without it.
include:
  - local: cubby.gitlab-ci.yml

build:
  extends: .cubby-oidc
  timeout: 3h
  variables:
    CUBBY_REMOTE: grpcs://cubby.example:9092
    CUBBY_EXEC: auto
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        CUBBY_CI_REQUIRED: "false"
  script:
    - cmake -B build -G Ninja
    - cmake --build build
