#include "client/drivers/nvcc_classes.h"

#include "common/mem.h"

#include <string.h>

enum {
    FLAG,
    VALUE
};

/* Every option in the help of CUDA 12.8 and 13.0. A test compares the table with the help. */
static const struct nvcc_option options[] = {
    {"preprocess", "E", FLAG, NVCC_NO_OBJECT},
    {"generate-dependencies", "M", FLAG, NVCC_NO_OBJECT},
    {"generate-nonsystem-dependencies", "MM", FLAG, NVCC_NO_OBJECT},
    {"dryrun", "dryrun", FLAG, NVCC_NO_OBJECT},
    {"list-gpu-code", "code-ls", FLAG, NVCC_NO_OBJECT},
    {"list-gpu-arch", "arch-ls", FLAG, NVCC_NO_OBJECT},
    {"help", "h", FLAG, NVCC_NO_OBJECT},
    {"version", "V", FLAG, NVCC_NO_OBJECT},

    {"link", "link", FLAG, NVCC_LINKS},
    {"lib", "lib", FLAG, NVCC_LINKS},

    {"verbose", "v", FLAG, NVCC_REPORTS},
    {"fdevice-time-trace", "fdevice-time-trace", VALUE, NVCC_REPORTS},
    {"time", "time", VALUE, NVCC_REPORTS},

    {"run", "run", FLAG, NVCC_OWN_WORK},
    {"clean-targets", "clean", FLAG, NVCC_OWN_WORK},
    {"jobserver", "jobserver", FLAG, NVCC_OWN_WORK},

    {"device-link", "dlink", FLAG, NVCC_WHOLE},
    {"cuda", "cuda", FLAG, NVCC_WHOLE},
    {"objdir-as-tempdir", "objtemp", FLAG, NVCC_WHOLE},
    {"use-local-env", "use-local-env", FLAG, NVCC_WHOLE},
    {"force-cl-env-setup", "force-cl-env-setup", FLAG, NVCC_WHOLE},
    {"fdevice-syntax-only", "fdevice-syntax-only", FLAG, NVCC_WHOLE},
    {"keep", "keep", FLAG, NVCC_WHOLE},
    {"keep-dir", "keep-dir", VALUE, NVCC_WHOLE},
    {"save-temps", "save-temps", FLAG, NVCC_WHOLE},
    {"input-drive-prefix", "idp", VALUE, NVCC_WHOLE},
    {"dependency-drive-prefix", "ddp", VALUE, NVCC_WHOLE},
    {"drive-prefix", "dp", VALUE, NVCC_WHOLE},
    {"qpp-config", "qpp-config", VALUE, NVCC_WHOLE},
    {"host-linker-script", "hls", VALUE, NVCC_WHOLE},
    {"augment-host-linker-script", "aug-hls", FLAG, NVCC_WHOLE},
    {"relocatable-ptx", "reloc-ptx", FLAG, NVCC_WHOLE},

    {"generate-dependencies-with-compile", "MD", FLAG, NVCC_IMITATED},
    {"generate-nonsystem-dependencies-with-compile", "MMD", FLAG, NVCC_IMITATED},
    {"dependency-output", "MF", VALUE, NVCC_IMITATED},
    {"generate-dependency-targets", "MP", FLAG, NVCC_IMITATED},
    {"output-file", "o", VALUE, NVCC_IMITATED},
    {"output-directory", "odir", VALUE, NVCC_IMITATED},
    {"threads", "t", VALUE, NVCC_IMITATED},
    {"dependency-target-name", "MT", VALUE, NVCC_IMITATED},
    {"options-file", "optf", VALUE, NVCC_IMITATED},

    {"library", "l", VALUE, NVCC_LINK_ONLY},
    {"library-path", "L", VALUE, NVCC_LINK_ONLY},
    {"archiver-binary", "arbin", VALUE, NVCC_LINK_ONLY},
    {"cudart", "cudart", VALUE, NVCC_LINK_ONLY},
    {"cudadevrt", "cudadevrt", VALUE, NVCC_LINK_ONLY},
    {"shared", "shared", FLAG, NVCC_LINK_ONLY},
    {"linker-options", "Xlinker", VALUE, NVCC_LINK_ONLY},
    {"archive-options", "Xarchive", VALUE, NVCC_LINK_ONLY},
    {"nvlink-options", "Xnvlink", VALUE, NVCC_LINK_ONLY},
    {"forward-unknown-to-host-linker", "forward-unknown-to-host-linker", FLAG, NVCC_LINK_ONLY},
    {"run-args", "run-args", VALUE, NVCC_LINK_ONLY},
    {"no-device-link", "nodlink", FLAG, NVCC_LINK_ONLY},
    {"relocatable-link", "r", FLAG, NVCC_LINK_ONLY},
    {"host-relocatable-link", "host-r", FLAG, NVCC_LINK_ONLY},

    {"cubin", "cubin", FLAG, NVCC_PLANNED},
    {"fatbin", "fatbin", FLAG, NVCC_PLANNED},
    {"ptx", "ptx", FLAG, NVCC_PLANNED},
    {"optix-ir", "optix-ir", FLAG, NVCC_PLANNED},
    {"ltoir", "ltoir", FLAG, NVCC_PLANNED},
    {"compile", "c", FLAG, NVCC_PLANNED},
    {"device-c", "dc", FLAG, NVCC_PLANNED},
    {"device-w", "dw", FLAG, NVCC_PLANNED},
    {"pre-include", "include", VALUE, NVCC_PLANNED},
    {"define-macro", "D", VALUE, NVCC_PLANNED},
    {"undefine-macro", "U", VALUE, NVCC_PLANNED},
    {"include-path", "I", VALUE, NVCC_PLANNED},
    {"system-include", "isystem", VALUE, NVCC_PLANNED},
    {"compiler-bindir", "ccbin", VALUE, NVCC_PLANNED},
    {"allow-unsupported-compiler", "allow-unsupported-compiler", FLAG, NVCC_PLANNED},
    {"libdevice-directory", "ldir", VALUE, NVCC_PLANNED},
    {"target-directory", "target-dir", VALUE, NVCC_PLANNED},
    {"profile", "pg", FLAG, NVCC_PLANNED},
    {"debug", "g", FLAG, NVCC_PLANNED},
    {"device-debug", "G", FLAG, NVCC_PLANNED},
    {"generate-line-info", "lineinfo", FLAG, NVCC_PLANNED},
    {"optimization-info", "opt-info", VALUE, NVCC_PLANNED},
    {"optimize", "O", VALUE, NVCC_PLANNED},
    {"Ofast-compile", "Ofc", VALUE, NVCC_PLANNED},
    {"dopt", "dopt", VALUE, NVCC_PLANNED},
    {"dlink-time-opt", "dlto", FLAG, NVCC_PLANNED},
    {"lto", "lto", FLAG, NVCC_PLANNED},
    {"gen-opt-lto", "gen-opt-lto", FLAG, NVCC_PLANNED},
    {"ftemplate-backtrace-limit", "ftemplate-backtrace-limit", VALUE, NVCC_PLANNED},
    {"ftemplate-depth", "ftemplate-depth", VALUE, NVCC_PLANNED},
    {"no-exceptions", "noeh", FLAG, NVCC_PLANNED},
    {"x", "x", VALUE, NVCC_PLANNED},
    {"std", "std", VALUE, NVCC_PLANNED},
    {"no-host-device-initializer-list", "nohdinitlist", FLAG, NVCC_PLANNED},
    {"no-host-device-move-forward", "nohdmoveforward", FLAG, NVCC_PLANNED},
    {"expt-relaxed-constexpr", "expt-relaxed-constexpr", FLAG, NVCC_PLANNED},
    {"extended-lambda", "extended-lambda", FLAG, NVCC_PLANNED},
    {"expt-extended-lambda", "expt-extended-lambda", FLAG, NVCC_PLANNED},
    {"machine", "m", VALUE, NVCC_PLANNED},
    {"m64", "m64", FLAG, NVCC_PLANNED},
    {"compiler-options", "Xcompiler", VALUE, NVCC_PLANNED},
    {"ptxas-options", "Xptxas", VALUE, NVCC_PLANNED},
    {"static-global-template-stub", "static-global-template-stub", VALUE, NVCC_PLANNED},
    {"device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", VALUE,
     NVCC_PLANNED},
    {"forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", FLAG, NVCC_PLANNED},
    {"forward-unknown-opts", "forward-unknown-opts", FLAG, NVCC_PLANNED},
    {"dont-use-profile", "noprof", FLAG, NVCC_PLANNED},
    {"split-compile", "split-compile", VALUE, NVCC_PLANNED},
    {"split-compile-extended", "split-compile-extended", VALUE, NVCC_PLANNED},
    {"no-align-double", "no-align-double", FLAG, NVCC_PLANNED},
    {"gpu-architecture", "arch", VALUE, NVCC_PLANNED},
    {"gpu-code", "code", VALUE, NVCC_PLANNED},
    {"generate-code", "gencode", VALUE, NVCC_PLANNED},
    {"relocatable-device-code", "rdc", VALUE, NVCC_PLANNED},
    {"entries", "e", VALUE, NVCC_PLANNED},
    {"maxrregcount", "maxrregcount", VALUE, NVCC_PLANNED},
    {"use_fast_math", "use_fast_math", FLAG, NVCC_PLANNED},
    {"ftz", "ftz", VALUE, NVCC_PLANNED},
    {"prec-div", "prec-div", VALUE, NVCC_PLANNED},
    {"prec-sqrt", "prec-sqrt", VALUE, NVCC_PLANNED},
    {"fmad", "fmad", VALUE, NVCC_PLANNED},
    {"extra-device-vectorization", "extra-device-vectorization", FLAG, NVCC_PLANNED},
    {"default-stream", "default-stream", VALUE, NVCC_PLANNED},
    {"disable-warnings", "w", FLAG, NVCC_PLANNED},
    {"keep-device-functions", "keep-device-functions", FLAG, NVCC_PLANNED},
    {"source-in-ptx", "src-in-ptx", FLAG, NVCC_PLANNED},
    {"restrict", "restrict", FLAG, NVCC_PLANNED},
    {"Wreorder", "Wreorder", FLAG, NVCC_PLANNED},
    {"Wdefault-stream-launch", "Wdefault-stream-launch", FLAG, NVCC_PLANNED},
    {"Wmissing-launch-bounds", "Wmissing-launch-bounds", FLAG, NVCC_PLANNED},
    {"Wext-lambda-captures-this", "Wext-lambda-captures-this", FLAG, NVCC_PLANNED},
    {"Wno-deprecated-declarations", "Wno-deprecated-declarations", FLAG, NVCC_PLANNED},
    {"Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets", FLAG, NVCC_PLANNED},
    {"Werror", "Werror", VALUE, NVCC_PLANNED},
    {"resource-usage", "res-usage", FLAG, NVCC_PLANNED},
    {"extensible-whole-program", "ewp", FLAG, NVCC_PLANNED},
    {"no-compress", "no-compress", FLAG, NVCC_PLANNED},
    {"compile-as-tools-patch", "astoolspatch", FLAG, NVCC_PLANNED},
    {"display-error-number", "err-no", FLAG, NVCC_PLANNED},
    {"no-display-error-number", "no-err-no", FLAG, NVCC_PLANNED},
    {"diag-error", "diag-error", VALUE, NVCC_PLANNED},
    {"diag-suppress", "diag-suppress", VALUE, NVCC_PLANNED},
    {"diag-warn", "diag-warn", VALUE, NVCC_PLANNED},
    {"brief-diagnostics", "brief-diag", VALUE, NVCC_PLANNED},
    {"jump-table-density", "jtd", VALUE, NVCC_PLANNED},
    {"device-stack-protector", "device-stack-protector", VALUE, NVCC_PLANNED},
    {"compress-mode", "compress-mode", VALUE, NVCC_PLANNED},
    {"frandom-seed", "frandom-seed", VALUE, NVCC_PLANNED},
    {"sanitize", "sanitize", VALUE, NVCC_PLANNED},

    /* These are not in the help, but builds use them. */
    {"cicc-options", "Xcicc", VALUE, NVCC_PLANNED},
    {"cudafe-options", "Xcudafe", VALUE, NVCC_PLANNED},
    {"fatbin-options", "Xfatbin", VALUE, NVCC_PLANNED},
};

static const struct nvcc_option *find_named(const char *name, size_t size, bool is_long)
{
    for (const struct nvcc_option *option = options; option < options + COUNT(options); option++) {
        const char *known = is_long ? option->name : option->short_name;
        if (strncmp(known, name, size) == 0 && !known[size])
            return option;
    }
    return NULL;
}

/* A value may follow a single letter directly. Other options begin with the same small letters, so
 * after those it has to look like a number or a library. */
static bool is_joined(const char *name)
{
    if (!name[0] || !name[1])
        return false;
    if (strchr("Omt", name[0]))
        return !name[1 + strspn(name + 1, "0123456789")];
    return strchr("DUIL", name[0]) || (name[0] == 'l' && !strpbrk(name, "-="));
}

const struct nvcc_option *nvcc_classes_find(const char *word, const char **value)
{
    *value = NULL;
    if (word[0] != '-')
        return NULL;
    bool is_long = word[1] == '-';
    const char *name = word + 1 + is_long;
    size_t size = strcspn(name, "=");
    const struct nvcc_option *option = find_named(name, size, is_long);
    if (option && name[size]) {
        *value = name + size + 1;
        return option->takes_value ? option : NULL;
    }
    if (option || is_long || !is_joined(name))
        return option;
    *value = name + 1;
    return find_named(name, 1, false);
}
