#include "client/cache/direct.h"

#include "client/daemon/local_manifest.h"
#include "client/keys/compile_key.h"
#include "client/observe/twins.h"
#include "common/path.h"
#include "common/text.h"

bool direct_find(struct daemon *daemon, struct output *output)
{
    struct arena *arena = daemon->call->arena;
    struct local_manifest known;
    output->local_key = direct_key(daemon->call);
    const Entry__DirectHit *stored =
        local_manifest_get(daemon, &output->local_key, NULL, &known)
            ? message_unpack(arena, &entry__direct_hit__descriptor, known.value, NULL)
            : NULL;
    if (!stored || stored->version != ENTRY_VERSION || !stored->result)
        return false;
    output->source = field_text(arena, stored->source);
    output->root = field_text(arena, stored->root);
    output->direct = stored;
    return result_open(arena, known.entry, stored->result, &output->result) &&
           local_blob_read(&(Local__Blob){.hash = stored->key}, &output->key, NULL);
}

bool direct_restore(struct daemon *daemon, const struct output *output)
{
    struct arena *arena = daemon->call->arena;
    const Entry__Result *message = output->result.message;
    struct destination *destinations =
        arena_alloc(arena, message->n_outputs * sizeof *destinations);
    for (size_t i = 0; i < message->n_outputs; i++)
        destinations[i].path = field_text(arena, message->outputs[i]->path);
    return result_restore(daemon, &output->result, destinations, NULL);
}

static bool is_written(const struct plan *plan, const struct output *output, const char *path)
{
    const Entry__Result *message = output->result.message;
    bool written = plan_is_output(plan, NULL, path);
    for (size_t i = 0; i < message->n_outputs; i++)
        written |= bytes_equal(field_bytes(message->outputs[i]->path), bytes_of(path));
    return written;
}

static void add_fact(struct trace *facts, const struct access *access)
{
    struct seen *missing = access->seen->type == FILE_ABSENT
                               ? snapshot_missing_folder(facts->snapshot, access->path)
                               : NULL;
    if (!missing)
        trace_add_input(facts, access);
    else
        trace_add_seen(facts, missing, ACCESS_LOOK, false);
}

/* The loader's cache is in no key, but when it changes, the tools may have. */
static void add_facts(const struct plan *plan, const struct output *output,
                      const struct trace *from, struct trace *facts)
{
    EACH (item, &from->accesses) {
        const struct access *access = *item;
        bool own = from == plan->trace && is_written(plan, output, access->path) &&
                   !access_reads_file(access);
        if (access_is_input(access) && !own &&
            (!access->ambient || text_equal(access->path, "/etc/ld.so.cache")))
            add_fact(facts, access);
    }
    if (!facts->doubt)
        facts->doubt = from->doubt ? from->doubt : trace_doubted(from);
}

/* For these files, equal contents are not enough. Nor is it for a folder that it exists, since two
 * search folders may be one. */
static void pin_stamps(const struct inputs *inputs, const struct trace *facts)
{
    EACH (item, &facts->accesses) {
        struct access *access = *item;
        bool is_input = trace_find(inputs->files, access->path) != NULL;
        if (access->seen->type == FILE_FOLDER && is_input)
            access->how |= ACCESS_STAMP;
        /* A local manifest has the stamp of a file only together with its contents. */
        if (inputs->timed && seen_is_file(access->seen) && (is_input || access_reads_file(access)))
            access->how |= ACCESS_STAMP | ACCESS_READ;
    }
    struct twins twins = twins_find(inputs->files);
    EACH (twin, &twins) {
        struct access *fact = trace_find(facts, twin->seen->path);
        if (fact)
            fact->how |= ACCESS_STAMP;
    }
}

void direct_store(struct daemon *daemon, const struct plan *plan, const struct inputs *inputs,
                  const struct entry_log *entries, struct output *output)
{
    struct arena *arena = plan->arena;
    output->local_key = output->key;
    if (inputs->unstorable || inputs->preprocess_again || inputs->unobserved || plan->is_fleeting ||
        !call_boot_id(arena))
        return;
    AUTO(trace) facts = {.snapshot = plan->snapshot, .scratch = plan->roots.scratch};
    add_facts(plan, output, plan->trace, &facts);
    add_facts(plan, output, inputs->files, &facts);
    pin_stamps(inputs, &facts);

    Entry__DirectHit stored = ENTRY__DIRECT_HIT__INIT;
    stored.version = ENTRY_VERSION;
    stored.result = output->result.message;
    stored.key = local_blob_of(arena, &output->key)->hash;
    stored.source = field_of_text(output->source);
    stored.root = field_of_text(output->root);
    stored.toolchain = fingerprint_describe(arena, &plan->fingerprint, &stored.n_toolchain);
    Local__Entry *entry = local_manifest_entry(&facts, message_bytes(arena, &stored.base));
    if (!entry)
        return;
    struct digest key = direct_key(plan->call);
    entry->files = output->result.entry->files;
    entry->n_files = output->result.entry->n_files;
    entry->cost_ms = output->result.entry->cost_ms;
    entry->related = entry_log_related(plan, entries);
    ancestry_give(&output->ancestry, entry);
    if (daemon_put(daemon, &key, entry, NULL))
        output->local_key = key;
}
