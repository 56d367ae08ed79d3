#!/usr/bin/env bats
# Toolchain failures with conda-forge's real compilers, first bare and then as the doctor sees them.
load ../e2e/helpers

failures() { jq -r '.checks[] | select(.failure != "").failure' <<<"$output"; }

@test "the doctor recognises a g++ whose libstdc++ is newer than the system's" {
  gxx=("$NEW_GXX"/bin/*-conda-linux-gnu-g++)
  # As with a Python extension, the program that loads it has chosen the libstdc++ already.
  printf '#include <format>\nstd::string text = std::format("{}", 1.5);\n' >plugin.cpp
  "${gxx[0]}" -std=c++20 -shared -fPIC plugin.cpp -o plugin.so
  printf '%s\n' '#include <dlfcn.h>' '#include <iostream>' \
    'int main() { return !dlopen("./plugin.so", RTLD_NOW) && std::cout << dlerror(); }' >host.cpp
  g++ host.cpp -o host
  run -1 ./host
  expect_match "$output" "version \`GLIBCXX_3.4."
  run -1 cubby doctor --json "${gxx[0]}" -std=c++20 -shared -fPIC
  expect_equal "$(failures)" glibcxx_at_load
  run -0 cubby doctor --json "${gxx[0]}" -std=c++20 "-Wl,-rpath,$NEW_GXX/lib"
  expect_equal "$(failures)" glibcxx_at_load
}

@test "the doctor recognises clang with the headers of GCC 7" {
  set -- clang++ -std=c++20 "--target=$(uname -m)-conda-linux-gnu" "--gcc-toolchain=$OLD_GXX"
  echo '#include <version>' >a.cpp
  run -1 "$@" -c a.cpp
  expect_match "$output" "'version' file not found"
  run -1 cubby doctor --json "$@"
  expect_equal "$(failures)" old_system_gcc
  expect_match "$output" "libstdc++ 7"
}

# conda-forge has no llvm-spirv. Like the real one, this stand-in reads a file and writes over it.
write_translator() {
  mkdir bin
  gcc -x c - -o bin/llvm-spirv <<'END'
#include <stdio.h>
static char code[1 << 20];
int main(int argc, char **argv)
{
    size_t size = fread(code, 1, sizeof code, fopen(argv[argc - 3], "r"));
    FILE *out = fopen(argv[argc - 1], "w");
    fputs("translated", out);
    fwrite(code, 1, size, out);
    return fclose(out);
}
END
  PATH=$PWD/bin:$PATH
}

@test "amdgcnspirv is one architecture among the others" {
  write_translator
  echo '__attribute__((device)) int v = 3;' >a.hip
  set -- "$NEW_CLANG/bin/clang-21" -nogpuinc -nogpulib -cuid=given -O2 -c a.hip
  like_bare miss a.o "$@" --offload-arch=gfx906
  like_bare partial a.o "$@" --offload-arch={gfx906,amdgcnspirv}
  expect_equal "$(ran)" "clang clang-offload-bundler clang:amdgcnspirv llvm-link:amdgcnspirv llvm-spirv:amdgcnspirv"
  like_bare partial a.o "$@" --offload-arch={gfx90a,amdgcnspirv}
  expect_equal "$(ran)" "clang clang-offload-bundler clang:gfx90a lld:gfx90a"
  expect_has translated a.o
  sed -i s/3/5/ a.hip
  like_bare miss a.o "$@" --offload-arch={gfx90a,amdgcnspirv}
}
