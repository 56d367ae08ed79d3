#include "client/cache/manifest.h"

#include "client/keys/compile_key.h"
#include "common/file.h"
#include "common/text.h"
#include "proto/wire/launch.h"

enum {
    ROLE_OUTPUT = 1,
    ROLE_DEPFILE
};

/* An opaque step's own entry is already that of the whole compile. */
static bool has_manifest(const struct plan *plan)
{
    EACH (step, &plan->steps)
        if (((*step)->binds & BIND_TIMES) || (*step)->hooks.plan_started)
            return false;
    EACH (pass, &plan->passes)
        if ((*pass)->wrapped)
            return false;
    return plan->output && (plan->steps.count > 1 || !plan->steps.items[0]->traits.opaque);
}

struct lookup manifest_lookup(const struct plan *plan, struct daemon *daemon, bool verifies)
{
    struct lookup lookup = {.plan = plan, .daemon = daemon, .verifies = verifies};
    lookup.stuck = !has_manifest(plan) || !manifest_key(plan, &lookup.key);
    return lookup;
}

static void show_roots(const void *roots, struct bytes text, struct buf *out)
{
    roots_show_bytes(roots, text, out);
}

static ProtobufCBinaryData
converted(const struct plan *plan,
          void (*convert)(const struct roots *, struct bytes, struct buf *), struct bytes text)
{
    AUTO(buf) out = {0};
    convert(&plan->roots, text, &out);
    return field_of(arena_take(plan->arena, &out));
}

bool manifest_restore(struct lookup *lookup, struct output *output, struct error *problem)
{
    const struct plan *plan = lookup->plan;
    Local__Entry *entry = lookup->stuck ? NULL : lookup_find(lookup);
    struct result shared;
    if (!entry || !result_open(plan->arena, entry, NULL, &shared) || !entry->n_files ||
        shared.message->outputs[0]->role != ROLE_OUTPUT)
        return false;
    struct destination *destinations =
        arena_alloc(plan->arena, entry->n_files * sizeof *destinations);
    for (size_t i = 0; i < entry->n_files; i++) {
        const Entry__Result__Output *file = shared.message->outputs[i];
        const char *path = file->role == ROLE_OUTPUT    ? plan->output
                           : file->role == ROLE_DEPFILE ? plan->depfile
                                                        : result_side_path(plan, &shared, file);
        destinations[i] = (struct destination){path, show_roots, &plan->roots};
    }
    if (!result_restore(lookup->daemon, &shared, destinations, NULL))
        return false;

    *output = output_new(plan);
    for (size_t i = 0; i < entry->n_files; i++)
        (void)!output_add_file(output, lookup->daemon, destinations[i].path,
                               shared.message->outputs[i]->relocated ? NULL : entry->files[i]->blob,
                               problem);
    struct result *own = &output->result;
    own->message->out = converted(plan, roots_show_bytes, field_bytes(shared.message->out));
    own->message->err = converted(plan, roots_show_bytes, field_bytes(shared.message->err));
    own->entry->cost_ms = entry->cost_ms;
    EACH (step, &plan->steps)
        result_add_step(plan->arena, own, *step);
    output->key = lookup->key.digest;
    output->ancestry = lookup->ancestry;
    return true;
}

static bool add_shared(const struct lookup *lookup, struct result *shared,
                       Entry__Result__Output file, Local__Blob *blob)
{
    const struct plan *plan = lookup->plan;
    const char *path = field_text(plan->arena, file.path);
    AUTO(buf) text = {0};
    file.role = text_equal(path, plan->output)    ? ROLE_OUTPUT
                : text_equal(path, plan->depfile) ? ROLE_DEPFILE
                                                  : 0;
    file.path = field_of_text(file.role ? "" : roots_hide(&plan->roots, path));
    file.relocated = file.role == ROLE_DEPFILE;
    if (!file.role && !result_may_share_side_file(plan, path))
        shared->entry->kind = LOCAL__KIND__KIND_LOCAL;
    if (file.relocated &&
        (!file_read(path, &text, NULL) ||
         !daemon_store_bytes(lookup->daemon,
                             field_bytes(converted(plan, roots_hide_bytes, buf_bytes(&text))),
                             &blob, NULL)))
        return false;
    result_add_output(plan->arena, shared, &file, blob);
    Local__File *added = shared->entry->files[shared->entry->n_files - 1];
    if (file.relocated)
        added->name = arena_printf(plan->arena, "%s" DEPENDENCIES_SUFFIX, added->name);
    return true;
}

void manifest_store(struct lookup *lookup, const struct inputs *inputs,
                    const struct entry_log *steps, struct output *output)
{
    const struct plan *plan = lookup->plan;
    if (inputs->unstorable || inputs->preprocess_again || inputs->timed || lookup->stuck)
        return;
    const struct result *own = &output->result;
    struct result shared = result_new(plan->arena);
    for (size_t i = 0; i < own->entry->n_files; i++)
        if (!add_shared(lookup, &shared, *own->message->outputs[i], own->entry->files[i]->blob))
            return;
    shared.message->out = converted(plan, roots_hide_bytes, field_bytes(own->message->out));
    shared.message->err = converted(plan, roots_hide_bytes, field_bytes(own->message->err));
    shared.entry->cost_ms = own->entry->cost_ms;
    shared.entry->varies = own->entry->varies;
    shared.entry->related = entry_log_related(plan, steps);
    ancestry_give(&output->ancestry, shared.entry);
    result_seal(plan->arena, &shared);

    struct dependencies dependencies = inputs_list(plan, inputs);
    if (lookup_store(lookup, &dependencies, shared.entry, NULL))
        output->key = lookup->key.digest;
    ancestry_add(plan->arena, &output->ancestry, lookup->ancestry.items, lookup->ancestry.count);
}
