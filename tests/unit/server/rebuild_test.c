/* A server whose ledger has no index yet, or has been restored. */
#include "support.h"

#include "proto/entry/entry_form.h"
#include "proto/rpc/status.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <trust.pb-c.h>
#include <unistd.h>

#define LEDGER "server/namespaces/default/ledger/"

static struct daemon *serve(struct world *world)
{
    const struct identity people[] = {{"admin", ROLE_ADMIN, .namespaces = "*"}};
    return start_server(
        world, "server",
        LIST("--tokens", write_tokens(world, people, COUNT(people)), "--anonymous-read=*"));
}

/* With an origin, which the server looks for in its ledger. */
static void put(struct world *world, struct remote *remote, const char *key)
{
    struct arena *arena = &world->arena;
    Cubby__Origin origin = CUBBY__ORIGIN__INIT;
    Cubby__File file = CUBBY__FILE__INIT;
    Cubby__Claims claims = CUBBY__CLAIMS__INIT;
    origin.source = (char *)key;
    struct digest digest = upload(world, remote, message_bytes(arena, &origin.base));
    file.hash = hex_of(arena, digest.hash);
    file.size = digest.size;
    claims.origin = &file;
    Reapi__ActionResult *result = result_with(world, remote, "out", key);
    result->execution_metadata = message_new(arena, &reapi__executed_action_metadata__descriptor);
    MESSAGE_ADD(arena, result->execution_metadata, auxiliary_metadata,
                rpc_any_new(arena, CLAIMS_TYPE, &claims.base));
    assert_true(put_result(world, remote, key, result));
}

static char *action_of(struct world *world, const char *key)
{
    return arena_strdup(&world->arena, digest_hex_of(bytes_of(key)).text);
}

static bool quarantine(struct world *world, struct remote *admin, const char *key)
{
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    Cubby__ActRequest request = CUBBY__ACT_REQUEST__INIT;
    selection.target = action_of(world, key);
    request.verb = "quarantine";
    request.selection = &selection;
    return call(world, admin, TRUST_SERVICE "Act", &request, &cubby__act_response__descriptor);
}

static const Cubby__SyncResponse *sync_from(struct world *world, struct remote *remote,
                                            char *ledger, uint64_t cursor)
{
    Cubby__SyncRequest request = CUBBY__SYNC_REQUEST__INIT;
    request.ledger = ledger;
    request.cursor = cursor;
    request.age_ms = PATIENCE_MS * 10;
    const Cubby__SyncResponse *reply =
        call(world, remote, TRUST_SERVICE "Sync", &request, &cubby__sync_response__descriptor);
    assert_non_null(reply);
    return reply;
}

/* The rebuild cannot read a segment that is a pipe, until the test opens its other end. */
static void clients_are_served_and_a_quarantine_holds_during_a_rebuild(void **state)
{
    struct world *world = *state;
    struct daemon *server = serve(world);
    struct remote *admin = connect_to(world, server, "admin", NULL);
    put(world, admin, "good");
    put(world, admin, "bad");
    assert_true(quarantine(world, admin, "bad"));
    kill(server->pid, SIGTERM);
    assert_int_equal(daemon_wait(server), 0);
    const char *pipe = world_path(world, LEDGER "history/0000000000000001");
    assert_true(unlink(world_path(world, LEDGER "index")) == 0 && mkfifo(pipe, 0600) == 0);

    server = serve(world);
    admin = connect_to(world, server, "admin", NULL);
    struct remote *readers[] = {admin, connect_to(world, server, NULL, NULL)};
    put(world, admin, "new");
    put(world, admin, "bad");
    for (size_t i = 0; i < COUNT(readers); i++) {
        assert_string_equal(get_result(world, readers[i], "good"), "good");
        assert_string_equal(get_result(world, readers[i], "new"), "new");
        assert_string_equal(get_result(world, readers[i], "bad"), "miss");
        assert_int_equal(sync_from(world, readers[i], "", 0)->n_withdrawn, 1);
    }
    assert_false(quarantine(world, admin, "new"));
    ASSERT_ERROR(world, ERR_UNAVAILABLE, "checked or rebuilt");

    AUTO_CLOSE int other_end = open(pipe, O_WRONLY | O_CLOEXEC);
    assert_int_equal(unlink(pipe), 0);
    close_at(&other_end);
    admin = connect_to(world, server, "admin", NULL);
    Cubby__FetchesRequest request = CUBBY__FETCHES_REQUEST__INIT;
    request.target = action_of(world, "good");
    const Cubby__FetchesResponse *reply =
        call(world, admin, TRUST_SERVICE "Fetches", &request, &cubby__fetches_response__descriptor);
    assert_true(reply && reply->n_fetches == COUNT(readers));
    assert_true(quarantine(world, admin, "new"));
    assert_string_equal(get_result(world, admin, "new"), "miss");
}

/* It has that from before a restore, and from after a jump of the server's clock. */
static void a_daemon_whose_cursor_is_in_the_future_hears_every_decision(void **state)
{
    struct world *world = *state;
    struct remote *admin = connect_to(world, serve(world), "admin", NULL);
    put(world, admin, "bad");
    assert_true(quarantine(world, admin, "bad"));
    const Cubby__SyncResponse *first = sync_from(world, admin, "", 0);
    assert_int_equal(sync_from(world, admin, first->ledger, first->cursor)->n_withdrawn, 0);
    const Cubby__SyncResponse *again = sync_from(world, admin, first->ledger, 2 * first->cursor);
    assert_int_equal(again->n_withdrawn, 1);
    assert_int_equal(again->cursor, first->cursor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(clients_are_served_and_a_quarantine_holds_during_a_rebuild),
        TEST(a_daemon_whose_cursor_is_in_the_future_hears_every_decision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
