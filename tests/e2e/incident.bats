#!/usr/bin/env bats
# A poisoning incident with a CUDA object, from the forged upload to the next right build.
load helpers
load incident

@test "a forged CUDA object is caught, traced to its writer and readers, and undone everywhere" {
  needs nvcc
  start_team --audit-share 0
  CI_JOB_URL=pipeline/41 CI_COMMIT_SHA=0123abc poison_kernel
  for developer in dev-1 dev-2; do
    be "$developer"
    cubby "${BUILD[@]}"
    expect hit
    cmp kernel.o "$TEAM/wrong.o"
  done
  cubby stop # dev-2 goes home. dev-1's daemon keeps running.

  run -1 admin audit "$KEY"
  await audits_done
  admin_says '.reports | length == 1' reports
  admin report 1 --json >report.json
  expect_equal "$(jq -r '.report | "\(.trigger) \(.verdict) \(.state)"' report.json)" "audit tampering open"
  expect_equal "$(jq -r '[.sides[] | "\(.write.writer) \(.write.made_by) \(.state)"] | join(", ")' report.json)" \
    "main-ci client quarantined, cubbyd rebuild unserved"
  expect_equal "$(jq -r '.sides[0].origin | "\(.ci_job) \(.commit) \(.source)"' report.json)" "pipeline/41 0123abc kernel.cu"
  expect_equal "$(jq -r '.diffs[0].summary' report.json)" "only the sm_90 code differs"
  expect_equal "$(jq -r '[.exposure.readers[].reader] | sort | join(" ")' report.json)" "dev-1 dev-2"
  expect_equal "$(jq -r '[.exposure.derived[].write.kind] | join(" ")' report.json)" manifest
  jq -en 'input | .exposure.by_writer_count > 5 and (.toolchain | length > 5 and all(.same))' report.json
  admin report 1 --save saved >report.txt
  for word in main-ci sm_90 dev-1 dev-2; do expect_has "$word" report.txt; done
  for object in right wrong; do
    find saved -type f -exec cmp -s {} "$TEAM/$object.o" \; -print | grep -q .
  done
  admin_says '.entry.write.writer == "main-ci" and .entry.report == 1' show kernel.o

  admin_says '.dry_run and .count > 5 and .reader_count == 2' revoke --writer main-ci --dry-run
  admin_says '.entry.state == "quarantined"' show "$KEY"
  admin revoke --writer main-ci --note "the runner was compromised"
  admin_says '.entry.state == "revoked"' show "$KEY"

  be dev-2
  cubby "${BUILD[@]}"
  expect miss
  cmp kernel.o "$TEAM/right.o"
  be dev-1
  await withdrawals 1
  cubby "${BUILD[@]}"
  [ "$(last .outcome)" != hit ]
  cmp kernel.o "$TEAM/right.o"

  admin resolve 1 --note "revoked main-ci"
  admin_says '.open == 0 and (.reports | length == 1)' reports
  admin log --verify
}

@test "an honest fleet at different paths, with workers, verification and every compile audited, gets no report" {
  needs nvcc hipcc
  start_team --audit-share 1
  mkdir include
  echo '#define FACTOR 3' >include/factor.h
  printf '#include "factor.h"\n__global__ void scale(int *p) { p[threadIdx.x] *= FACTOR; }\n' >kernel.cu
  printf '#include <hip/hip_runtime.h>\n' | cat - kernel.cu >kernel.hip
  printf '#include <string>\n#include "factor.h"\nint size(std::string s) { int unused; return s.size() * FACTOR; }\n' >text.cpp
  build() {
    cubby nvcc -arch=sm_90 -Xptxas -v "-I$PWD/include" -MD -c "$PWD/kernel.cu" -o cuda.o
    cubby hipcc --offload-arch=gfx906 "-I$PWD/include" -MD -c "$PWD/kernel.hip" -o hip.o
    cubby g++ -Wall "-I$PWD/include" -MD -c "$PWD/text.cpp" -o gcc.o 2>/dev/null
    cubby clang++ "-I$PWD/include" -MD -c "$PWD/text.cpp" -o clang.o
    cubby stop
  }
  be main-ci
  CUBBY_EXEC=remote build
  expect_all miss 4
  be nightly-ci a-runner-with-a-much-longer-name-so-that-dependency-lines-wrap-elsewhere
  CUBBY_VERIFY=1 build
  expect_equal "$(jq -r .cause "$CUBBY_LOG" | uniq -c | xargs)" "4 verified"
  await audits_done
  admin overview --json | jq '.totals | from_entries' >totals.json
  jq -en 'input | .["audit.confirmed"] >= 14 and ([keys[] | select(startswith("audit."))] | length == 1)' totals.json ||
    fail "$(grep '"audit"' "$BATS_TEST_TMPDIR/cubbyd.log" | grep -v confirmed)"
  admin_says '.reports == []' reports
}

@test "a developer's report on a forged HIP object shows which architecture's kernel differs" {
  needs hipcc
  start_team --audit-share 0
  local program='#include <hip/hip_runtime.h>
__global__ void scale(int *values) {
#ifdef __gfx90a__
  values[threadIdx.x] *= FACTOR;
#else
  values[threadIdx.x] *= 1003;
#endif
}'
  BUILD=(hipcc --offload-arch=gfx906 --offload-arch=gfx90a -c kernel.hip -o kernel.o)
  echo "${program/FACTOR/1007}" >kernel.hip
  be main-ci
  CUBBY_REMOTE='' cubby "${BUILD[@]}"
  mv kernel.o "$TEAM/wrong.o"
  echo "${program/FACTOR/1003}" | tee "$BATS_TEST_TMPDIR/work/kernel.hip" >kernel.hip
  cubby clear
  forge swap manifest "$TEAM/wrong.o" cubby "${BUILD[@]}"
  cp kernel.o "$TEAM/right.o"
  cubby stop
  be dev-1
  cubby "${BUILD[@]}"
  expect hit
  cmp kernel.o "$TEAM/wrong.o"
  cubby report kernel.o "wrong sums on MI250"
  await audits_done

  admin report 1 --save saved --json >report.json
  expect_equal "$(jq -r '"\(.report.verdict): \(.diffs[0].summary)"' report.json)" \
    "tampering: only the gfx90a code differs"
  jq -en 'input | .diffs[0].places | any(.arch == "gfx906" and .same) and any(.arch == "gfx90a" and (.name | contains("scale")))' report.json
  cmp saved/side1/output-1 "$TEAM/wrong.o"
  cmp saved/side2/output-1 "$TEAM/right.o"
}

@test "a machine that built another object from a forged step is exposed, until an audit confirms that step" {
  needs nvcc
  start_team --audit-share 0
  local name
  program() { echo "__global__ void set(int *p) { *p = $1; } int host() { return $2; }"; }
  # share NAME VALUE [FORGER...] has main-ci store a unit, and viewer one with other host code.
  share() {
    be main-ci
    program "$2" 1 >"$1.cu"
    "${@:3}" cubby nvcc -arch=sm_90 -c "$1.cu"
    cubby stop
    be viewer
    program "$2" 2 >"$1.cu"
    cubby nvcc -arch=sm_90 -c "$1.cu"
    expect_equal "$(last '.steps[] | select(.tool == "ptxas").outcome')" hit
    cubby stop
  }
  program 7 1 >wrong.cu
  nvcc -arch=sm_90 -cubin wrong.cu -o "$TEAM/wrong.cubin"
  share forged 3 forge swap ptxas "$TEAM/wrong.cubin"
  share sound 4
  be main-ci
  for name in forged sound; do
    expect_equal "$(says '.exposure.readers[].reader' show "$name.o")" viewer
    expect_equal "$(says '.readers[].reader' revoke "$name.o" --dry-run)" viewer
    admin audit "$name.o" || true
  done
  await audits_done
  expect_equal "$(says '.exposure.readers[].reader' show forged.o)" viewer
  expect_equal "$(says '.causes[].write.tool' show forged.o)" ptxas
  expect_equal "$(says '.exposure.reader_count' show sound.o)" 0
}
