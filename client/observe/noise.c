#include "client/observe/noise.h"

#include "common/text.h"

#include <string.h>

static const struct {
    enum path_class class;
    const char *const *patterns;
} rules[] = {
    {PATH_ORDINARY, LIST("/dev/shm/*")},
    {PATH_STREAM, LIST("/dev/stdin", "/dev/fd/*", "/proc/self/fd/*")},
    {PATH_HARDWARE, LIST("/proc/cpuinfo", "/dev/nvidia*", "/dev/kfd", "/dev/dri/*",
                         "/sys/class/kfd/*", "/sys/bus/pci/*")},
    {PATH_KERNEL, LIST("/dev", "/dev/*", "/proc", "/proc/*", "/sys", "/sys/*")},
    {PATH_AMBIENT,
     LIST("/etc/ld.so.cache", "/etc/localtime", "/etc/nsswitch.conf", "/etc/passwd", "/etc/group",
          "/usr/share/zoneinfo/*", "/usr/lib/locale/*", "/usr/share/locale/*",
          "/usr/share/locale-langpack/*", "/usr/lib/gconv/*", "/usr/lib64/gconv/*",
          "/usr/lib/x86_64-linux-gnu/gconv/*", "/usr/lib/aarch64-linux-gnu/gconv/*",
          "/usr/lib/powerpc64le-linux-gnu/gconv/*", "/usr/lib/riscv64-linux-gnu/gconv/*",
          "*/gcc.mo", "*/cpplib.mo", "*/gas.mo", "*/libc.mo", "/etc/terminfo*", "/lib/terminfo*",
          "/usr/lib/terminfo*", "/usr/share/terminfo*", "*/.terminfo", "*/.terminfo/*")},
};

enum path_class path_classify(const char *path)
{
    if (path[0] != '/')
        return PATH_ORDINARY;
    for (size_t i = 0; i < COUNT(rules); i++)
        if (text_matches(path, rules[i].patterns))
            return rules[i].class;
    return PATH_ORDINARY;
}

bool path_is_time_zone(const char *path)
{
    return text_equal(path, "/etc/localtime") || (path[0] == '/' && strstr(path, "/zoneinfo/"));
}
