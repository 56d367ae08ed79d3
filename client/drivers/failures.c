#include "client/drivers/failures.h"

#include "common/text.h"

#include <string.h>

static const struct rule {
    struct failure failure;
    const char *const *these, *const *with; /* A line has one of each. */
} rules[] = {
    {{"cuda_glibc",
      "these CUDA headers declare cospi, sinpi or rsqrt in a way that this newer glibc contradicts",
      "use a newer CUDA, or put a shim for bits/mathcalls.h on the include path that hides those "
      "functions and then does #include_next"},
     LIST("exception specification", "different exception specifi"),
     LIST("cospi", "sinpi", "rsqrt")},
    {{"libstdcxx_too_new",
      "this libstdc++ is too new for nvcc's front end, which lacks built-ins such as __is_pointer",
      "give nvcc an older g++ with -ccbin, or use clang as the host compiler with "
      "--gcc-install-dir naming an older GCC"},
     LIST("\"__is_pointer\"", "\"__is_array\"", "\"__is_const\"", "\"__is_volatile\"",
          "\"__array_rank\"", "\"__is_member_pointer\"", "\"__builtin_operator_new\""),
     LIST("is undefined")},
    {{"old_system_gcc",
      "clang chose the headers of a GCC that is too old for this C++ standard, or found none",
      "pass --gcc-toolchain=DIR to name a newer GCC, such as the devtoolset's"},
     LIST("'version'", "'concepts'", "'compare'", "'span'", "'ranges'", "'bit'", "'numbers'"),
     LIST("file not found")},
    {{"nvcc_flags_to_clang",
      "the build sent nvcc's flags to clang, which happens where both CUDA and ROCm are installed",
      "choose the back end by what the framework was built for, not by which toolkit is found"},
     LIST("use_fast_math", "-expt-", "-gencode", "-generate-code", "-Xcompiler", "-Xptxas",
          "-Xfatbin", "-compiler-options", "-extended-lambda", "-maxrregcount", "-lineinfo",
          "-ccbin"),
     LIST("unknown argument", "unsupported option")},
    {{"cuda_missing", "nvcc or the CUDA libraries are not on this machine, or not on its paths",
      "run the job on a machine with the CUDA toolkit, or add the toolkit to PATH and to the "
      "include and library paths"},
     LIST("nvcc: ", "cicc: ", "ptxas: ", "cuda_runtime.h", "'cuda.h'", " cuda.h:", "-lcudart",
          "-lcudadevrt", "CUDA installation", "libdevice for"),
     LIST("not found", "No such file", "cannot find", "unable to find")},
    {{"glibcxx_at_load", "programs are built with a newer libstdc++ than the one that they load",
      "use one compiler for both building and running, or make the newer libstdc++ the one that is "
      "loaded (rpath, LD_LIBRARY_PATH)"},
     LIST("GLIBCXX_3.4", "CXXABI_1.3"),
     LIST("not found")},
};

static void strip_colours(struct bytes text, struct buf *plain)
{
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] != '\033')
            buf_add_char(plain, text.data[at]);
        else
            while (at + 1 < text.size && !strchr("mK", text.data[at]))
                at++;
    }
}

const struct failure *failure_in(struct bytes messages)
{
    AUTO(buf) plain = {0};
    strip_colours(messages, &plain);
    for (struct bytes rest = buf_bytes(&plain), line; bytes_next_line(&rest, &line);)
        for (size_t i = 0; i < COUNT(rules); i++)
            if (bytes_contain_any(line, rules[i].these) && bytes_contain_any(line, rules[i].with))
                return &rules[i].failure;
    return NULL;
}

const struct failure *failure_named(const char *name)
{
    for (size_t i = 0; i < COUNT(rules); i++)
        if (text_equal(rules[i].failure.name, name))
            return &rules[i].failure;
    return NULL;
}
