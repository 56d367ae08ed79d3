/* Pointers, manifests, steps' results, local manifests, direct hits and compile records. Each part
 * is the entry that the next look-up finds: a digit for its kind, a digit for its number of files,
 * and its body. */
#include "targets.h"

#include "client/cache/direct.h"
#include "client/cache/manifest.h"
#include "client/cache/step_entry.h"
#include "client/daemon/local_manifest.h"
#include "client/explain/explain.h"

__typeof__(daemon_get) __wrap_daemon_get;

Local__Entry *__wrap_daemon_get(struct daemon *daemon, const struct digest *key, bool shared)
{
    (void)key, (void)shared;
    struct arena *arena = daemon->call->arena;
    struct bytes part = daemon->may_start ? fuzz_take(fuzz_current()) : bytes_of("");
    if (part.size < 2)
        return NULL;
    struct bytes body = {arena_copy(arena, part.data + 2, part.size - 2), part.size - 2};
    Local__Entry *entry = daemon_entry(arena, (Local__Kind)(part.data[0] & 3), body);
    for (int count = part.data[1] & 3; count--;) {
        Local__File *file = message_new(arena, &local__file__descriptor);
        struct digest digest = digest_of(body);
        file->blob = local_blob_of(arena, &digest);
        file->blob->inlined = true;
        file->blob->data = field_of(body);
        MESSAGE_ADD(arena, entry, files, file);
    }
    return entry;
}

static void read_manifest(struct client *client, const struct step *step)
{
    struct lookup lookup = manifest_lookup(&client->planner.plan, &client->daemon, false);
    struct output output;
    struct error problem = {0};
    (void)step;
    if (manifest_restore(&lookup, &output, &problem))
        REQUIRE(output.result.entry->n_files == output.result.message->n_outputs);
}

static void read_step(struct client *client, const struct step *step)
{
    struct lookup lookup = {&client->planner.plan, step, .daemon = &client->daemon};
    struct step_result result = {.step = *step, .outcome = STEP_LOCAL};
    Local__Entry *entry = lookup_find(&lookup);
    if (entry && step_restore(&lookup, entry, &result))
        REQUIRE(result.outcome == STEP_HIT);
}

static void read_local_manifest(struct client *client, const struct step *step)
{
    struct local_manifest known;
    if (local_manifest_get(&client->daemon, &(struct digest){0}, step->text->trace, &known))
        REQUIRE(known.value.size < known.entry->body.len);
}

static void read_direct(struct client *client, const struct step *step)
{
    struct output output = {0};
    (void)step;
    if (direct_find(&client->daemon, &output) && direct_restore(&client->daemon, &output))
        REQUIRE(output.result.entry->n_files == output.result.message->n_outputs);
}

static void read_record(struct client *client, const struct step *step)
{
    struct compilation done = {CALL_MISS, .inputs.files = step->text->trace};
    struct explanation why = explain_compile(&client->planner, &done);
    REQUIRE(why.cause && why.reasons.count);
}

/* The first part is one digit, which chooses the reader. */
void fuzz_entry(struct fuzz *fuzz)
{
    static void (*const readers[])(struct client *, const struct step *) = {
        read_manifest, read_step, read_local_manifest, read_direct, read_record};
    unsigned choice = (unsigned)(fuzz_take_text(fuzz)[0] - '0');
    AUTO(client) client;
    const struct step *step = client_start_planned(&client, fuzz);
    client.daemon.may_start = true;
    readers[choice % COUNT(readers)](&client, step);
}
