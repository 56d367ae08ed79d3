#include "client/cache/memo.h"
#include "client/cache/whole.h"
#include "client/keys/environment.h"
#include "client/keys/twins.h"
#include "client/steps/effects.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

static struct digest recall_key(const struct build *build)
{
    const struct call *call = build->call;
    struct strings variables =
        environment_select(build->arena, &call->command.env, VARIABLES_KNOWN);
    struct key key;
    key_start(&key, "recall");
    key_add_text(&key, "version", CUBBY_VERSION);
    key_add_text(&key, "program", call->command.program);
    key_add_list(&key, "argument", &call->command.argv);
    key_add_list(&key, "variable", &variables);
    key_add_text(&key, "directory", call->cwd);
    key_add_text(&key, "spelling", call->pwd);
    key_add_text(&key, "machine", environment_machine(build->arena));
    key_add_number(&key, "terminal", call->terminal.present);
    key_add_number(&key, "columns", call->terminal.columns);
    key_add_number(&key, "paths", call->settings.paths);
    key_add_text(&key, "root", call->settings.root);
    key_add_number(&key, "require", call->settings.require);
    return key_finish(&key);
}

static ProtobufCBinaryData hash_field(struct arena *arena, struct digest digest)
{
    return local_blob_of(arena, &digest)->hash;
}

bool recall_find(struct build *build, struct whole *whole)
{
    struct arena *arena = build->arena;
    struct digest key = recall_key(build);
    struct memo memo;
    const Entry__Recall *recall =
        memo_get(&build->daemon, &key, NULL, &memo)
            ? message_unpack(arena, &entry__recall__descriptor, memo.value, NULL)
            : NULL;
    if (!recall || recall->version != ENTRY_VERSION || !recall->result ||
        !result_open(arena, memo.entry, recall->result, &whole->result) ||
        !local_blob_read(&(Local__Blob){.hash = recall->key}, &whole->key, NULL))
        return false;
    if (build->check.on) {
        build->check.recalled = memo.entry->n_files ? memo.entry->files[0]->blob : NULL;
        return false;
    }
    whole->local_key = key;
    struct destination *destinations =
        arena_alloc(arena, memo.entry->n_files * sizeof *destinations);
    for (size_t i = 0; i < memo.entry->n_files; i++)
        destinations[i].path = field_text(arena, recall->result->outputs[i]->path);
    whole->source = field_text(arena, recall->source);
    return result_restore(&build->daemon, &whole->result, destinations, NULL);
}

static bool is_written(const struct build *build, const struct whole *whole,
                       const struct access *access)
{
    const Entry__Result *message = whole->result.message;
    bool written = effects_is_output(build, NULL, access->path);
    for (size_t i = 0; i < message->n_outputs; i++)
        written |= bytes_equal(field_bytes(message->outputs[i]->path), bytes_of(access->path));
    return written;
}

/* Most paths that tools try lie below a few missing folders, which then stand for them. */
static void add_fact(struct trace *facts, const struct access *access)
{
    struct seen *missing = access->seen;
    while (missing->type == FILE_ABSENT && strchr(missing->path, '/')) {
        struct seen *folder =
            snapshot_see(facts->snapshot, path_dir(facts->snapshot->arena, missing->path));
        if (folder->type != FILE_ABSENT)
            break;
        missing = folder;
    }
    if (missing == access->seen)
        trace_add_input(facts, access);
    else
        trace_add_seen(facts, missing, ACCESS_LOOK, false);
}

/* The loader's cache is in no key, but when it changes, the tools may have. */
static void add_facts(const struct build *build, const struct whole *whole,
                      const struct trace *from, struct trace *facts)
{
    EACH (item, &from->accesses) {
        const struct access *access = *item;
        bool own =
            from != build->inputs && is_written(build, whole, access) && !access_reads_file(access);
        if (access_is_input(access) && !own &&
            (!access->ambient || text_equal(access->path, "/etc/ld.so.cache")))
            add_fact(facts, access);
    }
    if (!facts->doubt)
        facts->doubt = from->doubt ? from->doubt : trace_doubted(from);
}

/* For these files, equal contents are not enough. */
static void pin_stamps(const struct build *build, const struct trace *facts)
{
    bool all = build->timed;
    EACH (step, &build->plan.steps)
        all |= ((*step)->binds & BIND_TIMES) != 0;
    EACH (access, &facts->accesses)
        if (all && access_reads_file(*access))
            (*access)->how |= ACCESS_STAMP;
    struct twins twins = twins_find(build->inputs);
    EACH (twin, &twins) {
        struct access *fact = trace_find(facts, twin->seen->path);
        if (fact)
            fact->how |= ACCESS_STAMP;
    }
}

void recall_record(struct build *build, struct whole *whole)
{
    struct arena *arena = build->arena;
    whole->local_key = whole->key;
    if (build->unstorable || build->preprocess_again || build->plan_again || build->unobserved ||
        !environment_machine(arena))
        return;
    AUTO(trace) facts = {.snapshot = &build->snapshot, .scratch = build->scratch};
    add_facts(build, whole, build->planning, &facts);
    add_facts(build, whole, build->inputs, &facts);

    Entry__Recall recall = ENTRY__RECALL__INIT;
    recall.version = ENTRY_VERSION;
    recall.result = whole->result.message;
    recall.key = hash_field(arena, whole->key);
    recall.source = field_of_text(whole->source);
    pin_stamps(build, &facts);
    Local__Entry *entry = memo_entry(&facts, message_bytes(arena, &recall.base));
    if (!entry)
        return;
    struct digest key = recall_key(build);
    entry->files = whole->result.entry->files;
    entry->n_files = whole->result.entry->n_files;
    entry->cost_ms = whole->result.entry->cost_ms;
    ancestry_give(&whole->lookup.ancestry, entry);
    if (daemon_put(&build->daemon, &key, entry, NULL))
        whole->local_key = key;
}
