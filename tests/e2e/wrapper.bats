#!/usr/bin/env bats
# One compile with gcc or clang: what is restored, and what is passed through.
load helpers

write_unit() {
  echo '#define TAG "one"' >tag.h
  printf '#include "tag.h"\nconst char *tag(void) { int idle; return TAG; }\n' >a.c
}

@test "a miss and a hit give the bare compiler's object, dependencies and warnings" {
  write_unit
  for cc in gcc clang; do
    like_bare miss a.o "$cc" -Wall -MD -MP -c a.c -o a.o
    like_bare hit a.o "$cc" -Wall -MD -MP -c a.c -o a.o
    expect_equal "$(last '.steps | length')" 1
  done
}

@test "a repeated compile starts no process, whatever unrelated variables say" {
  write_unit
  cubby gcc -c a.c
  rm a.o
  CI_JOB_ID=7 ASAN_OPTIONS=detect_leaks=0 strace -f -qq -e trace=%process -o calls cubby gcc -c a.c
  expect hit
  expect_has one a.o
  expect_equal "$(grep -cE 'execve|clone|fork' calls)" 1
}

@test "a touched file is a hit, and an edit that keeps size and time is a miss" {
  write_unit
  cubby gcc -c a.c
  touch tag.h a.c
  like_bare hit a.o gcc -c a.c
  expect_equal "$(last .found_by)" recall
  cp -p tag.h dated
  echo '#define TAG "two"' >tag.h
  touch -r dated tag.h
  like_bare miss a.o gcc -c a.c
}

@test "switching between two branches hits on both" {
  write_unit
  for round in miss hit hit; do
    for tag in main topic; do
      echo "#define TAG \"$tag\"" >tag.h
      like_bare "$round" a.o gcc -MD -c a.c -o a.o
    done
  done
}

@test "every macro and search option counts, used or not, and each earlier state is a hit again" {
  mkdir empty
  printf '#include "config.h"\nint value = USED + GIVEN;\n' >a.c
  for cc in gcc clang; do
    for outcome in miss hit; do
      printf '#define USED 1\n#define VERSION "1.0" /* for others */\n' >config.h
      for options in -DGIVEN=1 -DGIVEN=2 "-DGIVEN=1 -DIDLE=5" "-DGIVEN=1 -UIDLE" "-DGIVEN=1 -Iempty"; do
        read -ra words <<<"$options"
        like_bare "$outcome" a.o "$cc" -MD "${words[@]}" -c a.c -o a.o
      done
      sed -i 's/1\.0/10.0.1/' config.h
      like_bare "$outcome" a.o "$cc" -MD -DGIVEN=1 -c a.c -o a.o
      sed -i 's/USED 1/USED 3/' config.h
      like_bare "$outcome" a.o "$cc" -MD -DGIVEN=1 -c a.c -o a.o
    done
  done
}

@test "a macro that is reached only by token pasting, or is redefined, still counts" {
  printf '#define JOIN(a, b) a##b\n#include "config.h"\nint value = JOIN(SI, ZE);\n' >a.c
  for size in 1 2; do
    echo "#define SIZE $size" >config.h
    like_bare miss a.o gcc -c a.c
  done
  like_bare miss a.o gcc -DIDLE=1 -DIDLE=2 -c a.c
}

@test "another output name is a hit with its own dependency file" {
  write_unit
  mkdir out
  for cc in gcc clang; do
    like_bare miss a.o "$cc" -MD -c a.c -o a.o
    like_bare hit out/b.o "$cc" -MD -MP -c a.c -o out/b.o
  done
}

@test "a hit restores side files, and modes follow the umask" {
  write_unit
  cubby gcc -g -gsplit-dwarf -fstack-usage -c a.c
  mkdir first
  mv a.o a.dwo a.su first
  (umask 027 && cubby gcc -g -gsplit-dwarf -fstack-usage -c a.c)
  expect hit
  for file in a.o a.dwo a.su; do
    cmp "$file" "first/$file"
    expect_equal "$(stat -c %a "$file")" 640
  done
}

@test "a hit replaces the object instead of writing into it" {
  write_unit
  cubby gcc -c a.c
  echo precious >a.o
  ln a.o other
  cubby gcc -c a.c
  expect hit
  expect_equal "$(cat other)" precious
  expect_equal "$(find . -name '.cubby*')" ""
}

@test "a system header behind a link follows the link" {
  mkdir v1 v2 system-headers-with-a-long-name
  echo '#define TAG "first"' >v1/t.h
  echo '#define TAG "later"' >v2/t.h
  printf '#include <t.h>\nconst char tag[] = TAG;\n' >a.c
  for version in v1 v2; do
    ln -sf "../$version/t.h" system-headers-with-a-long-name/t.h
    like_bare miss a.o gcc -isystem "$PWD/system-headers-with-a-long-name" -c a.c
  done
}

@test "a compile error looks as it does without Cubby, and is not cached" {
  echo 'int broken(' >a.c
  echo '#include "absent.h"' >b.c
  for cc in gcc clang; do
    for source in a a b; do
      like_bare bypass $source.o "$cc" -MD -c $source.c -o $source.o
      expect bypass compile_error
    done
    like_bare bypass a.o "$cc" -fno-such-option -c a.c
    like_bare bypass a.o "$cc" -c absent.c
  done
}

@test "links, queries and streams run the original command and record why" {
  echo 'int main(void) { return 7; }' >a.c
  cubby gcc a.c -o program
  expect bypass link
  run -7 ./program
  expect_equal "$(cubby gcc -dumpversion)" "$(gcc -dumpversion)"
  expect bypass no_object
  cubby gcc -x c -c - -o piped.o <a.c
  expect bypass stream
  cubby gcc -x c -c <(cat a.c) -o substituted.o
  expect bypass stream
  cubby gcc -c a.c -o /dev/null
  expect bypass stream
  [ -c /dev/null ]
  expect_has main piped.o
  expect_has main substituted.o
}

@test "an option that makes the compiler succeed without compiling stores no earlier object" {
  echo 'int v;' >a.c
  for option in --completion=x -fhelp; do
    echo earlier >a.o
    cubby gcc "$option" -c a.c -o a.o >help
    rm a.o
    cubby gcc "$option" -c a.c -o a.o >help
    [[ $(last '.outcome + " " + .cause') =~ ^(miss\ |bypass\ no_object) ]]
    [ ! -e a.o ] || expect_lacks earlier a.o
  done
}

@test "a header that is a pipe is read once, by the original command" {
  mkfifo t.h
  printf '#include "t.h"\nconst char tag[] = TAG;\n' >a.c
  echo '#define TAG "piped"' >t.h 3>&- &
  timeout 20 cubby gcc -c a.c
  expect bypass stream
  expect_has piped a.o
}

@test "several sources in one command are cached as a whole" {
  write_unit
  echo 'int other;' >b.c
  for outcome in miss hit; do
    rm -f a.o b.o
    cubby gcc -c a.c b.c
    expect "$outcome"
    expect_has one a.o
    expect_has other b.o
  done
  echo 'int changed;' >b.c
  cubby gcc -c a.c b.c
  expect miss
  expect_has changed b.o
}

@test "assembly, -S, -pipe and response files are cached" {
  write_unit
  printf '#include "tag.h"\n.ascii TAG\n' >s.S
  echo '-O2 "-DWORDS=a b" -I.' >flags.rsp
  for cc in gcc clang; do
    for outcome in miss hit; do
      like_bare "$outcome" s.o "$cc" -MD -c s.S -o s.o
      like_bare "$outcome" a.s "$cc" -S a.c -o a.s
      like_bare "$outcome" a.o "$cc" -pipe @flags.rsp -c a.c -o a.o
    done
  done
}

@test "clang's precompiled header is made again when its source is touched" {
  write_unit
  echo 'const char *use = TAG;' >use.c
  for outcome in miss hit; do
    cubby clang -x c-header -c tag.h -o tag.pch
    expect "$outcome"
    like_bare "$outcome" use.o clang -MD -include-pch tag.pch -c use.c -o use.o
  done
  touch -d '1 hour ago' tag.h
  like_bare bypass use.o clang -include-pch tag.pch -c use.c
  cubby clang -x c-header -c tag.h -o tag.pch
  expect miss
  like_bare miss use.o clang -include-pch tag.pch -c use.c
}

@test "paths with spaces, quotes and non-ASCII names work" {
  mkdir -p "my dir/naïve \$x" "out dir"
  echo '#define TAG "odd"' >"my dir/naïve \$x/ü.h"
  printf '#include "ü.h"\nconst char *tag(void) { int idle; return TAG __FILE__; }\n' >"my dir/a'b 日本.c"
  for cc in gcc clang; do
    for outcome in miss hit; do
      like_bare "$outcome" "out dir/é.o" "$cc" -Wall -MD "-I$PWD/my dir/naïve \$x" \
        -c "$PWD/my dir/a'b 日本.c" -o "out dir/é.o"
    done
  done
}

@test "the log has the fields of the interface, also for a name that is not UTF-8" {
  echo 'int v;' >$'a\xff.c'
  cubby gcc -c $'a\xff.c' -o a.o
  key=$(last .key)
  expect_equal "${#key}" 64
  expect_equal "$(last '.steps | tojson')" '[{"tool":"gcc","arch":"","outcome":"local"}]'
  expect_match "$(last .source)" 'a\xff.c'
  cubby gcc -c $'a\xff.c' -o a.o
  expect_equal "$(last '.key + .reason')" "$key"
}

@test "a missing compiler gives a clear error and exit code 127" {
  run -127 cubby no-such-compiler -c a.c
  expect_equal "$output" "cubby: no-such-compiler: command not found"
}

@test "an unused macro counts where its text reaches the object or a message" {
  printf '#include "config.h"\n__asm__(".incbin \\"config.h\\"");\n' >data.c
  printf '#include "config.h"\n' >a.c
  for value in 1 2; do
    echo "#define OPTION $value /* /* nested */" >config.h
    like_bare miss data.o gcc -c data.c
    like_bare miss a.o gcc -Wcomment -c a.c
  done
}

@test "a warning about the search path follows the folders" {
  echo 'int v;' >a.c
  mkdir folder
  like_bare miss a.o gcc -Wmissing-include-dirs -Werror -Ifolder -c a.c
  like_bare miss a.o gcc -Ifolder -c a.c
  rmdir folder
  like_bare bypass a.o gcc -Wmissing-include-dirs -Werror -Ifolder -c a.c
  touch folder
  like_bare miss a.o gcc -Ifolder -c a.c
}

@test "a project folder named like system data is no noise" {
  mkdir terminfo LC_MESSAGES
  printf '#include "terminfo/v.h"\n#include "LC_MESSAGES/w.h"\nint v = V + W;\n' >a.c
  echo '#define W 1' >LC_MESSAGES/w.h
  for value in 1 2; do
    echo "#define V $value" >terminfo/v.h
    like_bare miss a.o gcc -c "$PWD/a.c"
  done
  echo '#define W 5' >LC_MESSAGES/w.h
  like_bare miss a.o gcc -c "$PWD/a.c"
}

@test "equal headers with #pragma once follow their times, as gcc does" {
  printf '#pragma once\nstruct s { int a; };\n' >p.h
  cp -p p.h q.h
  printf '#include "p.h"\n#include "q.h"\n' >a.c
  like_bare miss a.o gcc -c a.c
  like_bare hit a.o gcc -c a.c
  touch -d '1 hour ago' q.h
  like_bare bypass a.o gcc -c a.c
}

@test "a system header that is itself a link is named as gcc names it, and followed" {
  mkdir -p system/with/a/long/name real
  echo '#define N 1' >real/one.h
  echo '#define N 2' >real/two.h
  printf '#include <n.h>\nint n = N;\n' >a.c
  for target in one:miss two:miss two:hit; do
    ln -sf "$PWD/real/${target%:*}.h" system/with/a/long/name/n.h
    like_bare "${target#*:}" a.o gcc -g -MD -isystem "$PWD/system/with/a/long/name" -c a.c
  done
}

@test "recall notices a header that appears below a folder which was missing" {
  mkdir -p shared/sub
  echo '#define TAG "shared"' >shared/sub/tag.h
  printf '#include <sub/tag.h>\nconst char *tag = TAG;\n' >a.c
  ln -s later link
  for early in gone "$PWD/away" link; do
    local compile=(gcc "-I$early/one" "-I$early/two" -Ishared -c a.c -o a.o)
    cubby "${compile[@]}"
    like_bare hit a.o "${compile[@]}"
    expect_equal "$(last .found_by)" recall
    mkdir -p "${early/%link/later}/two/sub"
    echo "#define TAG \"$early\"" >"$early/two/sub/tag.h"
    like_bare miss a.o "${compile[@]}"
  done
}

@test "where messages cannot be written, the call ends as the bare compiler's does" {
  echo 'int f(void) { int unused; return 0; }' >a.c
  for cc in gcc clang; do
    cubby "$cc" -Wall -c a.c 2>/dev/null
    for redirection in '2>/dev/full' '2>&-'; do
      bare=0 cached=0
      bash -c "$cc -Wall -c a.c $redirection" || bare=$?
      bash -c "cubby $cc -Wall -c a.c $redirection" || cached=$?
      expect_equal "$cc $redirection $cached" "$cc $redirection $bare"
      expect bypass stream
    done
    cubby "$cc" -c a.c 2>&-
    cubby "$cc" -c a.c 2>&-
    expect hit
  done
}

@test "the date is seen, or taken to be used, whatever the time zone is set to" {
  local zone epoch=0
  echo 'const char *s = __DATE__;' >a.c
  for zone in TZ=: TZ=:/dev/null TZ= TZ=UTC0 TZ=../../../etc/passwd "TZ=null TZDIR=/dev"; do
    for _ in 1 2; do
      # shellcheck disable=SC2086,SC2163 # It holds assignments.
      (export $zone SOURCE_DATE_EPOCH=$((epoch * 86400)) && like_bare miss a.o gcc -c a.c)
      epoch=$((epoch + 1))
    done
  done
}

@test "a variable that a file of specs reads is an input" {
  local value
  printf '*cpp_unique_options:\n+ -DV=%%:getenv(OWN_OPTION 0)\n\n' >own.specs
  echo 'int v = V;' | tee a.c >b.c
  for value in 1 2; do
    OWN_OPTION=$value like_bare miss a.o gcc -specs=own.specs -c a.c
    OWN_OPTION=$value like_bare hit a.o gcc -specs=own.specs -c a.c
    OWN_OPTION=$value like_bare miss a.o gcc -specs=own.specs -c a.c b.c
  done
}

@test "GCC_ROOT, which moves gcc's own headers, is an input" {
  local own
  own=moved/lib/gcc/$(gcc -dumpmachine)/$(gcc -dumpversion)/include
  mkdir -p "$own"
  echo 'int moved;' >"$own/stddef.h"
  echo '#include <stddef.h>' >a.c
  like_bare miss a.o gcc -c a.c
  GCC_ROOT=$PWD/moved like_bare miss a.o gcc -c a.c
}

@test "a precompiled header, which records the colour setting, is not shared across it" {
  echo 'int f();' >a.h
  for colour in always never; do
    like_bare miss a.pch clang "-fdiagnostics-color=$colour" -x c-header a.h -o a.pch
  done
}
