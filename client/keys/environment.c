#include "client/keys/environment.h"

#include "common/file.h"
#include "common/text.h"

static const struct {
    unsigned group;
    const char *const *patterns;
} groups_by_name[] = {
    {0, LIST("CUBBY_*", "_=*", "TMPDIR=*", "CCACHE_DISABLE=*")},
    {VARIABLES_CODE,
     LIST("NV_NVVM_VERSION=*", "_NVVM_BRANCH_=*", "NVVMIR_LIBRARY_DIR=*", "LIBNVVM_*", "NVVM_*",
          "GCC_COMPARE_DEBUG=*", "CXX_MODULE_MAPPER=*", "BUILD_PATH_PREFIX_MAP=*",
          "OFFLOAD_BUNDLER_*", "COMPRESSED_BUNDLE_FORMAT_VERSION=*", "LLD_REPRODUCE=*",
          "LLD_VERSION=*", "LLVM_OVERRIDE_PRODUCER=*", "AS_SECURE_LOG_FILE=*")},
    {VARIABLES_SEARCH, LIST("CPATH=*", "C_INCLUDE_PATH=*", "CPLUS_INCLUDE_PATH=*",
                            "OBJC_INCLUDE_PATH=*", "OBJCPLUS_INCLUDE_PATH=*", "GCC_EXEC_PREFIX=*")},
    {VARIABLES_STYLE,
     LIST("LANG=*", "LANGUAGE=*", "LC_ALL=*", "LC_CTYPE=*", "LC_MESSAGES=*", "LOCPATH=*", "TERM=*",
          "COLORTERM=*", "COLUMNS=*", "NO_COLOR=*", "GCC_COLORS=*", "GCC_URLS=*", "TERM_URLS=*",
          "GCC_EXTRA_DIAGNOSTIC_OUTPUT=*", "EDG_COLORS=*", "NOCOLOR=*")},
    {VARIABLES_RUNTIME, LIST("PATH=*", "LD_LIBRARY_PATH=*", "LD_PRELOAD=*", "COMPILER_PATH=*",
                             "LIBRARY_PATH=*", "GCC_ROOT=*", "BINUTILS_ROOT=*")},
    {VARIABLES_DRIVER,
     LIST("GCC_*", "CLANG_*", "CCC_*", "CC_*", "RC_DEBUG_*", "LLVM_*", "LD_*", "DEB_*",
          "DEPENDENCIES_OUTPUT=*", "SUNPRO_DEPENDENCIES=*", "SOURCE_DATE_EPOCH=*", "SDKROOT=*",
          "NV*", "CUDA*", "CICC*", "PTXAS*", "OCG_*", "INCLUDES=*", "SYSTEM_INCLUDES=*",
          "LIBRARIES=*", "HIP*", "HCC_*", "HSA_*", "ROCM*", "ROCR_*", "AMD*", "DEVICE_LIB_PATH=*",
          "PERL*")},
};

static unsigned group_of(const char *assignment)
{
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
