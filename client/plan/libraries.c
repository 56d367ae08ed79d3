#include "client/plan/libraries.h"

#include "client/daemon/local_manifest.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

enum {
    DEEPEST = 8
};

/* glibc shares its top folder with every other package, so its headers there go by name. */
static const char *const c_headers[] = {
    "alloca.h", "assert.h", "complex.h",  "ctype.h",  "dirent.h",   "dlfcn.h",  "endian.h",
    "errno.h",  "fcntl.h",  "features.h", "fenv.h",   "inttypes.h", "limits.h", "locale.h",
    "malloc.h", "math.h",   "pthread.h",  "sched.h",  "setjmp.h",   "signal.h", "stdc-predef.h",
    "stdint.h", "stdio.h",  "stdlib.h",   "string.h", "strings.h",  "tgmath.h", "threads.h",
    "time.h",   "uchar.h",  "unistd.h",   "wchar.h",  "wctype.h",   NULL};

const char *libraries_macro(struct arena *arena, const char *header, const char *name)
{
    AUTO(buf) text = {0};
    if (!header || !file_read(header, &text, NULL))
        return NULL;
    for (const char *at = text.data; (at = strstr(at, "define")); at++) {
        const char *rest = text_after(at + 6 + strspn(at + 6, " \t"), name);
        if (rest && (*rest == ' ' || *rest == '\t')) {
            rest += strspn(rest, " \t");
            return arena_copy(arena, rest, strcspn(rest, " \t\r\n"));
        }
    }
    return NULL;
}

static bool add_path(struct trace *trace, struct key *key, const char *path, const char *name,
                     int depth, struct error *err)
{
    struct arena *arena = trace->snapshot->arena;
    struct seen *seen = snapshot_see(trace->snapshot, path);
    if (seen->type != FILE_FOLDER || depth > DEEPEST) {
        struct digest digest = {0};
        trace_add(trace, path, seen_is_file(seen) ? ACCESS_READ : ACCESS_LOOK);
        if (seen_is_file(seen) && !snapshot_digest(trace->snapshot, seen, &digest))
            return FAIL(err, ERR_IO, "cannot read %s", path);
        key_add_digest(key, name, &digest);
        return true;
    }
    struct strings names = {0};
    trace_add(trace, path, ACCESS_LIST);
    if (!dir_list(arena, path, &names, err))
        return false;
    /* A precompiled header is a product of the others, and large. */
    EACH (inner, &names)
        if (!text_ends(*inner, ".gch") && !add_path(trace, key, path_join(arena, path, *inner),
                                                    path_join(arena, name, *inner), depth + 1, err))
            return false;
    return true;
}

/* Adds the named files and trees in `dir` as one member. `facts`, if given, gets what was read. */
static bool add_member(struct planner *planner, struct part *part, const char *dir,
                       const char *const *names, struct trace *facts, struct error *err)
{
    struct member member = {.path = path_tidy(planner->arena, dir)};
    struct strings list = strings_from(planner->arena, names);
    struct key key;
    key_start(&key, "known collection");
    key_add_text(&key, "folder", member.path);
    key_add_list(&key, "name", &list);
    struct digest name = key_finish(&key);

    struct trace *trace = facts ? facts : observer_new_trace(planner->observer);
    if (!local_manifest_get_digest(planner->daemon, &name, trace, &member.digest)) {
        key_start_lasting(&key, "collection");
        EACH (item, &list)
            if (!add_path(trace, &key,
                          path_tidy(planner->arena, path_join(planner->arena, member.path, *item)),
                          *item, 0, err))
                return false;
        member.digest = key_finish(&key);
        local_manifest_put_digest(planner->daemon, &name, trace, &member.digest);
    }
    PUSH(planner->arena, &part->members, member);
    return true;
}

/* The first folder on the search path that has all of `names`. One alone could be a shim. */
static const char *folder_with(struct planner *planner, const char *const *names)
{
    EACH (dir, &planner->plan.toolchain.header_dirs) {
        const char *const *name = names;
        while (*name && file_exists(path_join(planner->arena, *dir, *name)))
            name++;
        if (!*name)
            return *dir;
    }
    return NULL;
}

static const char *macro_in(struct planner *planner, const char *dir, const char *header,
                            const char *name)
{
    return dir ? libraries_macro(planner->arena, path_join(planner->arena, dir, header), name)
               : NULL;
}

bool libraries_c(struct planner *planner, struct part *part, struct error *err)
{
    const char *top = folder_with(planner, LIST("features.h", "stdio.h", "unistd.h"));
    const char *bits = folder_with(planner, LIST("bits/types.h", "bits/wordsize.h"));
    const char *major = macro_in(planner, top, "features.h", "__GLIBC__"),
               *minor = macro_in(planner, top, "features.h", "__GLIBC_MINOR__");
    *part = (struct part){
        .name = "glibc",
        .version = major && minor ? arena_printf(planner->arena, "%s.%s", major, minor) : "none"};
    return (!top || add_member(planner, part, top, c_headers, NULL, err)) &&
           (!bits ||
            add_member(planner, part, bits, LIST("bits", "sys/cdefs.h", "sys/types.h"), NULL, err));
}

/* libstdc++ states only its major version and a date. The compiler that came with it knows more. */
static const char *libstdcxx_version(struct planner *planner, const char *config)
{
    const char *release = macro_in(planner, config, "bits/c++config.h", "_GLIBCXX_RELEASE");
    const char *date = macro_in(planner, config, "bits/c++config.h", "__GLIBCXX__");
    const char *full = planner->plan.toolchain.library_version;
    if (release && full && text_starts(full, arena_printf(planner->arena, "%s.", release))) {
        const char *minor = full + strlen(release) + 1;
        return arena_printf(planner->arena, "%s.%.*s", release, (int)strspn(minor, "0123456789"),
                            minor);
    }
    return release && date ? arena_printf(planner->arena, "%s (%s)", release, date) : "none";
}

bool libraries_cxx(struct planner *planner, struct part *part, struct error *err)
{
    const char *top = folder_with(planner, LIST("vector", "cstddef", "iosfwd", "typeinfo"));
    const char *libcxx = macro_in(planner, top, "__config", "_LIBCPP_VERSION");
    const char *config =
        libcxx ? NULL : folder_with(planner, LIST("bits/c++config.h", "bits/os_defines.h"));
    *part = (struct part){.name = libcxx ? "libc++" : "libstdc++",
                          .version = libcxx ? libcxx : libstdcxx_version(planner, config)};
    return (!top || add_member(planner, part, top, LIST("."), NULL, err)) &&
           (!config || add_member(planner, part, config, LIST("bits"), NULL, err));
}

bool libraries_device(struct planner *planner, struct part *part, struct error *err)
{
    const char *dir = planner->plan.toolchain.device_libraries;
    struct trace *facts = observer_new_trace(planner->observer);
    struct strings names = {0}, bitcode = {0};
    *part = (struct part){.name = "device libraries", .version = "none"};
    if (!dir || !dir_list(planner->arena, dir, &names, NULL))
        return true;
    EACH (name, &names)
        if (text_ends(*name, ".bc"))
            strings_push(planner->arena, &bitcode, *name);
    if (!bitcode.count)
        return true;
    part->version = bitcode.count == 1
                        ? bitcode.items[0]
                        : arena_printf(planner->arena, "%zu bitcode files", bitcode.count);
    if (!add_member(planner, part, dir, bitcode.items, facts, err))
        return false;
    trace_merge(planner->plan.trace, facts);
    return true;
}
