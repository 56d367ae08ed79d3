/* How long a server's writes wait while it revokes a writer with many entries.
 *   revocation [ENTRIES]     a million by default; prints rows for tests/bench/run */
#include "support.h"

#include "common/sync.h"
#include "proto/entry/ledger_enums.h"
#include "storage/ledger/ledger.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BASELINE_MS = 5000,
    PAUSE_MS = 2, /* Between two writes. */
    HOUR_MS = 3600 * 1000,
};

static uint64_t entries = 1000 * 1000;

/* Only this program fills its ledger without waiting for the disk. The server syncs as ever. */
int fdatasync(int fildes)
{
    (void)fildes;
    return 0;
}

static char *hash_of(struct arena *arena, const char *what, uint64_t number)
{
    struct digest digest = digest_of(bytes_of(arena_printf(arena, "%s %" PRIu64, what, number)));
    return hex_of(arena, digest.hash);
}

/* Compiles of a step and a manifest. Every tenth manifest is another writer's. */
static void add_write(struct ledger *ledger, uint64_t number)
{
    AUTO(arena) arena = {0};
    Cubby__Write write = CUBBY__WRITE__INIT;
    Cubby__Event event = CUBBY__EVENT__INIT;
    bool is_manifest = number % 2;
    write.id = hash_of(&arena, "id", number);
    write.action = hash_of(&arena, "action", number);
    write.key = hash_of(&arena, "key", number);
    write.origin = hash_of(&arena, "origin", number / 2);
    write.source = arena_printf(&arena, "src/unit%" PRIu64 ".cu", number / 2);
    write.kind = result_kind_name(is_manifest ? KIND_MANIFEST : KIND_STEP);
    write.writer = number % 20 == 1 ? "nightly-ci" : "main-ci";
    write.made_by = maker_name(MADE_BY_CLIENT);
    write.placed = placement_name(PLACED_SHARED);
    for (uint64_t i = 0; i < 2; i++) {
        Cubby__File *file = message_new(&arena, &cubby__file__descriptor);
        file->hash = i ? hash_of(&arena, "object", number / 2) : hash_of(&arena, "body", number);
        file->size = KIB;
        MESSAGE_ADD(&arena, &write, outputs, file);
    }
    if (is_manifest)
        MESSAGE_ADD(&arena, &write, parents, hash_of(&arena, "id", number - 1));
    event.what_case = CUBBY__EVENT__WHAT_WRITE;
    event.write = &write;
    /* It refuses while its index is too far behind. */
    EVENTUALLY(ledger_append(ledger, &event, NULL));
}

struct writer {
    struct remote *remote;
    Reapi__ActionResult *result;
    uint64_t next;
    atomic_bool stopping, failed;
    VEC(int64_t) waits_ms;
    struct arena arena;
};

static void keep_writing(void *context)
{
    struct writer *writer = context;
    while (!writer->stopping) {
        uint64_t number = writer->next++;
        struct digest action = digest_of(BYTES_IN(number));
        int64_t started = clock_steady_ms();
        if (!remote_put_entry(writer->remote, &(struct wait_limit){.timeout_ms = HOUR_MS}, &action,
                              writer->result, NULL))
            writer->failed = true;
        PUSH(&writer->arena, &writer->waits_ms, clock_steady_ms() - started);
        clock_sleep_ms(PAUSE_MS);
    }
}

static void print_row(const char *what, int64_t value, const char *unit)
{
    printf("revoking %" PRIu64 " entries: %s\tCubby\t%" PRId64 "\t%s\n", entries, what, value,
           unit);
}

/* Writes meanwhile. Without a request, it only lets some time pass. */
static const Cubby__ActResponse *measure(struct world *world, struct writer *writer,
                                         struct remote *admin, const Cubby__ActRequest *request,
                                         const char *phase)
{
    struct thread_group thread = {0};
    const Cubby__ActResponse *reply = NULL;
    writer->stopping = false;
    writer->waits_ms.count = 0;
    assert_true(thread_group_start(&thread, keep_writing, writer, NULL));
    int64_t started = clock_steady_ms(), longest = 0;
    if (request)
        reply = call(world, admin, TRUST_SERVICE "Act", request, &cubby__act_response__descriptor);
    else
        clock_sleep_ms(BASELINE_MS);
    writer->stopping = true;
    thread_group_join(&thread);
    assert_false(writer->failed);
    if (request && !reply)
        fail_msg("%s", world->err.message);
    EACH (wait, &writer->waits_ms)
        longest = *wait > longest ? *wait : longest;
    if (request)
        print_row(phase, clock_steady_ms() - started, "ms");
    print_row(arena_printf(&world->arena, "longest write, %s", phase), longest, "ms");
    return reply;
}

static void revoke_a_writer(void **state)
{
    static const struct identity people[] = {{"other-ci", ROLE_TRUSTED, .namespaces = "*"},
                                             {"admin", ROLE_ADMIN, .namespaces = "*"}};
    struct world *world = *state;
    const char *const *flags =
        LIST("--tokens", write_tokens(world, people, COUNT(people)), "--workers", "0");
    struct daemon *server = start_server(world, "server", flags);
    kill(server->pid, SIGTERM);
    assert_int_equal(daemon_wait(server), 0);
    struct ledger *ledger =
        ledger_open(world_path(world, "server/namespaces/default/ledger"), 0, NULL);
    assert_non_null(ledger);
    for (uint64_t number = 0; number < entries; number++)
        add_write(ledger, number);
    ledger_close(ledger);
    sync();

    server = start_server(world, "server", flags);
    world->wait.timeout_ms = HOUR_MS;
    struct remote *admin = connect_to(world, server, "admin", NULL);
    struct writer writer = {.remote = connect_to(world, server, "other-ci", NULL)};
    writer.result = result_with(world, writer.remote, "out", "contents");
    Cubby__EntriesRequest list = CUBBY__ENTRIES_REQUEST__INIT;
    assert_non_null(
        call(world, admin, TRUST_SERVICE "Entries", &list, &cubby__entries_response__descriptor));
    measure(world, &writer, admin, NULL, "beforehand");

    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    Cubby__ActRequest request = CUBBY__ACT_REQUEST__INIT;
    selection.writer = "main-ci";
    request.verb = "revoke";
    request.selection = &selection;
    request.dry_run = true;
    request.confirm = measure(world, &writer, admin, &request, "the dry run")->preview;
    request.dry_run = false;
    const Cubby__ActResponse *reply = measure(world, &writer, admin, &request, "the revocation");
    assert_int_equal(reply->count + reply->derived, entries);
    arena_release(&writer.arena);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest runs[] = {TEST(revoke_a_writer)};
    if (argc > 1)
        entries = strtoull(argv[1], NULL, 10);
    return cmocka_run_group_tests(runs, NULL, NULL);
}
