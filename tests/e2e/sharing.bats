#!/usr/bin/env bats
# The wrapper with a shared server: reading through, uploading, and compiling on workers.
load helpers
load gpu_helpers

setup() {
  cubby_setup
  printf '#include <string>\nstd::string name() { int idle; return "cxx"; }\n' >c.cpp
}

build_all() {
  mkdir -p out
  nvcc_for "80 90" -g -lineinfo -MD -c a.cu -o out/cuda.o
  hipcc_for "906 908" -MD -c b.hip -o out/hip.o
  cubby g++ -Wall -g -MD -c c.cpp -o out/gcc.o
  cubby clang++ -Wall -g -MD -c c.cpp -o out/clang.o
} 2>messages

@test "workers run every step and give the local bytes, and a second client gets only hits" {
  needs nvcc hipcc
  write_kernel a.cu
  write_kernel b.hip
  build_all
  expect_all miss 4
  mv messages out
  mv out local

  start_server
  new_client
  CUBBY_EXEC=remote build_all
  expect_equal "$(jq -r '.steps[].outcome' "$CUBBY_LOG" | sort -u)" remote
  expect_all miss 4
  mv messages out
  diff -r local out

  new_client
  rm -r out
  build_all
  expect_equal "$(jq -r .found_by "$CUBBY_LOG" | sort -u)" manifest
  expect_all hit 4
  mv messages out
  diff -r local out

  nvcc_for 90 -g -lineinfo -c a.cu
  expect_equal "$(ran)" "fatbinary gcc"
}

@test "what a client compiles itself reaches the server, unless it is read-only" {
  start_server
  CUBBY_READ_ONLY=yes cubby g++ -c c.cpp
  new_client
  like_bare miss c.o g++ -c c.cpp
  new_client
  like_bare hit c.o g++ -c c.cpp
  stop_server
  like_bare hit c.o g++ -c c.cpp
}

@test "a worker is sent what the step turns out to need" {
  start_server
  export CUBBY_EXEC=remote
  echo '__asm__(".incbin \"blob\"");' >a.c
  for contents in first_blob later_blob; do
    echo "$contents" >blob
    like_bare miss a.o gcc -fstack-usage -c a.c
    expect_equal "$(last '.steps[0].outcome')" remote
    rm a.su
  done

  # Without its profile the compile would succeed too, but give another object.
  echo 'int main(int n, char **v) { return n > 5 ? v[5][0] : 0; }' >p.c
  gcc -O2 -fprofile-generate -c p.c
  gcc -fprofile-generate p.o -o program
  ./program
  like_bare miss p.o gcc -O2 -fprofile-use -c p.c
  expect_equal "$(last '.steps[0].outcome')" remote
}

@test "-march=native is resolved here, and an error on a worker looks as it does here" {
  start_server
  export CUBBY_EXEC=remote
  like_bare miss c.o g++ -march=native -c c.cpp
  expect_equal "$(last '.steps[0].outcome')" local
  echo 'int broken(' >a.c
  like_bare bypass a.o gcc -c a.c
}

@test "without a server or without workers, the compile runs here and says why" {
  export CUBBY_EXEC=remote
  start_server --workers 0
  like_bare miss c.o g++ -c c.cpp
  expect_match "$(last .reason)" "ran locally"
  stop_server
  like_bare miss c.o g++ -O1 -c c.cpp
  expect_match "$(last .reason)" "ran locally"
  like_bare hit c.o g++ -O1 -c c.cpp
}

@test "explain compares with the shared entry" {
  needs g++-11 g++-12
  start_server
  cubby g++-11 -c c.cpp
  new_client
  cubby g++-12 -c c.cpp
  expect_match "$(cubby explain c.cpp)" "libstdc++ 12.2 here, 11.3 in the shared entry"
}

@test "a command that is cached as a whole is shared, with the dependency file that it asks for" {
  start_server
  for naming in -MP '-MF c.d'; do
    for outcome in miss hit; do
      new_client
      # shellcheck disable=SC2086 # Some are two words.
      like_bare "$outcome" c.o clang++ -frecord-command-line -MD $naming -c c.cpp -o c.o
    done
  done
  expect_match "$(jq -r .reason "$CUBBY_LOG")" "only as a whole"
}
