#include "client/steps/pass.h"

#include "client/keys/hazards.h"
#include "client/keys/scripts.h"
#include "client/observe/hooked.h"
#include "client/steps/effects.h"
#include "client/steps/outline.h"
#include "client/steps/slots.h"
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

static bool read_text(struct build *build, struct pass *pass, struct run *run, struct error *err)
{
    AUTO(buf) text = {0};
    struct watch watch = {.trace = pass->trace = build_new_trace(build), .links = true};
    enum hook_report greeting = pass->resolves_paths ? HOOK_RESOLVES : HOOK_OPENS;
    if ((pass->outlined && !outline_write(pass, &text, err)) ||
        !(pass->wrapped ? run_command(&build->runner, &pass->command, &watch, run, err)
                        : hooked_pass(&build->runner, &pass->command, greeting, &watch,
                                      &pass->hooked, run, err)))
        return false;
    build_note_failure(build, run);
    if (run->status)
        return FAIL(err, ERR_FAILED, "%s failed to preprocess", path_base(pass->command.program));
    scripts_add_tested_files(pass->trace);
    if (pass->resolves_paths || pass->wrapped)
        depend_on_plain_paths(build, pass);
    if (!file_read(pass->text, &text, err))
        return false;
    unit_text_read(&pass->unit, &build->places, &text);
    return true;
}

bool pass_run(struct build *build, struct pass *pass, struct error *err)
{
    AUTO(slot) slot = {0};
    struct run run;
    if (!slot_wait(build->slots, &slot, err) || !read_text(build, pass, &run, err))
        return false;
    pass->unit.shows_time = pass->unit.shows_time && hazards_use_clock(pass->trace, &pass->command);

    struct strings twins = hazards_twin_headers(pass->trace);
    pass->dated = pass->unit.shows_time || twins.count;
    /* Installed twins, which Thrust has, keep their times. The project's get new ones. */
    bool fickle = pass->unit.shows_time;
    EACH (twin, &twins)
        fickle |= **twin != '/' || places_hold(&build->places, *twin);

    struct needs needs = {0};
    if (pass->unit.names_place || strays_from_search_path(build, pass))
        needs_add(build->arena, &needs, (struct need){.kind = NEED_LOCATION});
    if (!pass->shadow && (run.out.size || run.err.size)) {
        pass->printed = (struct printed){run.out, run.err};
        needs_add(build->arena, &needs, (struct need){.kind = NEED_STYLE});
    }
    scripts_add_needs(build->arena, pass->trace, &needs);
    EACH (need, &needs)
        build_need(build, *need);

    struct strings written = {0};
    const char *problem = effects_find_side_files(build, NULL, pass->trace, &written);
    if (problem || written.count)
        build_unstorable(build, problem ? problem
                                        : arena_printf(build->arena, "preprocessing writes %s",
                                                       written.items[0]));
    pthread_mutex_lock(&build->lock);
    trace_merge(build->inputs, pass->trace);
    build->clocked |= pass->unit.shows_time;
    build->preprocess_again |= fickle;
    pthread_mutex_unlock(&build->lock);
    return true;
}
