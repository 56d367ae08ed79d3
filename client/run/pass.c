#include "client/run/pass.h"

#include "client/base/cause.h"
#include "client/cache/effects.h"
#include "client/drivers/driver.h"
#include "client/drivers/wrapped_pass.h"
#include "client/observe/hazards.h"
#include "client/observe/hooked.h"
#include "client/observe/program.h"
#include "client/observe/twins.h"
#include "client/plan/directives.h"
#include "client/plan/generated.h"
#include "client/run/local.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

enum {
    PREPROCESSOR_PEAK = 64 << 20
};

/* gcc may open "ROOT/../deps/a.h" by its resolved path, which no placeholder stands for. Another
 * checkout would then check this checkout's file instead of its own. */
static bool strays_from_search_path(const struct plan *plan, const struct preprocessed *text)
{
    struct strings fixed = {0};
    EACH (dir, &plan->toolchain.header_dirs)
        if (**dir == '/' && !roots_hold(&plan->roots, *dir) && file_exists(*dir)) {
            const char *real = file_real_path(plan->arena, *dir);
            strings_push(plan->arena, &fixed, path_tidy(plan->arena, *dir));
            strings_push(plan->arena, &fixed, real ? real : *dir);
        }
    EACH (file, &text->unit.files) {
        bool placed = !file->included || file->path[0] != '/' ||
                      roots_hold(&plan->roots, file->path) || plan_in_scratch(plan, file->path);
        for (size_t i = 0; !placed && i < fixed.count; i++)
            placed = path_below(file->path, fixed.items[i]) != NULL;
        if (!placed)
            return true;
    }
    return false;
}

static bool leads_to_project(const struct plan *plan, const char *path)
{
    EACH (root, &plan->roots.all)
        if (path_below(root->path, path))
            return true;
    return path_below(plan->call->cwd, path) || path_below(plan->roots.scratch, path);
}

/* Once a folder or a header has become a link, gcc resolves the path to another name, and with ".."
 * to another file. The folders above the project are each checkout's own. */
static void depend_on_plain_paths(const struct plan *plan, const struct preprocessed *text)
{
    EACH (item, &text->trace->accesses) {
        struct access *access = *item;
        if (access->seen && (access->how & ACCESS_LINK) && !(access->how & ACCESS_EXECUTE))
            access->linked |= access->seen->type == FILE_FOLDER
                                  ? !leads_to_project(plan, access->path)
                                  : access_reads_file(access);
    }
}

static bool run_observed(const struct executor *executor, struct preprocessed *text,
                         struct monitor *monitor, struct run *run, struct error *err)
{
    const struct plan *plan = executor->plan;
    const struct pass *pass = text->pass;
    struct runner *runner = &executor->observer->runner;
    struct watch watch = {.trace = text->trace,
                          .links = true,
                          .lstat_resolves = true,
                          .monitor = monitor,
                          .expected =
                              driver_expected(driver_for(plan->arena, pass->command.program))};
    /* Such a pass is one run more than the bare compiler makes. */
    if (pass->for_key_only &&
        program_inspect(plan->arena, pass->command.program).kind != PROGRAM_ELF)
        return DECLINE(err, CAUSE_COMPILER, "%s is a script", pass->command.program);
    if (pass->may_hook ? !hooked_pass(runner, &pass->command,
                                      pass->resolves_paths ? HOOK_RESOLVES : HOOK_OPENS, &watch,
                                      &text->hooked, run, err)
                       : !run_command(runner, &pass->command, &watch, run, err))
        return false;
    if (pass->resolves_paths)
        depend_on_plain_paths(plan, text);
    return true;
}

static bool read_text(const struct executor *executor, struct preprocessed *text,
                      struct monitor *monitor, struct run *run, struct error *err)
{
    const struct pass *pass = text->pass;
    AUTO(buf) contents = {0};
    struct command started;
    text->trace = observer_new_trace(executor->observer);
    if (pass->generated && !generated_write_directives(pass, &contents, err))
        return false;
    if (pass->ran)
        *run = *pass->ran;
    else if (pass->wrapped
                 ? !wrapped_pass_run(executor->observer, pass, monitor, &started, run, err)
                 : !run_observed(executor, text, monitor, run, err))
        return false;
    observer_note_failure(executor->observer, run);
    if (run->status)
        return FAIL(err, ERR_FAILED, "%s failed to preprocess", path_base(pass->command.program));
    if (!file_exists(pass->text))
        return DECLINE(err, CAUSE_NO_OBJECT, "an option keeps the compiler from compiling");
    if (!file_read(pass->text, &contents, err))
        return false;
    unit_text_read(&text->unit, &executor->plan->roots, &contents);
    /* No key rests on these, but `explain` and the ledger name them. */
    EACH (file, &text->unit.files)
        if (pass->wrapped && file->included)
            trace_add(text->trace, path_tidy(executor->plan->arena, file->path), ACCESS_READ);
    return true;
}

/* One that is killed runs once more alone, as a step does. To give up would start the original
 * command, which nothing holds back, just when memory is short. A wrapper must run only once. */
static bool read_text_in_slot(const struct executor *executor, struct preprocessed *text,
                              struct slot *slot, struct run *run, struct error *err)
{
    for (;; slot->alone = true) {
        if (!slot_wait(executor->slots, slot, err))
            return false;
        text->started_ms = clock_steady_ms();
        if (read_text(executor, text, &slot->monitor, run, err))
            return true;
        if (slot->alone || text->pass->ran || text->pass->wrapped || err->code != ERR_FAILED ||
            !local_was_killed(run))
            return false;
        slot_release(slot);
    }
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
static bool opens_without_including(const struct plan *plan, const struct preprocessed *text)
{
    AUTO(table) included = {0};
    EACH (file, &text->unit.files)
        table_put(&included, bytes_of(path_base(file->path)), file);
    struct twins twins = twins_find(text->trace);
    EACH (twin, &twins)
        table_put(&included, bytes_of(path_base(twin->seen->path)), twin);
    EACH (item, &text->trace->accesses) {
        const char *path = (*item)->path;
        if (access_reads_file(*item) && (*path != '/' || roots_hold(&plan->roots, path)) &&
            !(*item)->ambient && (*item)->seen->type == FILE_PLAIN &&
            !table_get(&included, bytes_of(path_base(path))) &&
            !is_named_by(&text->pass->command, path) && !trace_find(plan->trace, path) &&
            !path_is_precompiled(path))
            return true;
    }
    return false;
}

static bool has_absolute_input(const struct plan *plan, const struct trace *trace)
{
    EACH (access, &trace->accesses)
        if (access_is_input(*access) && roots_hold(&plan->roots, (*access)->path))
            return true;
    return false;
}

/* gcc may turn "BUILD/../a.h" into "ROOT/a.h", which then passes for a path of the other root. */
static bool resolves_across_roots(const struct plan *plan, const struct preprocessed *text)
{
    EACH (access, &text->trace->accesses)
        if (text->pass->resolves_paths && roots_is_left_by(&plan->roots, (*access)->path) &&
            roots_hold(&plan->roots, path_fold(plan->arena, (*access)->path)))
            return true;
    return false;
}

/* The manifest has a placeholder wherever a path lies in one of the project's folders. That is
 * right only for a path that came from an argument. */
static bool is_relocatable(const struct plan *plan, const struct preprocessed *text)
{
    return !text->unit.names_root && !(text->unit.reaches_root && !text->pass->generated) &&
           !(text->directives & DIRECTIVES_SPELL_ROOT) &&
           !((text->directives & DIRECTIVES_MAY_SPELL_ROOT) &&
             has_absolute_input(plan, text->trace)) &&
           !strays_from_search_path(plan, text) && !resolves_across_roots(plan, text);
}

static bool has_input_in(const struct trace *trace, const char *folder)
{
    EACH (access, &trace->accesses)
        if (access_is_input(*access) && path_below((*access)->path, folder))
            return true;
    return false;
}

/* A header is sought in the search folders, and beside the file that includes it. From a folder
 * above a root, `#include "build/config.h"` spells that root's name, which then must not be
 * relocated. */
static void note_searches_from_above(const struct plan *plan, struct preprocessed *text)
{
    struct strings starts = {0};
    strings_append(plan->arena, &starts, &plan->toolchain.header_dirs);
    EACH (file, &text->unit.files)
        if (file->movable)
            strings_push(plan->arena, &starts, path_dir(plan->arena, file->path));
    EACH (root, &plan->roots.all) {
        bool above = false, outside = false;
        EACH (start, &starts) {
            const char *below =
                **start == '/' ? path_below(root->path, path_tidy(plan->arena, *start)) : NULL;
            above |= below && *below;
            outside |= below && *below && !roots_hold(&plan->roots, *start);
        }
        if (above && has_input_in(text->trace, root->path)) {
            text->needs_layout = true;
            text->names_root |= outside;
        }
    }
}

bool pass_run(const struct executor *executor, struct preprocessed *text, struct error *err)
{
    const struct plan *plan = executor->plan;
    const struct pass *pass = text->pass;
    AUTO(slot) slot = {.tool = "preprocessor", .peak = PREPROCESSOR_PEAK};
    struct run run = {0};
    text->ready_ms = clock_steady_ms();
    if (!read_text_in_slot(executor, text, &slot, &run, err))
        return false;
    text->done_ms = clock_steady_ms();
    text->peak_bytes = run.peak_bytes;
    text->dated = !pass->wrapped && hazards_use_clock(text->trace, &pass->command);
    text->directives = scanner_read(executor->scanner, &plan->roots, text->trace, &pass->command);
    if ((text->directives & DIRECTIVES_MAKE_PRAGMAS) && opens_without_including(plan, text))
        text->directives |= DIRECTIVES_COMPARE_TIMES;
    text->names_root = !is_relocatable(plan, text);
    note_searches_from_above(plan, text);
    if (!pass->for_key_only)
        text->printed = (struct printed){run.out, run.err};

    struct strings written = {0};
    text->unstorable = effects_find_side_files(plan, NULL, text->trace, &written);
    if (!text->unstorable && written.count)
        text->unstorable = arena_printf(plan->arena, "preprocessing writes %s", written.items[0]);
    return true;
}
