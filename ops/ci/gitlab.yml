# A job for runners that have cubby and the compilers installed.
#
# A merge request can edit this file, so no rule here can protect the trusted token. Make
# CUBBY_TRUSTED a protected variable, which only protected branches get, and CUBBY_CONTRIBUTOR an
# ordinary masked one.
build:
  variables:
    CUBBY_REMOTE: grpcs://cubby.example:9092
    CUBBY_EXEC: auto
    # A store that outlived the job would carry a merge request's entries into main's builds.
    CUBBY_DIR: /tmp/cubby-$CI_JOB_ID
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        CUBBY_TOKEN: $CUBBY_TRUSTED
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        CUBBY_TOKEN: $CUBBY_CONTRIBUTOR
  script:
    - >-
      cmake -B build -G Ninja -DCMAKE_C_COMPILER_LAUNCHER=cubby
      -DCMAKE_CXX_COMPILER_LAUNCHER=cubby -DCMAKE_CUDA_COMPILER_LAUNCHER=cubby
    - cmake --build build
  after_script:
    - cubby stats
    # Finishes the uploads.
    - cubby stop
    - rm -rf "$CUBBY_DIR"
