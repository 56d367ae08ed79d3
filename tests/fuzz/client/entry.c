/* Pointers, manifests, steps' results, memos, recalls and notes. Each part is the entry that the
 * next look-up finds: a digit for its kind, a digit for its number of files, and its body. */
#include "targets.h"

#include "client/cache/memo.h"
#include "client/report/note.h"
#include "client/steps/step_result.h"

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

static void read_manifest(struct build *build, struct step *step)
{
    struct whole whole;
    (void)step;
    if (manifest_find(build, &whole))
        REQUIRE(whole.result.entry->n_files == whole.result.message->n_outputs);
}

static void read_step(struct build *build, struct step *step)
{
    Local__Entry *entry = lookup_find(&(struct lookup){.build = build, .step = step});
    if (entry && step_restore(build, step, entry))
        REQUIRE(step->outcome == STEP_HIT);
}

static void read_memo(struct build *build, struct step *step)
{
    struct memo memo;
    (void)step;
    if (memo_get(&build->daemon, &(struct digest){0}, build->inputs, &memo))
        REQUIRE(memo.value.size < memo.entry->body.len);
}

static void read_recall(struct build *build, struct step *step)
{
    struct whole whole;
    (void)step;
    if (recall_find(build, &whole))
        REQUIRE(whole.result.entry->n_files == whole.result.message->n_outputs);
}

static void read_note(struct build *build, struct step *step)
{
    struct verdict verdict = {.outcome = OUTCOME_MISS};
    (void)step;
    note_explain(build, &verdict);
    REQUIRE(verdict.cause && verdict.reasons.count);
}

/* The first part is one digit, which chooses the reader. */
void fuzz_entry(struct fuzz *fuzz)
{
    static void (*const readers[])(struct build *, struct step *) = {
        read_manifest, read_step, read_memo, read_recall, read_note};
    unsigned choice = (unsigned)(fuzz_take_text(fuzz)[0] - '0');
    AUTO(build) build;
    struct step *step = fuzz_build_planned(fuzz, &build);
    build.daemon.may_start = true;
    readers[choice % COUNT(readers)](&build, step);
}
