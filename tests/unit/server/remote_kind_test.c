/* A kind of remote that lives in memory and knows no protocol, behind the real agent and the real
 * team server's upstream. This file has all that a new kind needs: its functions, and its row. */
#include "support.h"

#include "common/sync.h"
#include "common/table.h"
#include "proto/remote/kind.h"
#include "server/agent/requests.h"
#include "server/exec/forward.h"
#include "server/trust/results.h"

/* What every memory remote holds, as if they all named one bucket. */
static struct bucket {
    pthread_mutex_t lock;
    struct arena arena;
    struct table blobs, entries; /* From a digest to its `struct bytes`. */
    atomic_bool down, lies;
    atomic_uint look_ups;
    char *_Atomic withdrawn; /* The id of a result, or NULL. */
} bucket;

static const struct bytes *bucket_get(const struct table *table, const struct digest *name)
{
    HOLD(&bucket.lock);
    return table_get(table, digest_key(name));
}

static void bucket_put(struct table *table, const struct digest *name, struct bytes data)
{
    HOLD(&bucket.lock);
    struct bytes *copy = NEW(&bucket.arena, struct bytes);
    *copy = (struct bytes){arena_copy(&bucket.arena, data.data, data.size), data.size};
    table_put(table, (struct bytes){arena_copy(&bucket.arena, name, sizeof *name), sizeof *name},
              copy);
}

static void *memory_open(const struct remote_config *config, struct error *err)
{
    (void)config, (void)err;
    return &bucket;
}

static void memory_close(void *state)
{
}

static bool memory_features(struct remote_op *op, struct remote_features *features)
{
    (void)op;
    features->accepts_results = true;
    return true;
}

static Reapi__ActionResult *memory_get_entry(struct remote_op *op, const struct digest *action,
                                             const char *const *inline_paths)
{
    (void)inline_paths;
    const struct bytes *packed = bucket_get(&bucket.entries, action);
    bucket.look_ups++;
    if (bucket.down) {
        op->sent_ms -= PATIENCE_MS; /* As if finding that out had taken long. */
        error_set(&op->err, ERR_UNAVAILABLE, "it is down");
    } else if (!packed) {
        error_set(&op->err, ERR_NOT_FOUND, "no such entry");
    } else {
        return message_unpack(op->arena, &reapi__action_result__descriptor, *packed, &op->err);
    }
    return NULL;
}

static bool memory_put_entry(struct remote_op *op, const struct digest *action,
                             const Reapi__ActionResult *result)
{
    (void)op;
    AUTO(arena) arena = {0};
    bucket_put(&bucket.entries, action, message_bytes(&arena, &result->base));
    return true;
}

static bool memory_find_missing(struct remote_op *op, const struct digests *blobs,
                                struct digests *missing)
{
    EACH (blob, blobs)
        if (!bucket_get(&bucket.blobs, blob))
            PUSH(op->arena, missing, *blob);
    return true;
}

static bool memory_get_blobs(struct remote_op *op, const struct digests *blobs,
                             const struct blob_sink *sink)
{
    EACH (blob, blobs) {
        const struct bytes *data = bucket_get(&bucket.blobs, blob);
        if (!data)
            return FAIL(&op->err, ERR_NOT_FOUND, "no such blob");
        if (!blob_sink_write(sink, blob, false, bucket.lies ? bytes_of("lie") : *data, &op->err))
            return false;
    }
    return true;
}

static bool memory_put_blobs(struct remote_op *op, const struct digests *blobs,
                             const struct blob_source *source)
{
    EACH (blob, blobs) {
        AUTO(buf) data = {0};
        if (!blob_source_read(source, blob, false, &data, &op->err))
            return false;
        bucket_put(&bucket.blobs, blob, buf_bytes(&data));
    }
    return true;
}

/* Its one output is the Action that it was given. */
static Reapi__ExecuteResponse *memory_run_action(struct remote_op *op,
                                                 const struct remote_action *action)
{
    Reapi__ExecuteResponse *response = message_new(op->arena, &reapi__execute_response__descriptor);
    Reapi__OutputFile *file = message_new(op->arena, &reapi__output_file__descriptor);
    response->result = message_new(op->arena, &reapi__action_result__descriptor);
    file->path = field_of_text("out");
    file->digest = reapi_digest_of(op->arena, &action->digest);
    MESSAGE_ADD(op->arena, response->result, output_files, file);
    return response;
}

static Cubby__SyncResponse *memory_read_decisions(struct remote_op *op, Cubby__SyncRequest *request)
{
    Cubby__SyncResponse *reply = message_new(op->arena, &cubby__sync_response__descriptor);
    char *withdrawn = bucket.withdrawn;
    reply->ledger = "memory";
    reply->cursor = withdrawn != NULL;
    if (reply->cursor > request->cursor)
        MESSAGE_ADD(op->arena, reply, withdrawn, withdrawn);
    return reply;
}

#define REQUIRED_MEMBERS                                                                           \
    .open = memory_open, .close = memory_close, .features = memory_features,                       \
    .get_entry = memory_get_entry, .put_entry = memory_put_entry,                                  \
    .find_missing = memory_find_missing, .get_blobs = memory_get_blobs,                            \
    .put_blobs = memory_put_blobs

static const struct remote_kind plain_kind = {REQUIRED_MEMBERS};
static const struct remote_kind fuller_kind = {REQUIRED_MEMBERS, .run_action = memory_run_action,
                                               .read_decisions = memory_read_decisions};

/* The linker takes this table in place of the one in schemes.c. */
const struct remote_scheme remote_schemes[] = {
    {"plain://", "NAME", &plain_kind},
    {"fuller://", "NAME", &fuller_kind},
    {0},
};

/* The callers. */

struct machine {
    struct world *world;
    struct agent agent;
    struct caller caller;
};

static Local__Reply *ask(struct machine *machine, Local__Request *message, int passed)
{
    struct arena *arena = &machine->world->arena;
    Local__Reply *reply = message_new(arena, &local__reply__descriptor);
    request_handle(&(struct local_request){&machine->caller, &machine->agent.cache, message, passed,
                                           arena, reply});
    return reply;
}

static void machine_start(struct machine *machine, struct world *world, const char *name,
                          const char *url)
{
    *machine = (struct machine){world, .caller = {&machine->agent, .socket_fd = -1}};
    assert_true(agent_open(&machine->agent, world_path(world, name), &world->err));
    Local__Session session = LOCAL__SESSION__INIT;
    session.remote = (char *)url;
    session.remote_timeout_ms = PATIENCE_MS;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.session = &session;
    assert_int_equal(ask(machine, &request, -1)->error_code, 0);
}

static void machine_release(struct machine *machine)
{
    caller_release(&machine->caller);
    agent_release(&machine->agent);
}

/* From a machine of its own, which has finished its uploads on return. */
static void share(struct world *world, const char *url, const char *key, Local__Entry *entry)
{
    AUTO(machine) writer;
    machine_start(&writer, world, "writer", url);
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_PUT;
    request.put = put_message(world, key,
                              message_unpack(&world->arena, &local__entry__descriptor,
                                             message_bytes(&world->arena, &entry->base), NULL));
    assert_int_equal(ask(&writer, &request, -1)->error_code, 0);
    upload_queue_flush(&writer.agent.uploads, PATIENCE_MS);
}

static Local__Reply *get(struct machine *machine, const char *key, bool shared)
{
    Local__Get get = LOCAL__GET__INIT;
    get.key = put_message(machine->world, key, NULL)->key;
    get.shared = shared;
    get.inline_limit = 10 * MIB;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_GET;
    request.get = &get;
    return ask(machine, &request, -1);
}

static Local__Reply *execute(struct machine *machine, struct bytes action)
{
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_EXECUTE;
    request.execute = inlined_blob(machine->world, action);
    return ask(machine, &request, -1);
}

static Local__Entry *two_files(struct world *world)
{
    Local__Entry *entry = entry_new(world, LOCAL__KIND__KIND_RESULT, "body");
    entry_add(world, entry, "small", bytes_of("contents"));
    entry_add(world, entry, "large", noise(world, 1, 5 * MIB));
    return entry;
}

struct team {
    struct settings settings;
    struct metrics metrics;
    struct namespaces namespaces;
    struct trust_set trusts;
};

static struct trust *team_start(struct team *team, struct world *world, const char *name,
                                const char *url)
{
    struct arena *arena = &world->arena;
    struct strings flags =
        strings_from(arena, LIST("--dir", world_path(world, name), "--listen", "127.0.0.1:0"));
    *team = (struct team){0};
    assert_true(settings_read(&team->settings, arena, &flags, &world->err));
    team->settings.upstream = url;
    assert_true(
        namespaces_open(&team->namespaces, arena, &team->settings, &team->metrics, &world->err));
    assert_true(
        trust_set_open(&team->trusts, arena, &team->settings, &team->namespaces, &world->err));
    return team->trusts.items;
}

static void team_release(struct team *team)
{
    namespaces_release(&team->namespaces);
    trust_set_release(&team->trusts);
}

static void agents_share_an_entry_through_the_required_members_alone(void **state)
{
    struct world *world = *state;
    Local__Entry *entry = two_files(world);
    share(world, "plain://bucket", "key", entry);
    assert_int_equal(bucket.entries.count, 1);
    assert_int_equal(bucket.blobs.count, 3); /* The body and the files, and no Action. */

    AUTO(machine) reader;
    machine_start(&reader, world, "reader", "plain://bucket");
    const Local__Reply *reply = get(&reader, "another", true);
    assert_null(reply->entry);
    assert_int_equal(reply->warning.len, 0);
    bucket.lies = true;
    reply = get(&reader, "key", true);
    assert_null(reply->entry);
    assert_true(bytes_contain(field_bytes(reply->warning), "do not match"));
    bucket.lies = false;
    reply = get(&reader, "key", true);
    assert_true(reply->from_remote);
    assert_fetched(world, reply, entry);

    reply = execute(&reader, bytes_of("action"));
    assert_int_equal(reply->error_code, ERR_UNSUPPORTED);
    assert_true(bytes_contain(field_bytes(reply->error_message), "plain://bucket"));
}

static void a_remote_of_any_kind_is_skipped_while_it_is_down(void **state)
{
    AUTO(machine) reader;
    machine_start(&reader, *state, "reader", "plain://bucket");
    bucket.down = true;
    assert_true(
        bytes_contain(field_bytes(get(&reader, "a", true)->warning), "plain://bucket: it is down"));
    assert_true(bytes_contain(field_bytes(get(&reader, "b", true)->warning), "skipped"));
    assert_int_equal(bucket.look_ups, 1);
}

static void an_unknown_scheme_is_refused_with_the_known_ones(void **state)
{
    struct world *world = *state;
    assert_null(remote_open(&(struct remote_config){.url = "other://bucket"}, &world->err));
    ASSERT_ERROR(world, ERR_INVALID, "'other://bucket' is not plain://NAME or fuller://NAME");
}

static void a_kind_with_decisions_withdraws_results_without_being_a_cubby_server(void **state)
{
    struct world *world = *state;
    share(world, "fuller://bucket", "key", two_files(world));
    assert_int_equal(bucket.blobs.count, 3); /* A Cubby server would get the body inline. */

    AUTO(machine) reader;
    machine_start(&reader, world, "reader", "fuller://bucket");
    const Local__Entry *entry = get(&reader, "key", true)->entry;
    assert_non_null(entry);
    assert_non_null(get(&reader, "key", false)->entry);
    bucket.withdrawn = hex_of(&world->arena, entry->sources[0]->id.data);
    EVENTUALLY(!get(&reader, "key", false)->entry);
}

static void an_agent_uploads_a_file_and_runs_an_action(void **state)
{
    struct world *world = *state;
    AUTO(machine) machine;
    machine_start(&machine, world, "machine", "fuller://bucket");
    struct bytes action = noise(world, 1, MIB + 1);
    struct digest digest = digest_of(action);
    Local__Blobs blobs = LOCAL__BLOBS__INIT;
    MESSAGE_ADD(&world->arena, &blobs, blobs, local_blob_of(&world->arena, &digest));
    blobs.blobs[0]->hint = field_of_text("role");
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_FIND_MISSING;
    request.find_missing = &blobs;
    assert_int_equal(ask(&machine, &request, -1)->missing->n_blobs, 1);
    request.call_case = LOCAL__REQUEST__CALL_UPLOAD;
    assert_int_equal(ask(&machine, &request, file_holding(world, action))->error_code, 0);
    assert_true(bytes_equal(*bucket_get(&bucket.blobs, &digest), action));

    assert_false(store_has(machine.agent.cache.store, &digest));
    assert_int_equal(execute(&machine, action)->execution->n_outputs, 1);
    assert_true(store_has(machine.agent.cache.store, &digest));
}

static void team_servers_write_and_read_through_their_upstream(void **state)
{
    struct world *world = *state;
    struct arena *arena = &world->arena;
    struct digest action = digest_of(bytes_of("action")), output = digest_of(bytes_of("output"));
    Reapi__ActionResult result = REAPI__ACTION_RESULT__INIT;
    Reapi__OutputFile file = REAPI__OUTPUT_FILE__INIT;
    file.path = field_of_text("out");
    file.digest = reapi_digest_of(arena, &output);
    file.contents = field_of_text("output");
    MESSAGE_ADD(arena, &result, output_files, &file);
    AUTO(team) first;
    struct author author = {"main-ci", "", .shares = true, .source = MADE_BY_CLIENT};
    assert_true(results_put(team_start(&first, world, "first", "plain://bucket"), &action, &result,
                            &author, &world->err));

    AUTO(team) second;
    struct trust *trust = team_start(&second, world, "second", "plain://bucket");
    const Reapi__ActionResult *found =
        results_get(trust, &action, &(struct reader){"dev", ""}, arena, &world->err);
    assert_non_null(found);
    assert_int_equal(found->n_output_files, 1);
    assert_true(store_has(trust->ns->store, &output));
}

static void a_team_server_forwards_an_action_with_its_own_platform(void **state)
{
    struct world *world = *state;
    struct arena *arena = &world->arena;
    AUTO(team) team;
    struct trust *trust = team_start(&team, world, "team", "fuller://bucket");
    struct plan *plan = plan_new(world, "true", NULL);
    struct job *job = job_new(trust->ns, &(struct digest){0});
    job->action = &plan->action;
    job->command = &plan->command;
    struct strings platform = strings_from(arena, LIST("pool=gpu"));
    const Reapi__ExecuteResponse *response = forward_upstream(job, &platform, &world->err);
    assert_non_null(response);
    struct digest ran;
    assert_true(reapi_digest_read(response->result->output_files[0]->digest, &ran, NULL));
    assert_true(bytes_contain(*bucket_get(&bucket.blobs, &ran), "gpu"));
    job_free(job);
}

static int tear_down(void **state)
{
    table_release(&bucket.blobs);
    table_release(&bucket.entries);
    arena_release(&bucket.arena);
    bucket = (struct bucket){0};
    return world_tear_down(state);
}

#define BUCKET_TEST(name) cmocka_unit_test_setup_teardown(name, world_set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BUCKET_TEST(agents_share_an_entry_through_the_required_members_alone),
        BUCKET_TEST(a_remote_of_any_kind_is_skipped_while_it_is_down),
        BUCKET_TEST(an_unknown_scheme_is_refused_with_the_known_ones),
        BUCKET_TEST(a_kind_with_decisions_withdraws_results_without_being_a_cubby_server),
        BUCKET_TEST(an_agent_uploads_a_file_and_runs_an_action),
        BUCKET_TEST(team_servers_write_and_read_through_their_upstream),
        BUCKET_TEST(a_team_server_forwards_an_action_with_its_own_platform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
