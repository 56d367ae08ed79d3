# A job for an image that has the compilers. Copy cubby.gitlab-ci.yml into your repository, and set
# CUBBY_CI_ARCHIVE and CUBBY_CI_SHA256 among the project's variables.
#
# A merge request can edit this file, so no rule here can protect the trusted token. Make
# CUBBY_TRUSTED a protected variable, which only protected branches get, and CUBBY_CONTRIBUTOR an
# ordinary masked one. A merge request from a fork gets neither, and compiles without the server.
include:
  - local: cubby.gitlab-ci.yml

build:
  extends: .cubby
  variables:
    CUBBY_REMOTE: grpcs://cubby.example:9092
    CUBBY_EXEC: auto
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        CUBBY_TOKEN: $CUBBY_TRUSTED
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        CUBBY_TOKEN: $CUBBY_CONTRIBUTOR
        CUBBY_CI_REQUIRED: "false"
  script:
    - cmake -B build -G Ninja
    - cmake --build build
