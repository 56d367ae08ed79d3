#include "client/keys/environment.h"

#include "common/file.h"
#include "common/text.h"

/* The first row that fits counts. */
static const struct {
    unsigned group;
    const char *const *patterns;
} groups_by_name[] = {
    {0, LIST("CUBBY_*", "_=*", "TMPDIR=*", "CCACHE_DISABLE=*")},
    {VARIABLES_CODE,
     LIST("NV_NVVM_VERSION=*", "_NVVM_BRANCH_=*", "NVVMIR_LIBRARY_DIR=*", "LIBNVVM_*", "NVVM_*",
          "GCC_COMPARE_DEBUG=*", "CXX_MODULE_MAPPER=*", "BUILD_PATH_PREFIX_MAP=*",
          "OFFLOAD_BUNDLER_*", "COMPRESSED_BUNDLE_FORMAT_VERSION=*", "LLD_REPRODUCE=*",
          "LLD_VERSION=*", "LLVM_OVERRIDE_PRODUCER=*", "AS_SECURE_LOG_FILE=*", "USR_INCLUDE=*")},
    {VARIABLES_SEARCH, LIST("CPATH=*", "C_INCLUDE_PATH=*", "CPLUS_INCLUDE_PATH=*",
                            "OBJC_INCLUDE_PATH=*", "OBJCPLUS_INCLUDE_PATH=*", "GCC_EXEC_PREFIX=*")},
    {VARIABLES_STYLE,
     LIST("LANG=*", "LANGUAGE=*", "LC_ALL=*", "LC_CTYPE=*", "LC_MESSAGES=*", "LOCPATH=*", "TERM=*",
          "COLORTERM=*", "COLUMNS=*", "NO_COLOR=*", "GCC_COLORS=*", "GCC_URLS=*", "TERM_URLS=*",
          "GCC_EXTRA_DIAGNOSTIC_OUTPUT=*", "EDG_COLORS=*", "NOCOLOR=*")},
    {VARIABLES_RUNTIME, LIST("PATH=*", "LD_LIBRARY_PATH=*", "LD_PRELOAD=*", "COMPILER_PATH=*",
                             "LIBRARY_PATH=*", "GCC_ROOT=*", "G++_ROOT=*", "BINUTILS_ROOT=*")},
    /* Members of the families below, whose whole effect shows in a dry run. */
    {VARIABLES_DRIVER,
     LIST("NVCC_PREPEND_FLAGS=*", "NVCC_APPEND_FLAGS=*", "NVCC_CCBIN=*", "CICC_PATH=*",
          "CUDAFE_FLAGS=*", "PTXAS_FLAGS=*", "OCG_FLAGS=*", "CLANG_NO_DEFAULT_CONFIG=*",
          "HIPCC_COMPILE_FLAGS_APPEND=*", "HIPCC_LINK_FLAGS_APPEND=*", "HIPCC_VERBOSE=*",
          "HIP_CLANG_PATH=*", "HIP_CLANG_INCLUDE_PATH=*", "HIP_CLANG_LAUNCHER=*",
          "HIP_CLANG_HCC_COMPAT_MODE=*")},
    /* Names that only look like members: build systems and images set them for their own use. */
    {VARIABLES_DRIVER,
     LIST("CC_FOR_*", "CC_VERSION=*", "CC_ENABLE_DEBUG_OUTPUT=*", "GCC_AR=*", "GCC_NM=*",
          "GCC_RANLIB=*", "GCC_VERSION=*", "GCC_HOME=*", "GCC_PATH=*", "CLANG_VERSION=*",
          "CLANG_PATH=*", "CLANG_FORMAT*", "CLANG_TIDY*", "LLVM_VERSION=*", "LLVM_DIR=*",
          "LLVM_PATH=*", "LLVM_HOME=*", "LLVM_ROOT=*", "LLVM_CONFIG=*", "LLVM_SYS_*",
          "LLVM_PROFILE_FILE=*", "LLVM_SYMBOLIZER_PATH=*", "NVCC_THREADS=*", "NVCC_FLAGS=*",
          "NVCC_GENCODE=*", "NVCC_PREPEND_FLAGS_BACKUP=*", "NVCC_APPEND_FLAGS_BACKUP=*",
          "NVCC_WRAPPER_*")},
    /* Any other member of a tool's family may do anything. */
    {VARIABLES_CODE,
     LIST("GCC_*", "CC_*", "CCC_*", "CLANG_*", "FORCE_CLANG_*", "LLVM_*", "LLD_*", "NVCC_*",
          "CICC_*", "CUDAFE_*", "EDG_*", "PTXAS_*", "OCG_*", "HIPCC_*", "HIP_CLANG_*")},
    /* Runtimes and images share these prefixes with the drivers. */
    {VARIABLES_DRIVER,
     LIST("RC_DEBUG_*", "LD_*", "DEB_*", "DEPENDENCIES_OUTPUT=*", "SUNPRO_DEPENDENCIES=*",
          "SOURCE_DATE_EPOCH=*", "SDKROOT=*", "NV*", "CUDA*", "CICC*", "PTXAS*", "INCLUDES=*",
          "SYSTEM_INCLUDES=*", "LIBRARIES=*", "compiler-bindir=*", "HIP*", "HCC_*", "HSA_*",
          "ROCM*", "ROCR_*", "AMD*", "DEVICE_LIB_PATH=*", "PERL*")},
};

static unsigned group_of(const char *assignment)
{
    /* Cargo names a target's compiler so, as in CC_x86_64_unknown_linux_gnu. */
    const char *target = text_after(assignment, "CC_");
    if (target && *target >= 'a' && *target <= 'z')
        return VARIABLES_OTHER;
    for (size_t i = 0; i < COUNT(groups_by_name); i++)
        if (text_matches(assignment, groups_by_name[i].patterns))
            return groups_by_name[i].group;
    return VARIABLES_OTHER;
}

struct strings environment_select(struct arena *arena, const struct strings *env, unsigned groups)
{
    struct strings selected = {0};
    EACH (assignment, env)
        if (group_of(*assignment) & groups)
            strings_push(arena, &selected, *assignment);
    strings_sort(&selected);
    return selected;
}

const char *environment_machine(struct arena *arena)
{
    AUTO(buf) id = {0};
    return file_read("/proc/sys/kernel/random/boot_id", &id, NULL) ? arena_strdup(arena, id.data)
                                                                   : NULL;
}
