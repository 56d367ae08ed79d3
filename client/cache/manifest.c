#include "client/cache/whole.h"
#include "client/keys/manifest_key.h"
#include "client/steps/effects.h"
#include "common/file.h"
#include "common/text.h"
#include "proto/wire/launch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROLE_OUTPUT = 1,
    ROLE_DEPFILE
};

/* An opaque step's own entry is already that of the whole compile. */
static bool has_manifest(const struct plan *plan)
{
    EACH (step, &plan->steps)
        if (((*step)->binds & BIND_TIMES) || (*step)->plan_started)
            return false;
    EACH (pass, &plan->passes)
        if ((*pass)->wrapped)
            return false;
    return plan->output && (plan->steps.count > 1 || !plan->steps.items[0]->opaque);
}

static void show_places(const void *places, struct bytes text, struct buf *out)
{
    places_show_bytes(places, text, out);
}

static ProtobufCBinaryData
converted(const struct build *build,
          void (*convert)(const struct places *, struct bytes, struct buf *), struct bytes text)
{
    AUTO(buf) out = {0};
    convert(&build->places, text, &out);
    return field_of((struct bytes){arena_copy(build->arena, out.data, out.size), out.size});
}

/* Adds a file that lies at `path` to the call's own result. `blob` is its contents, or NULL. */
static bool add_local(struct build *build, struct whole *whole, const char *path, Local__Blob *blob,
                      struct error *err)
{
    Entry__Result__Output output = ENTRY__RESULT__OUTPUT__INIT;
    output.path = field_of_text(path);
    output.executable = seen_now(path).type == FILE_PROGRAM;
    if (!blob) {
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return FAIL_ERRNO(err, "cannot open %s", path);
        if (!daemon_store(&build->daemon, fd, &blob, err))
            return false;
    }
    result_add_output(build->arena, &whole->result, &output, blob);
    return true;
}

static void adopt_needs(struct build *build, const struct needs *needs)
{
    EACH (need, needs) {
        struct seen *seen =
            need->kind == NEED_FILE
                ? snapshot_see(&build->snapshot, places_show(&build->places, need->name))
                : NULL;
        if (seen)
            trace_add_seen(build->inputs, seen, need->how, false);
        else
            build_need(build, *need);
    }
}

bool manifest_find(struct build *build, struct whole *whole)
{
    const struct plan *plan = &build->plan;
    *whole = (struct whole){.lookup = {.build = build},
                            .source = places_absolute(&build->places, build->places.source),
                            .result = result_new(build->arena)};
    whole->lookup.stuck = !has_manifest(plan) || !manifest_key(build, &whole->lookup.key);
    Local__Entry *entry = whole->lookup.stuck ? NULL : lookup_find(&whole->lookup);
    struct result shared;
    if (!entry || !result_open(build->arena, entry, NULL, &shared) || !entry->n_files ||
        shared.message->outputs[0]->role != ROLE_OUTPUT)
        return false;

    struct destination *destinations =
        arena_alloc(build->arena, entry->n_files * sizeof *destinations);
    for (size_t i = 0; i < entry->n_files; i++) {
        const Entry__Result__Output *output = shared.message->outputs[i];
        const char *path = output->role == ROLE_OUTPUT ? plan->output
                           : output->role == ROLE_DEPFILE
                               ? plan->depfile
                               : result_side_path(build, &shared, output);
        destinations[i] = (struct destination){path, show_places, &build->places};
    }
    if (!result_restore(&build->daemon, &shared, destinations, NULL))
        return false;

    struct error problem = {0};
    for (size_t i = 0; i < entry->n_files; i++)
        if (!add_local(build, whole, destinations[i].path,
                       shared.message->outputs[i]->relocated ? NULL : entry->files[i]->blob,
                       &problem))
            build_unstorable(build, problem.message);
    whole->result.message->out =
        converted(build, places_show_bytes, field_bytes(shared.message->out));
    whole->result.message->err =
        converted(build, places_show_bytes, field_bytes(shared.message->err));
    whole->result.entry->cost_ms = entry->cost_ms;
    EACH (step, &plan->steps)
        result_add_step(build->arena, &whole->result, *step);
    whole->key = whole->lookup.key;
    adopt_needs(build, &whole->lookup.met);
    return true;
}

static void gather(struct build *build, struct whole *whole)
{
    const struct plan *plan = &build->plan;
    AUTO(buf) out = {0};
    AUTO(buf) err = {0};
    EACH (printed, &plan->transcript) {
        buf_add(&out, (*printed)->out.data, (*printed)->out.size);
        buf_add(&err, (*printed)->err.data, (*printed)->err.size);
    }
    whole->result.message->out =
        field_of((struct bytes){arena_copy(build->arena, out.data, out.size), out.size});
    whole->result.message->err =
        field_of((struct bytes){arena_copy(build->arena, err.data, err.size), err.size});

    struct strings paths = {0};
    if (plan->output)
        strings_push(build->arena, &paths, plan->output);
    if (plan->depfile && file_exists(plan->depfile))
        strings_push(build->arena, &paths, plan->depfile);
    EACH (step, &plan->steps) {
        result_add_step(build->arena, &whole->result, *step);
        whole->result.entry->cost_ms += (*step)->cost_ms;
        whole->key = (*step)->key;
        ancestry_add(build->arena, &whole->lookup.ancestry, (*step)->ancestry.items,
                     (*step)->ancestry.count);
        EACH (path, &(*step)->side_files)
            if (!strings_have(&paths, *path))
                strings_push(build->arena, &paths, *path);
    }
    struct error problem = {0};
    EACH (path, &paths)
        if (!build->unstorable && !add_local(build, whole, *path, NULL, &problem))
            build_unstorable(build, problem.message);
}

static bool add_shared(struct build *build, struct result *shared, Entry__Result__Output output,
                       Local__Blob *blob)
{
    const char *path = field_text(build->arena, output.path);
    AUTO(buf) text = {0};
    output.role = text_equal(path, build->plan.output)    ? ROLE_OUTPUT
                  : text_equal(path, build->plan.depfile) ? ROLE_DEPFILE
                                                          : 0;
    output.path = field_of_text(output.role ? "" : places_hide(&build->places, path));
    output.relocated = output.role == ROLE_DEPFILE;
    if (!output.role && !result_may_share_side_file(build, path))
        shared->entry->kind = LOCAL__KIND__KIND_MEMO;
    if (output.relocated &&
        (!file_read(path, &text, NULL) ||
         !daemon_store_bytes(&build->daemon,
                             field_bytes(converted(build, places_hide_bytes, buf_bytes(&text))),
                             &blob, NULL)))
        return false;
    result_add_output(build->arena, shared, &output, blob);
    Local__File *file = shared->entry->files[shared->entry->n_files - 1];
    if (output.relocated)
        file->name = arena_printf(build->arena, "%s" DEPENDENCIES_SUFFIX, file->name);
    return true;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct need *)left)->name, ((const struct need *)right)->name);
}

static struct needs whole_needs(struct build *build)
{
    struct needs needs = {0};
    EACH (item, &build->inputs->accesses) {
        const struct access *access = *item;
        /* Folders on PATH and the like differ between machines. What lies in them is listed
         * itself. */
        bool searched = access->seen->type == FILE_FOLDER && access->how == ACCESS_LOOK &&
                        trace_find(build->planning, access->path);
        if (!access->ambient && !searched && !effects_is_output(build, NULL, access->path))
            needs_add(
                build->arena, &needs,
                (struct need){NEED_FILE, places_hide(&build->places, access->path), access->how});
    }
    /* Neither steps nor the ways of observing add theirs in a fixed order. */
    if (needs.count)
        qsort(needs.items, needs.count, sizeof *needs.items, by_name);
    for (enum need_kind kind = NEED_LOCATION; kind < NEED_KINDS; kind++)
        EACH (need, &build->needs)
            if (need->kind == kind)
                needs_add(build->arena, &needs, *need);
    return needs;
}

static const char *changed_file(struct build *build, const struct trace *trace)
{
    EACH (access, &trace->accesses)
        if (access_reads_file(*access) && !(*access)->ambient &&
            !snapshot_holds(&build->snapshot, (*access)->seen, true))
            return (*access)->path;
    return NULL;
}

static const char *changed_input(struct build *build)
{
    EACH (pass, &build->plan.passes) {
        const char *path =
            trace_changed((*pass)->trace, pass > build->plan.passes.items ? pass[-1]->trace : NULL);
        if (path)
            return path;
    }
    return changed_file(build, build->planning);
}

void manifest_record(struct build *build, struct whole *whole)
{
    const char *changed = changed_input(build);
    if (changed)
        build_unstorable(build,
                         arena_printf(build->arena, "%s changed during the compile", changed));
    gather(build, whole);
    if (build->unstorable || build->preprocess_again || build->timed || whole->lookup.stuck)
        return;

    const struct result *local = &whole->result;
    struct result shared = result_new(build->arena);
    for (size_t i = 0; i < local->entry->n_files; i++)
        if (!add_shared(build, &shared, *local->message->outputs[i], local->entry->files[i]->blob))
            return;
    shared.message->out = converted(build, places_hide_bytes, field_bytes(local->message->out));
    shared.message->err = converted(build, places_hide_bytes, field_bytes(local->message->err));
    shared.entry->cost_ms = local->entry->cost_ms;
    EACH (step, &build->plan.steps)
        shared.entry->varies |= (*step)->varies;
    ancestry_give(&whole->lookup.ancestry, shared.entry);
    result_seal(build->arena, &shared);
    struct needs needs = whole_needs(build);
    if (lookup_store(&whole->lookup, &needs, shared.entry, NULL))
        whole->key = whole->lookup.key;
}
