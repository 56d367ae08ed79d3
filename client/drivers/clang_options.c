#include "client/drivers/clang_options.h"

#include "client/drivers/arguments.h"
#include "client/drivers/dry_run.h"
#include "client/drivers/words.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

enum {
    MOST_CONFIGURATION_FILES = 50
};

/* The next argument is their value. */
static const char *const *const with_value = LIST(
    "-o", "-x", "-D", "-U", "-I", "-F", "-L", "-B", "-l", "-u", "-z", "-T", "-MF", "-MT", "-MQ",
    "-include", "-imacros", "-include-pch", "-isystem", "-isystem-after", "-cxx-isystem",
    "-stdlib++-isystem", "-iquote", "-idirafter", "-iprefix", "-iwithprefix", "-iwithprefixbefore",
    "-iwithsysroot", "-isysroot", "-iframework", "-ivfsoverlay", "-resource-dir", "-target",
    "--sysroot", "--config", "--param", "--include", "--output", "--std", "--system-header-prefix",
    "--no-system-header-prefix", "-ccc-gcc-name", "-gcc-toolchain", "-rpath", "-mllvm", "-meabi",
    "-mthread-model", "-fdebug-compilation-dir", "-ftrapv-handler", "-Xclang", "-Xassembler",
    "-Xpreprocessor", "-Xlinker", "-Xoffload-linker", "-Xcuda-ptxas", "-Xcuda-fatbinary");

static const char *const *const plain[] = {
    LIST("-c", "-S", "--compile", "--precompile", "-emit-llvm", "-pipe", "-w", "-ansi",
         "-pedantic*", "--pedantic*", "-pthread", "-pg", "-p", "-undef", "-trigraphs", "-H", "-C",
         "-CC", "-P", "-dD", "-Qn", "-Qy", "-Qunused-arguments", "--start-no-unused-arguments",
         "--end-no-unused-arguments", "-MD", "-MMD", "-MP", "-MF*", "-MT*", "-MQ*", "-D*", "-U*",
         "-I*", "-F*", "-L*", "-B*", "-l*", "-x*", "-O*", "-W*", "-R*", "-std=*", "--std=*",
         "-stdlib=*", "--stdlib=*", "-stdlib++-isystem*", "-isystem*", "-cxx-isystem*", "-iquote*",
         "-idirafter*", "-isysroot*", "-include*", "--include=*", "-imacros*", "-nostdinc",
         "-nostdinc++", "-nostdlibinc", "-nobuiltininc", "--system-header-prefix=*",
         "--no-system-header-prefix=*", "--sysroot=*", "--target=*", "--gcc-toolchain=*",
         "--gcc-install-dir=*", "--gcc-triple=*", "-resource-dir=*", "--config=*",
         "--no-default-config", "--config-user-dir=*", "--config-system-dir=*", "--driver-mode=gcc",
         "--driver-mode=g++", "-canonical-prefixes", "-no-canonical-prefixes", "-integrated-as",
         "-no-integrated-as", "--param=*", "--output=*", "--coverage", "-coverage", "-cl-*"),
    LIST("-g", "-g0", "-g1", "-g2", "-g3", "-ggdb*", "-glldb", "-gsce", "-gdwarf*", "-gno-*", "-gz",
         "-gz=*", "-gline-tables-only", "-gline-directives-only", "-gmlt", "-gcolumn-info",
         "-gembed-source", "-gpubnames", "-ggnu-pubnames", "-ginline-line-tables",
         "-gsimple-template-names", "-gsplit-dwarf*", "-gstrict-dwarf"),
    /* A compile only warns that these are unused. */
    LIST("-shared*", "-static*", "-pie", "-no-pie", "-rdynamic", "-s", "-nostdlib*",
         "-nodefaultlibs", "-nostartfiles", "-rtlib=*", "--rtlib=*", "-unwindlib=*",
         "--unwindlib=*", "--ld-path=*", "--hip-link", "-no-hip-rt"),
    LIST("--offload-arch=*", "--no-offload-arch=*", "--cuda-gpu-arch=*", "--no-cuda-gpu-arch=*",
         "--offload=*", "--offload-device-only", "--offload-host-only", "--offload-host-device",
         "--cuda-device-only", "--cuda-host-only", "--cuda-compile-host-device",
         "--offload-new-driver", "--no-offload-new-driver", "--offload-compress",
         "--offload-jobs=*", "-parallel-jobs=*", "--no-offload-compress",
         "--offload-compression-level=*", "--gpu-bundle-output", "--no-gpu-bundle-output",
         "--gpu-max-threads-per-block=*", "--cuda-path=*", "--cuda-path-ignore-env",
         "--cuda-feature=*", "--cuda-include-ptx=*", "--no-cuda-include-ptx=*",
         "--cuda-noopt-device-debug", "--no-cuda-version-check", "--ptxas-path=*", "--rocm-path=*",
         "--rocm-device-lib-path=*", "--hip-path=*", "--hip-version=*", "--hip-device-lib=*",
         "--hip-device-lib-path=*", "-nogpuinc", "-nogpulib", "-nocudainc", "-nocudalib",
         "-nohipwrapperinc", "-cuid=*"),
    /* hipcc turns these into clang's options, or drops them. Its others only print. */
    LIST("--genco", "--amdgpu-target=*", "--amdhsa-code-object-version=*", "--hipcc-func-supp",
         "--hipcc-no-func-supp", "-use_fast_math", "-use-staticlib", "-use-sharedlib"),
};

/* After "-f" or "-fno-". The driver turns these into other options, or drops them as defaults. */
static const char *const *const features = LIST(
    "PIC", "PIE", "pic", "pie", "plt", "access-control", "addrsig", "align-*", "aligned-*",
    "ansi-escape-codes", "approx-func", "asm", "asm-blocks", "associative-math",
    "assume-sane-operator-new", "asynchronous-unwind-tables", "auto-profile*", "autolink",
    "basic-block-sections=*", "binutils-version=*", "blocks", "bracket-depth=*", "builtin*",
    "c++-*", "caret-diagnostics", "cf-protection*", "char8_t", "check-new", "clang-abi-compat=*",
    "color-diagnostics", "common", "constexpr-*", "convergent-functions", "coroutines*",
    "coverage-*", "crash-diagnostics*", "cs-profile-generate*", "cuda-*", "cx-*", "cxx-exceptions",
    "data-sections", "debug-compilation-dir=*", "debug-default-version=*",
    "debug-info-for-profiling", "debug-macro", "debug-prefix-map=*", "debug-types-section",
    "declspec", "delayed-template-parsing", "delete-null-pointer-checks", "denormal-fp-math=*",
    "diagnostics-*", "digraphs", "direct-access-external-data", "discard-value-names",
    "dollars-in-identifiers", "elide-*", "eliminate-unused-debug-*", "embed-bitcode*",
    "emulated-tls", "error-limit=*", "exceptions", "excess-precision=*", "exec-charset=*",
    "experimental-library", "experimental-new-pass-manager", "fast-math", "fat-lto-objects",
    "file-compilation-dir=*", "file-prefix-map=*", "file-reproducible", "finite-*", "fixed-*",
    "float-store", "force-emit-vtables", "fp-*", "freestanding", "function-sections", "gnu-*",
    "gnu89-inline", "gnuc-version=*", "gpu-*", "hip-fp32-correctly-rounded-divide-sqrt",
    "hip-kernel-arg-name", "hip-new-launch-api", "honor-*", "hosted", "ident", "implicit-modules",
    "inline*", "input-charset=*", "instrument-function*", "integrated-*", "jump-tables", "keep-*",
    "lax-vector-conversions*", "legacy-pass-manager", "lto*", "macro-*", "math-errno",
    "max-errors=*", "merge-*", "message-length=*", "ms-*", "new-alignment=*", "offload-lto*",
    "offload-uniform-block", "omit-frame-pointer", "objc-*", "openmp*", "operator-names",
    "optimization-record-*", "optimize-sibling-calls", "pack-struct*", "pass-plugin=*",
    "patchable-function-entry=*", "pch-*", "permissive", "plugin*", "profile-*", "random-seed=*",
    "reciprocal-math", "rounding-math", "rtlib-add-rpath", "rtti", "rtti-data", "sanitize*",
    "save-optimization-record*", "semantic-interposition", "short-*", "show-*", "signaling-*",
    "signed-*", "sized-deallocation", "slp-vectorize", "spell-checking*", "split-*", "stack-*",
    "standalone-debug", "strict-*", "tabstop=*", "template-*", "test-coverage",
    "threadsafe-statics", "tls-model=*", "trap*", "tree-*", "trigraphs", "trivial-auto-var-init*",
    "unique-*", "unroll-*", "unsafe-math-optimizations", "unsigned-*", "unwind-tables",
    "use-cuid=*", "use-cxa-atexit", "use-init-array", "use-ld=*", "var-tracking*", "veclib=*",
    "vectorize", "verbose-asm", "virtual-function-elimination", "visibility*",
    "whole-program-vtables", "wrapv*", "xray-*", "zero-*");

static bool is_listed(const char *word)
{
    const char *feature = text_after(word, text_starts(word, "-fno-") ? "-fno-" : "-f");
    if (feature)
        return text_matches(feature, features);
    /* Two families share their letter with options of another kind. */
    if (text_starts(word, "-m"))
        return !text_starts(word, "-module-");
    if (text_starts(word, "-o"))
        return !text_starts(word, "-obj");
    for (size_t i = 0; i < COUNT(plain); i++)
        if (text_matches(word, plain[i]))
            return true;
    return false;
}

static bool refuse(const char *word, struct error *err)
{
    return FAIL(err, ERR_UNSUPPORTED, "the plan may not show what '%s' does", word);
}

/* `words` starts with the program, or with whatever else they come from. */
static bool admit_words(struct clang_options *options, struct planner *planner,
                        const struct strings *words, struct error *err)
{
    if (!arguments_admit(words, err))
        return false;
    bool only_inputs = false;
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (only_inputs || word[0] != '-') {
            /* If it is no file, the driver may read the text around it in another way. */
            if (*word && !file_exists(word))
                return refuse(word, err);
        } else if (text_equal(word, "--")) {
            only_inputs = true;
        } else if (text_matches(word, with_value)) {
            if (++i == words->count)
                return FAIL(err, ERR_UNSUPPORTED, "'%s' lacks its value", word);
        } else if (!is_listed(word) && !text_matches(word, LIST("-Xarch_host", "-Xarch_device"))) {
            if (!text_starts(word, "-f"))
                return refuse(word, err);
            strings_push(planner->arena, &options->unlisted, word);
        }
    }
    return true;
}

/* hipcc puts the variable's text into a shell command, in some versions ahead of the arguments. */
static bool admit_appended(struct clang_options *options, struct planner *planner,
                           const struct strings *env, const char *name, struct error *err)
{
    const char *text = env_get(env, name);
    struct strings words;
    return !text ||
           (words_of_shell(planner->arena, arena_printf(planner->arena, "%s %s", name, text), env,
                           &words, err) &&
            admit_words(options, planner, &words, err));
}

static bool admit_hipcc(struct clang_options *options, struct planner *planner,
                        const struct strings *env, const struct strings *words, struct error *err)
{
    const char *platform = env_get(env, "HIP_PLATFORM");
    if (platform && *platform && !text_matches(platform, LIST("amd", "hcc")))
        return FAIL(err, ERR_UNSUPPORTED, "hipcc runs the compiler of the platform '%s'", platform);
    return dry_run_admit_variables(planner, env, LIST("HIPCC_*", "HIP_CLANG_*"), err) &&
           admit_appended(options, planner, env, "HIPCC_COMPILE_FLAGS_APPEND", err) &&
           (arguments_find(words, LIST("-c", "--genco")) ||
            admit_appended(options, planner, env, "HIPCC_LINK_FLAGS_APPEND", err));
}

bool clang_options_admit(struct clang_options *options, struct planner *planner,
                         const struct command *command, const struct strings *words,
                         struct error *err)
{
    const char *real = file_real_path(planner->arena, command->program);
    return admit_words(options, planner, words, err) &&
           dry_run_admit_variables(planner, &command->env,
                                   LIST("CC_*", "CCC_*", "CLANG_*", "FORCE_CLANG_*"), err) &&
           (!real || !text_starts(path_base(real), "hipcc") ||
            admit_hipcc(options, planner, &command->env, words, err));
}

/* As in a response file, but a line may be a comment, and @FILE starts at the file's own folder. */
static bool read_configuration(struct planner *planner, const char *path, struct strings *words,
                               int *budget)
{
    struct arena *arena = planner->arena;
    const char *text =
        --*budget > 0 ? arguments_read_text(planner->arena, planner->plan.trace, path) : NULL;
    if (!text)
        return false;
    const char *dir = path_dir(arena, path);
    struct strings lines = strings_split(arena, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i] + strspn(lines.items[i], " \t\r");
        if (*line == '#')
            continue;
        while (text_ends(line, "\\") && i + 1 < lines.count)
            line = arena_printf(arena, "%.*s%s", (int)strlen(line) - 1, line, lines.items[++i]);
        struct strings found = words_of_response(arena, line);
        EACH (item, &found) {
            const char *word = text_replace(arena, *item, "<CFGDIR>", dir);
            word += text_starts(word, "$-"); /* Since clang 20, this marks an option for links. */
            if (text_starts(word, "--config"))
                return false;
            if (word[0] != '@')
                strings_push(arena, words, word);
            else if (!read_configuration(
                         planner, word[1] == '/' ? word + 1 : path_join(arena, dir, word + 1),
                         words, budget))
                return false;
        }
    }
    return true;
}

bool clang_options_admit_file(struct clang_options *options, struct planner *planner,
                              const char *path, struct error *err)
{
    struct strings words = strings_from(planner->arena, LIST(path));
    if (!read_configuration(planner, path, &words, &(int){MOST_CONFIGURATION_FILES}))
        return FAIL(err, ERR_UNSUPPORTED, "the configuration file %s is not understood", path);
    return admit_words(options, planner, &words, err);
}

bool clang_options_check_plan(const struct clang_options *options, const struct strings *lines,
                              size_t count, struct error *err)
{
    EACH (word, &options->unlisted) {
        bool shown = false;
        for (size_t i = 0; i < count; i++)
            shown = shown || strings_have(&lines[i], *word);
        if (!shown)
            return refuse(*word, err);
    }
    return true;
}
