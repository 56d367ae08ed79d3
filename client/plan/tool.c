#include "client/plan/tool.h"

#include "client/daemon/local_manifest.h"
#include "client/observe/program.h"
#include "client/plan/planner.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

/* Libraries that do a compiler's own work, such as LLVM, BFD, GMP and MPFR, are not among them. */
static const char *const *const system_libraries = LIST(
    "ld-linux*.so.*", "ld64.so.*", "libc.so.*", "libm.so.*", "libdl.so.*", "libpthread.so.*",
    "librt.so.*", "libutil.so.*", "libcrypt.so.*", "libgcc_s.so.*", "libstdc++.so.*", "libz.so.*",
    "libzstd.so.*", "liblzma.so.*", "libxml2.so.*", "libicuuc.so.*", "libicudata.so.*",
    "libiconv.so.*", "libtinfo.so.*", "libedit.so.*", "libffi.so.*", "libbsd.so.*", "libmd.so.*");

bool tool_is_system_library(const char *path)
{
    return text_matches(path_base(path), system_libraries);
}

static bool is_relaxed(const struct planner *planner, const struct tool *tool, const char *path)
{
    return (planner->call->settings.relax & RELAX_SYSTEM_LIBRARIES) &&
           tool_is_system_library(path) && !text_equal(path, path_tidy(planner->arena, tool->path));
}

static const char *search(struct planner *planner, const char *name, const struct strings *env,
                          bool past_caches)
{
    struct strings candidates = process_candidates(planner->arena, name, env_get(env, "PATH"));
    EACH (candidate, &candidates) {
        const char *path = path_tidy(planner->arena, *candidate);
        trace_add(planner->plan.trace, path, past_caches ? ACCESS_LOOK | ACCESS_LINK : ACCESS_LOOK);
        if (snapshot_see(planner->plan.snapshot, path)->type == FILE_PROGRAM &&
            !(past_caches && call_is_cache(planner->arena, path)))
            return *candidate;
    }
    return NULL;
}

const char *tool_search(struct planner *planner, const char *name, const struct strings *env)
{
    return search(planner, name, env, false);
}

const char *tool_search_past_caches(struct planner *planner, const char *name,
                                    const struct strings *env)
{
    return search(planner, name, env, true);
}

/* With LD_TRACE_LOADED_OBJECTS the loader prints "name => path (address)" lines and runs
 * nothing. */
static bool list_libraries(struct planner *planner, struct tool *tool, const struct strings *env,
                           struct strings *files, struct error *err)
{
    struct arena *arena = planner->arena;
    struct command command = {tool->path, strings_from(arena, LIST(tool->path)),
                              env_with(arena, env, "LD_TRACE_LOADED_OBJECTS", "1")};
    struct watch watch = {.trace = tool->trace};
    struct run run;
    if (!run_command(&planner->observer->runner, &command, &watch, &run, err))
        return false;
    struct strings lines = strings_split(arena, run.out.data, '\n');
    EACH (line, &lines) {
        const char *arrow = strstr(*line, " => "),
                   *path = arrow ? arrow + 4 : *line + strspn(*line, "\t");
        const char *address = strstr(path, " (0x");
        if (address && (arrow || strchr(path, '/')))
            strings_push(arena, files,
                         path_tidy(arena, arena_copy(arena, path, (size_t)(address - path))));
    }
    return true;
}

static bool examine(struct planner *planner, struct tool *tool, const struct program *program,
                    const struct strings *env, struct error *err)
{
    struct strings files =
        strings_from(planner->arena, LIST(path_tidy(planner->arena, tool->path)));
    trace_add(tool->trace, files.items[0], ACCESS_READ | ACCESS_EXECUTE);
    if (program->kind == PROGRAM_ELF && program->interpreter &&
        !list_libraries(planner, tool, env, &files, err))
        return false;
    struct key key;
    key_start_lasting(&key, "tool");
    EACH (path, &files) {
        struct digest digest;
        trace_add(tool->trace, *path, ACCESS_READ);
        if (is_relaxed(planner, tool, *path))
            continue;
        if (!snapshot_digest(planner->plan.snapshot, snapshot_see(planner->plan.snapshot, *path),
                             &digest))
            return FAIL(err, ERR_IO, "cannot read %s", *path);
        key_add_digest(&key, "file", &digest);
    }
    tool->digest = key_finish(&key);
    return true;
}

bool tool_load(struct planner *planner, const char *name, const struct strings *env,
               struct tool **found, struct error *err)
{
    const char *path = tool_search(planner, name, env);
    if (!path)
        return FAIL(err, ERR_UNSUPPORTED, "%s is not on PATH", name);
    struct key key;
    key_start(&key, "known tool");
    key_add_text(&key, "path", path);
    key_add_text(&key, "libraries", env_get(env, "LD_LIBRARY_PATH"));
    key_add_text(&key, "preload", env_get(env, "LD_PRELOAD"));
    key_add_number(&key, "relax", planner->call->settings.relax);
    struct digest *manifest = NEW(planner->arena, struct digest);
    *manifest = key_finish(&key);
    struct bytes identity = {(const char *)manifest->hash, HASH_SIZE};
    if ((*found = table_get(&planner->tools, identity)))
        return true;

    struct program program = program_inspect(planner->arena, path);
    struct tool *tool = NEW(planner->arena, struct tool);
    *tool = (struct tool){.path = path,
                          .script = program.kind != PROGRAM_ELF,
                          .trace = observer_new_trace(planner->observer)};
    if (!local_manifest_get_digest(planner->daemon, manifest, tool->trace, &tool->digest)) {
        if (!examine(planner, tool, &program, env, err))
            return false;
        local_manifest_put_digest(planner->daemon, manifest, tool->trace, &tool->digest);
    }
    trace_merge(planner->plan.trace, tool->trace);
    EACH (access, &tool->trace->accesses)
        if (access_reads_file(*access) && is_relaxed(planner, tool, (*access)->path))
            strings_push(planner->arena, &planner->plan.relaxed, (*access)->path);
    table_put(&planner->tools, identity, tool);
    *found = tool;
    return true;
}

bool tool_add_to_step(struct planner *planner, struct step *step, const char *name,
                      struct error *err)
{
    struct tool *tool = NULL;
    if (!tool_load(planner, name, &step->command.env, &tool, err))
        return false;
    PUSH(planner->arena, &step->tools, tool);
    return true;
}
