#include "client/drivers/portable_options.h"

#include "common/text.h"

/* Each stands for -fNAME and -fno-NAME. */
static const char *const *const language = LIST(
    "access-control", "aligned-new*", "aligned-allocation", "asm", "blocks", "builtin", "builtin-*",
    "c++-*", "char8_t", "common", "concepts*", "constexpr-*", "coroutines*", "cxx-exceptions",
    "declspec", "deprecated-macro", "dollars-in-identifiers", "elide-constructors", "exceptions",
    "exec-charset=*", "freestanding", "gnu-keywords", "gnu-unique", "gnu89-inline",
    "gnuc-version=*", "hosted", "implicit-inline-templates", "implicit-templates",
    "input-charset=*", "lax-vector-conversions*", "ms-extensions", "non-call-exceptions", "openmp",
    "openmp-simd", "openmp-version=*", "openmp-target-new-runtime", "operator-names", "permissive",
    "rtti", "short-enums", "short-wchar", "signed-char", "sized-deallocation",
    "skip-odr-check-in-gmf", "strict-flex-arrays*", "template-depth*", "threadsafe-statics",
    "unsigned-char", "use-cxa-atexit", "use-init-array", "abi-version=*", "wchar-type=*",
    "signed-wchar", "autolink");

static const char *const *const arithmetic =
    LIST("approx-func", "associative-math", "cx-limited-range", "denormal-fp-math*",
         "excess-precision=*", "fast-math", "finite-math-only", "float-store", "fp-contract=*",
         "fp-exception-behavior=*", "math-errno", "reciprocal-math", "rounding-math",
         "signaling-nans", "signed-zeros", "single-precision-constant", "strict-overflow",
         "trapping-math", "trapv", "unsafe-math-optimizations", "wrapv", "wrapv-pointer");

static const char *const *const code = LIST(
    "PIC", "PIE", "pic", "pie", "plt", "addrsig", "align-*", "apply-global-visibility-to-externs",
    "asynchronous-unwind-tables", "cf-protection*", "data-sections", "delete-null-pointer-checks",
    "devirtualize*", "direct-access-external-data", "dwarf2-cfi-asm", "expensive-optimizations",
    "function-sections", "gcse*", "half-no-semantic-interposition", "ident", "inline", "inline-*",
    "ipa-cp*", "ipa-icf*", "ipa-pta", "ipa-ra", "ipa-sra", "jump-tables", "keep-inline-functions",
    "lifetime-dse*", "merge-all-constants", "merge-constants", "omit-frame-pointer",
    "optimize-sibling-calls", "peel-loops", "prefetch-loop-arrays", "random-seed=*",
    "reorder-blocks*", "reorder-functions", "schedule-insns*", "semantic-interposition",
    "split-loops", "stack-check*", "stack-clash-protection", "stack-protector*", "strict-aliasing",
    "strict-enums", "tls-model=*", "toplevel-reorder", "tracer", "tree-loop-*", "tree-pre",
    "tree-slp-vectorize", "tree-vectorize", "tree-vrp", "trivial-auto-var-init=*",
    "unroll-all-loops", "unroll-loops", "unswitch-loops", "unwind-tables*", "var-tracking*",
    "vect-cost-model=*", "visibility*", "zero-call-used-regs=*", "zero-initialized-in-bss",
    "debug-types-section", "eliminate-unused-debug-*", "standalone-debug", "split-dwarf-inlining");

static const char *const *const gpu =
    LIST("atomic-ignore-denormal-mode", "cuda-allow-variadic-functions", "cuda-is-device",
         "cuda-approx-transcendentals", "cuda-flush-denormals-to-zero", "convergent-functions",
         "gpu-approx-transcendentals", "gpu-default-stream=*", "gpu-defer-diag",
         "gpu-exclude-wrong-side-overloads", "gpu-flush-denormals-to-zero",
         "hip-fp32-correctly-rounded-divide-sqrt", "hip-kernel-arg-name", "hip-new-launch-api",
         "offload-uniform-block");

/* -fmessage-length is not here: where a line breaks depends on the length of a path. */
static const char *const *const messages =
    LIST("caret-diagnostics", "diagnostics-show-caret", "diagnostics-show-option", "error-limit*",
         "macro-backtrace-limit*", "max-errors=*", "message-length=0", "show-column",
         "spell-checking", "template-backtrace-limit*");

static const char *const *const others = LIST(
    "-W*", "-w", "-pedantic*", "-O*", "-m*", "-std=*", "-ansi", "--param*", "-x", "-pthread",
    "-quiet", "-undef", "-trigraphs", "-g0", "-gno-*", "-gz*", "-gstrict-dwarf", "-gcolumn-info",
    "-dD", "-gpubnames", "-ggnu-pubnames", "--extract-dwo", "--strip-dwo", "-grecord-gcc-switches",
    "-dwarf-version=*", "-debugger-tuning=*", "--compress-debug-sections*", "--32", "--64", "--x32",
    "-EL", "--noexecstack", "--fatal-warnings", "--mrelax-relocations", "-cc1", "-triple",
    "-aux-triple", "-target-cpu", "-aux-target-cpu", "-tune-cpu", "-target-abi",
    "-target-sdk-version=*", "-disable-free", "-clear-ast-before-backend", "-disable-llvm-verifier",
    "-discard-value-names", "-disable-red-zone", "-pic-level", "-pic-is-pie", "-relaxed-aliasing",
    "-stack-protector*", "-vectorize-loops", "-vectorize-slp", "-exception-model=*",
    "-complex-range=*", "-enable-tlsdesc", "--gpu-max-threads-per-block=*", "--offload-new-driver",
    "-nogpulib", "--no-offloadlib");

bool portable_cc_option(const char *word)
{
    const char *negated = text_after(word, "-fno-"),
               *name = negated ? negated : text_after(word, "-f");
    if (name)
        return text_equal(negated, "implicit-modules") || text_matches(name, language) ||
               text_matches(name, arithmetic) || text_matches(name, code) ||
               text_matches(name, gpu) || text_matches(name, messages);
    return *word != '-' || !word[1] ||
           (text_matches(word, others) && !text_starts(word, "-module"));
}

/* Microsoft's ABI, for one, names an anonymous namespace after the source's path. */
bool portable_target(const char *triple)
{
    return text_matches(triple, LIST("*-linux-*", "amdgcn-*", "nvptx*", "spirv*"));
}

bool portable_llvm_option(const char *word)
{
    return text_matches(word + text_starts(word, "--"),
                        LIST("-amdgpu-*", "-amdhsa-code-object-version=*", "-nvptx-*",
                             "-inline-threshold=*", "-unroll-*", "-enable-post-misched*",
                             "-lsr-drop-solution*", "-greedy-*", "-x86-asm-syntax=*",
                             "-treat-scalable-fixed-error-as-warning"));
}

bool portable_edg_option(const char *word)
{
    return *word != '-' ||
           text_matches(
               word,
               LIST("--c++*", "--clang", "--clang_version=*", "--gnu_version=*", "--m64", "-m64",
                    "-arch", "-o", "-O*", "-w", "-tused", "--allow_managed", "--brief_diagnostics",
                    "--context_limit=*", "--device-c", "--device-hidden-visibility", "--diag_*",
                    "--display_error_number", "--extended-lambda", "--frandom-seed*",
                    "--gen_c_file_name", "--gen_device_file_name", "--gen_div_approx_ftz",
                    "--gen_module_id_file", "--host-stub-linkage-explicit", "--include_file_name",
                    "--module_id_file_name", "--no-version-ident", "--no_exceptions",
                    "--no_host_device_*", "--Ofast-compile=*", "--orig_src_file_name",
                    "--orig_src_path_name", "--parse_templates", "--partial-link",
                    "--pending_instantiations=*", "--promote_warnings", "--relaxed_constexpr",
                    "--static-host-stub", "--stub_file_name", "--unicode_source_kind=*",
                    "--unsigned_chars", "--unsigned_wchar_t", "--debug_mode",
                    "-extra-device-vectorization", "-fast-math", "-fmad=*", "-ftz=*",
                    "-generate-line-info", "-jump-table-density=*", "-kernel-params-are-restrict",
                    "-maxreg", "-prec_div=*", "-prec_sqrt=*", "-split-compile*"));
}
