#include "client/steps/pass.h"

#include "client/drivers/driver.h"
#include "client/keys/directives.h"
#include "client/keys/hazards.h"
#include "client/keys/sources.h"
#include "client/keys/twins.h"
#include "client/observe/hooked.h"
#include "client/observe/program.h"
#include "client/steps/effects.h"
#include "client/steps/outline.h"
#include "client/steps/slots.h"
#include "client/steps/started.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

/* gcc may open "ROOT/../deps/a.h" by its resolved path, which no placeholder stands for. Another
 * checkout would then check this checkout's file instead of its own. */
static bool strays_from_search_path(const struct build *build, const struct pass *pass)
{
    struct strings fixed = {0};
    EACH (dir, &build->plan.toolchain.header_dirs)
        if (**dir == '/' && !places_hold(&build->places, *dir) && file_exists(*dir)) {
            const char *real = file_real_path(build->arena, *dir);
            strings_push(build->arena, &fixed, path_tidy(build->arena, *dir));
            strings_push(build->arena, &fixed, real ? real : *dir);
        }
    EACH (file, &pass->unit.files) {
        bool placed = !file->included || file->path[0] != '/' ||
                      places_hold(&build->places, file->path) ||
                      build_in_scratch(build, file->path);
        for (size_t i = 0; !placed && i < fixed.count; i++)
            placed = path_below(file->path, fixed.items[i]) != NULL;
        if (!placed)
            return true;
    }
    return false;
}

static bool leads_to_project(const struct build *build, const char *path)
{
    EACH (anchor, &build->places.anchors)
        if (path_below(anchor->path, path))
            return true;
    return path_below(build->call->cwd, path) || path_below(build->scratch, path);
}

/* Once a folder or a header has become a link, gcc resolves the path to another name, and with ".."
 * to another file. The folders above the project are each checkout's own. */
static void depend_on_plain_paths(const struct build *build, const struct pass *pass)
{
    EACH (item, &pass->trace->accesses) {
        struct access *access = *item;
        if (access->seen && (access->how & ACCESS_LINK) && !(access->how & ACCESS_EXECUTE))
            access->linked |= access->seen->type == FILE_FOLDER
                                  ? !leads_to_project(build, access->path)
                                  : access_reads_file(access);
    }
}

static bool run_observed(struct build *build, struct pass *pass, struct run *run, struct error *err)
{
    struct watch watch = {.trace = pass->trace,
                          .links = true,
                          .expected =
                              driver_expected(driver_for(build->arena, pass->command.program))};
    /* Unlike nvcc's, such a pass is one run more than the bare compiler makes. */
    if (pass->shadow && program_inspect(build->arena, pass->command.program).kind != PROGRAM_ELF)
        return DECLINE(build, CAUSE_COMPILER, err, "%s is a script", pass->command.program);
    if (!hooked_pass(&build->runner, &pass->command,
                     pass->resolves_paths ? HOOK_RESOLVES : HOOK_OPENS, &watch, &pass->hooked, run,
                     err))
        return false;
    if (pass->resolves_paths)
        depend_on_plain_paths(build, pass);
    return true;
}

static bool read_text(struct build *build, struct pass *pass, struct run *run, struct error *err)
{
    AUTO(buf) text = {0};
    pass->trace = build_new_trace(build);
    if ((pass->outlined && !outline_write(pass, &text, err)) ||
        !(pass->wrapped ? started_run_pass : run_observed)(build, pass, run, err))
        return false;
    build_note_failure(build, run);
    if (run->status)
        return FAIL(err, ERR_FAILED, "%s failed to preprocess", path_base(pass->command.program));
    if (!file_exists(pass->text))
        return DECLINE(build, CAUSE_NO_OBJECT, err, "an option keeps the compiler from compiling");
    if (!file_read(pass->text, &text, err))
        return false;
    unit_text_read(&pass->unit, &build->places, &text);
    /* No key rests on these, but `explain` and the ledger name them. */
    EACH (file, &pass->unit.files)
        if (pass->wrapped && file->included)
            trace_add(pass->trace, path_tidy(build->arena, file->path), ACCESS_READ);
    return true;
}

static bool is_named_by(const struct command *command, const char *path)
{
    EACH (argument, &command->argv)
        if (text_ends(*argument, path_base(path)))
            return true;
    return false;
}

/* `#pragma GCC dependency` opens its file without including it, however the pragma is spelled. So
 * does __has_include, which only loses hits by this. */
static bool opens_without_including(const struct build *build, const struct pass *pass)
{
    AUTO(table) included = {0};
    EACH (file, &pass->unit.files)
        table_put(&included, bytes_of(path_base(file->path)), file);
    struct twins twins = twins_find(pass->trace);
    EACH (twin, &twins)
        table_put(&included, bytes_of(path_base(twin->seen->path)), twin);
    EACH (item, &pass->trace->accesses) {
        const char *path = (*item)->path;
        if (access_reads_file(*item) && (*path != '/' || places_hold(&build->places, path)) &&
            !(*item)->ambient && (*item)->seen->type == FILE_PLAIN &&
            !table_get(&included, bytes_of(path_base(path))) &&
            !is_named_by(&pass->command, path) && !trace_find(build->planning, path) &&
            !text_matches(path, LIST("*.gch", "*.gch/*", "*.pch", "*.pcm")))
            return true;
    }
    return false;
}

static bool has_absolute_input(const struct build *build, const struct trace *trace)
{
    EACH (access, &trace->accesses)
        if (access_is_input(*access) && places_hold(&build->places, (*access)->path))
            return true;
    return false;
}

/* The manifest has a placeholder wherever a path lies in one of the project's folders. That is
 * right only for a path that came from an argument. */
static bool is_relocatable(const struct build *build, const struct pass *pass)
{
    return !pass->unit.names_place && !(pass->unit.reaches_place && !pass->outlined) &&
           !(pass->directives & DIRECTIVES_SPELL_PLACE) &&
           !((pass->directives & DIRECTIVES_MAY_SPELL_PLACE) &&
             has_absolute_input(build, pass->trace)) &&
           !strays_from_search_path(build, pass);
}

bool pass_run(struct build *build, struct pass *pass, struct error *err)
{
    AUTO(slot) slot = {0};
    struct run run;
    if (pass->trace) /* It ran for the sake of the plan. */
        return true;
    if (!slot_wait(build->slots, &slot, err) || !read_text(build, pass, &run, err))
        return false;

    pass->dated = !pass->wrapped && hazards_use_clock(pass->trace, &pass->command);
    pass->directives = sources_directives(build, pass->trace, &pass->command);
    if ((pass->directives & DIRECTIVES_MAKE_PRAGMAS) && opens_without_including(build, pass))
        pass->directives |= DIRECTIVES_COMPARE_TIMES;
    if (!is_relocatable(build, pass))
        build_need(build, (struct need){.kind = NEED_LOCATION});
    if (!pass->shadow && (run.out.size || run.err.size)) {
        pass->printed = (struct printed){run.out, run.err};
        build_need(build, (struct need){.kind = NEED_STYLE});
    }

    struct strings written = {0};
    const char *problem = effects_find_side_files(build, NULL, pass->trace, &written);
    if (problem || written.count)
        build_unstorable(build, problem ? problem
                                        : arena_printf(build->arena, "preprocessing writes %s",
                                                       written.items[0]));
    pthread_mutex_lock(&build->lock);
    trace_merge(build->inputs, pass->trace);
    build->clocked |= pass->dated;
    build->preprocess_again |= pass->dated || pass->wrapped;
    build->timed |= (pass->directives & DIRECTIVES_COMPARE_TIMES) != 0;
    pthread_mutex_unlock(&build->lock);
    return true;
}
