/* The client side against a small REAPI service that behaves as other engines may: tiny batches, no
 * zstd, no inlining, a header that it insists on, silence while an action runs, and lies. */
#include "support.h"

#include "common/sync.h"
#include "common/table.h"
#include "proto/rpc/server.h"
#include "server/agent/runners.h"

#include <stdatomic.h>

enum {
    BATCH_SIZE = 4096
};

struct engine {
    struct world *world;
    struct rpc_server *server;
    const char *url;
    pthread_mutex_t lock;
    struct table blobs, results; /* By hash in hex. */
    atomic_bool lies, probed, prompt;
    /* The limit that it names, and one that it only enforces. Either may be 0. */
    _Atomic size_t advertised, enforced;
    _Atomic unsigned violations, resumptions, refusals;
};

static const void *find(struct engine *engine, const struct table *table, struct bytes hash)
{
    HOLD(&engine->lock);
    return table_get(table, hash);
}

static void keep(struct engine *engine, struct table *table, struct bytes hash, void *value)
{
    HOLD(&engine->lock);
    table_put(table, hash, value);
}

static struct bytes hash_in(ProtobufCBinaryData resource)
{
    struct bytes name = field_bytes(resource);
    const char *slash = memrchr(name.data, '/', name.size);
    return (struct bytes){slash - HASH_HEX_SIZE, HASH_HEX_SIZE};
}

static void *receive(struct engine *engine, struct rpc_call *call,
                     const ProtobufCMessageDescriptor *type)
{
    return rpc_call_receive(call, type, &engine->world->arena, NULL);
}

static void *new_message(struct engine *engine, const ProtobufCMessageDescriptor *type)
{
    return message_new(&engine->world->arena, type);
}

static ProtobufCBinaryData served(struct engine *engine, struct bytes hash)
{
    const ProtobufCBinaryData *data = find(engine, &engine->blobs, hash);
    return engine->lies ? field_of(noise(engine->world, 99, data->len)) : *data;
}

static const char refusal; /* Its address is a reply. */

static bool is_refused(struct engine *engine, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    bool refused = engine->enforced && size > engine->enforced;
    engine->violations += engine->advertised && size > engine->advertised;
    engine->refusals += refused;
    return refused;
}

static const void *capabilities(struct engine *engine, struct rpc_call *call)
{
    receive(engine, call, &reapi__get_capabilities_request__descriptor);
    Reapi__ServerCapabilities *reply = new_message(engine, &reapi__server_capabilities__descriptor);
    reply->cache_capabilities = new_message(engine, &reapi__cache_capabilities__descriptor);
    reply->cache_capabilities->max_batch_total_size_bytes = (int64_t)engine->advertised;
    reply->cache_capabilities->action_cache_update_capabilities =
        new_message(engine, &reapi__cache_capabilities__updates__descriptor);
    reply->cache_capabilities->action_cache_update_capabilities->update_enabled = true;
    engine->probed = true;
    return reply;
}

static const void *find_missing(struct engine *engine, struct rpc_call *call)
{
    const Reapi__FindMissingBlobsRequest *request =
        receive(engine, call, &reapi__find_missing_blobs_request__descriptor);
    Reapi__FindMissingBlobsResponse *reply =
        new_message(engine, &reapi__find_missing_blobs_response__descriptor);
    for (size_t i = 0; i < request->n_blob_digests; i++)
        if (!find(engine, &engine->blobs, field_bytes(request->blob_digests[i]->hash)))
            MESSAGE_ADD(&engine->world->arena, reply, missing_blob_digests,
                        request->blob_digests[i]);
    return reply;
}

static const void *batch_update(struct engine *engine, struct rpc_call *call)
{
    Reapi__BatchUpdateBlobsRequest *request =
        receive(engine, call, &reapi__batch_update_blobs_request__descriptor);
    if (is_refused(engine, &request->base))
        return &refusal;
    for (size_t i = 0; i < request->n_requests; i++) {
        Reapi__BatchUpdateBlobsRequest__Item *item = request->requests[i];
        engine->violations += item->compressor != REAPI__COMPRESSOR__IDENTITY;
        keep(engine, &engine->blobs, field_bytes(item->digest->hash), &item->data);
    }
    return new_message(engine, &reapi__batch_update_blobs_response__descriptor);
}

static const void *batch_read(struct engine *engine, struct rpc_call *call)
{
    const Reapi__BatchReadBlobsRequest *request =
        receive(engine, call, &reapi__batch_read_blobs_request__descriptor);
    Reapi__BatchReadBlobsResponse *reply =
        new_message(engine, &reapi__batch_read_blobs_response__descriptor);
    for (size_t i = 0; i < request->n_digests; i++) {
        Reapi__BatchReadBlobsResponse__Item *item =
            new_message(engine, &reapi__batch_read_blobs_response__item__descriptor);
        item->digest = request->digests[i];
        item->data = served(engine, field_bytes(item->digest->hash));
        MESSAGE_ADD(&engine->world->arena, reply, responses, item);
    }
    return is_refused(engine, &reply->base) ? (const void *)&refusal : reply;
}

static const void *write_stream(struct engine *engine, struct rpc_call *call)
{
    Google__WriteRequest *first = receive(engine, call, &google__write_request__descriptor);
    engine->violations += bytes_contain(field_bytes(first->resource_name), "compressed");
    AUTO(buf) data = {0};
    for (const Google__WriteRequest *piece = first; piece;
         piece = piece->finish_write ? NULL
                                     : receive(engine, call, &google__write_request__descriptor))
        buf_add(&data, piece->data.data, piece->data.len);
    first->data = field_of(arena_bytes(&engine->world->arena, buf_bytes(&data)));
    keep(engine, &engine->blobs, hash_in(first->resource_name), &first->data);
    Google__WriteResponse *reply = new_message(engine, &google__write_response__descriptor);
    reply->committed_size = (int64_t)first->data.len;
    return reply;
}

static const void *read_stream(struct engine *engine, struct rpc_call *call)
{
    const Google__ReadRequest *request = receive(engine, call, &google__read_request__descriptor);
    Google__ReadResponse *reply = new_message(engine, &google__read_response__descriptor);
    reply->data = served(engine, hash_in(request->resource_name));
    return reply;
}

static const void *update_result(struct engine *engine, struct rpc_call *call)
{
    const Reapi__UpdateActionResultRequest *request =
        receive(engine, call, &reapi__update_action_result_request__descriptor);
    struct bytes action = field_bytes(request->action_digest->hash);
    engine->violations += !find(engine, &engine->blobs, action);
    keep(engine, &engine->results, action, request->action_result);
    return request->action_result;
}

static const void *get_stored_result(struct engine *engine, struct rpc_call *call)
{
    const Reapi__GetActionResultRequest *request =
        receive(engine, call, &reapi__get_action_result_request__descriptor);
    const Reapi__ActionResult *result =
        find(engine, &engine->results, field_bytes(request->action_digest->hash));
    /* It never inlines, but fails where that would not fit. */
    bool too_large = result && request->n_inline_output_files && engine->enforced &&
                     (size_t)result->output_files[0]->digest->size_bytes > engine->enforced;
    return too_large ? (const void *)&refusal : result;
}

/* Names the operation, stays silent until the client has checked on the service, and breaks off. */
static const void *execute(struct engine *engine, struct rpc_call *call)
{
    receive(engine, call, &reapi__execute_request__descriptor);
    Google__Operation *operation = new_message(engine, &google__operation__descriptor);
    operation->name = "the operation";
    engine->probed = false;
    engine->violations += !rpc_call_send(call, &operation->base, NULL);
    while (!engine->probed && !engine->prompt && !rpc_call_cancelled(call))
        clock_sleep_ms(10);
    return operation;
}

static const void *wait_execution(struct engine *engine, struct rpc_call *call)
{
    const Reapi__WaitExecutionRequest *request =
        receive(engine, call, &reapi__wait_execution_request__descriptor);
    engine->resumptions += text_equal(request->name, "the operation");
    Reapi__ExecuteResponse response = REAPI__EXECUTE_RESPONSE__INIT;
    response.result = new_message(engine, &reapi__action_result__descriptor);
    response.result->exit_code = 7;
    Google__Operation *operation = new_message(engine, &google__operation__descriptor);
    operation->done = true;
    operation->response = rpc_any_new(&engine->world->arena, "any", &response.base);
    return operation;
}

static void handle(void *context, struct rpc_call *call)
{
    static const struct {
        const char *path;
        const void *(*answer)(struct engine *engine, struct rpc_call *call);
    } methods[] = {
        {METHOD_CAPABILITIES, capabilities},
        {METHOD_FIND_MISSING, find_missing},
        {METHOD_BATCH_UPDATE, batch_update},
        {METHOD_BATCH_READ, batch_read},
        {METHOD_WRITE, write_stream},
        {METHOD_READ, read_stream},
        {METHOD_UPDATE_RESULT, update_result},
        {METHOD_GET_RESULT, get_stored_result},
        {METHOD_WAIT_EXECUTION, wait_execution},
        {METHOD_EXECUTE, execute},
    };
    struct engine *engine = context;
    const ProtobufCMessage *reply = NULL;
    engine->violations += !text_equal(rpc_call_header(call, "x-api-key"), "a=b c");
    for (size_t i = 0; i < COUNT(methods); i++)
        if (text_equal(methods[i].path, rpc_call_method(call)))
            reply = methods[i].answer(engine, call);
    if (reply == (const void *)&refusal)
        rpc_call_finish(call, NULL, RPC_INVALID_ARGUMENT, "a maximum is permitted");
    else
        rpc_call_finish(call, reply, reply ? RPC_OK : RPC_NOT_FOUND, "");
}

static struct engine *engine_start(struct world *world)
{
    struct engine *engine = NEW(&world->arena, struct engine);
    struct rpc_server_config config = {"127.0.0.1:0", {0}, 64, handle, engine};
    engine->world = world;
    engine->advertised = BATCH_SIZE;
    assert_non_null(engine->server = rpc_server_start(&config, &world->err));
    engine->url =
        arena_printf(&world->arena, "grpc://127.0.0.1:%d", rpc_server_port(engine->server));
    return engine;
}

static void engine_stop(struct engine *engine)
{
    rpc_server_stop(engine->server, 0);
    table_release(&engine->blobs);
    table_release(&engine->results);
    assert_int_equal(engine->violations, 0);
}

static int client(struct engine *engine, const char *name, const char *header, uint64_t timeout_ms)
{
    struct world *world = engine->world;
    Local__Session session = LOCAL__SESSION__INIT;
    session.remote = (char *)engine->url;
    session.remote_timeout_ms = timeout_ms;
    MESSAGE_ADD(&world->arena, &session, headers, (char *)header);
    return local_connect(world, start_local(world, name), &session);
}

static void entries_pass_through_a_plain_cache_and_its_lies_are_caught(void **state)
{
    struct world *world = *state;
    struct engine *engine = engine_start(world);
    int first = client(engine, "first", "X-Api-Key=a=b c", PATIENCE_MS);
    Local__Entry *entry = entry_new(world, LOCAL__KIND__KIND_RESULT, "body");
    for (size_t i = 0; i < 12; i++)
        entry_add(world, entry, arena_printf(&world->arena, "f%zu", i),
                  noise(world, i, 500 * i + 1));
    assert_true(local_put(world, first, "key", entry));
    local_simple(world, first, LOCAL__REQUEST__CALL_STOP);

    int second = client(engine, "second", "x-api-key=a=b c", PATIENCE_MS);
    engine->lies = true;
    const Local__Reply *reply = local_get(world, second, "key", true, MIB);
    assert_null(reply->entry);
    assert_true(bytes_contain(field_bytes(reply->warning), "do not match"));
    engine->lies = false;
    reply = local_get(world, second, "key", true, MIB);
    assert_fetched(world, reply, entry);

    reply = local_get(world, client(engine, "third", "x-api-key=a\r\nb: c", PATIENCE_MS), "key",
                      true, 0);
    assert_true(bytes_contain(field_bytes(reply->warning), "printable ASCII"));
    engine_stop(engine);
}

/* Shares files around 2 MiB, and a body above it. Returns the number of batches refused. */
static unsigned share_within(struct world *world, size_t advertised, size_t enforced)
{
    static const size_t sizes[] = {2 * MIB - 300, 2 * MIB, 3 * MIB, 700 * KIB, 700 * KIB + 1, 9};
    struct engine *engine = engine_start(world);
    engine->advertised = advertised;
    engine->enforced = enforced;
    int first = client(engine, "first", "x-api-key=a=b c", PATIENCE_MS);
    Local__Entry *entry = entry_new(world, LOCAL__KIND__KIND_RESULT, "");
    entry->body = field_of(noise(world, 77, 2 * MIB + 1));
    for (size_t i = 0; i < COUNT(sizes); i++)
        entry_add(world, entry, arena_printf(&world->arena, "f%zu", i), noise(world, i, sizes[i]));
    assert_true(local_put(world, first, "key", entry));
    local_simple(world, first, LOCAL__REQUEST__CALL_STOP);

    int second = client(engine, "second", "x-api-key=a=b c", PATIENCE_MS);
    const Local__Reply *reply = local_get(world, second, "key", true, 16 * MIB);
    assert_string_equal(field_text(&world->arena, reply->warning), "");
    assert_fetched(world, reply, entry);
    engine_stop(engine);
    return engine->refusals;
}

static void batches_keep_within_an_advertised_limit(void **state)
{
    assert_int_equal(share_within(*state, 2 * MIB, 2 * MIB), 0);
}

static void batches_keep_within_2_mib_where_no_limit_is_advertised(void **state)
{
    assert_int_equal(share_within(*state, 0, 2 * MIB), 0);
}

static void what_is_refused_below_the_advertised_limit_travels_as_streams(void **state)
{
    assert_in_range(share_within(*state, 4 * MIB, 600 * KIB), 2, 8);
}

static void a_silent_action_is_waited_for_and_a_broken_stream_is_resumed(void **state)
{
    struct world *world = *state;
    struct engine *engine = engine_start(world);
    int fd = client(engine, "local", "x-api-key=a=b c", 1500);
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_EXECUTE;
    request.execute = inlined_blob(world, bytes_of("action"));
    const Local__Reply *reply = local_call(world, fd, &request, -1);
    assert_string_equal(world->err.message, "");
    assert_int_equal(reply->execution->exit_code, 7);
    assert_int_equal(engine->resumptions, 1);
    engine_stop(engine);
}

static void runners_that_give_no_result_three_times_are_skipped(void **state)
{
    struct world *world = *state;
    struct engine *engine = engine_start(world);
    engine->prompt = true;
    int fd = client(engine, "local", "x-api-key=a=b c", PATIENCE_MS);
    Local__Blobs none = LOCAL__BLOBS__INIT;
    Local__Request ask = LOCAL__REQUEST__INIT, run = LOCAL__REQUEST__INIT;
    ask.call_case = LOCAL__REQUEST__CALL_FIND_MISSING;
    ask.find_missing = &none;
    none.to_execute = true;
    run.call_case = LOCAL__REQUEST__CALL_EXECUTE;
    run.execute = inlined_blob(world, bytes_of("action"));
    for (int i = 0; i < 3; i++) {
        assert_non_null(local_call(world, fd, &ask, -1)->missing);
        assert_non_null(local_call(world, fd, &run, -1)->execution);
    }
    local_call(world, fd, &ask, -1);
    ASSERT_ERROR(world, ERR_UNAVAILABLE, "they start no step: exit code 7");
    none.to_execute = false;
    assert_non_null(local_call(world, fd, &ask, -1)->missing);
    engine_stop(engine);
}

static void skipped_runners_get_one_more_try_after_five_minutes(void **state)
{
    (void)state;
    enum {
        MINUTE = 60 * 1000
    };
    struct runners runners = {0};
    runners_note_failure(&runners, 0, true, "cause");
    assert_false(runners_check(&runners, 4 * MINUTE, NULL));
    assert_true(runners_check(&runners, 5 * MINUTE, NULL));
    runners_note_failure(&runners, 5 * MINUTE, false, "cause");
    assert_false(runners_check(&runners, 9 * MINUTE, NULL));
    runners_reset(&runners);
    runners_note_failure(&runners, 9 * MINUTE, false, "cause");
    assert_true(runners_check(&runners, 9 * MINUTE, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(entries_pass_through_a_plain_cache_and_its_lies_are_caught),
        TEST(batches_keep_within_an_advertised_limit),
        TEST(batches_keep_within_2_mib_where_no_limit_is_advertised),
        TEST(what_is_refused_below_the_advertised_limit_travels_as_streams),
        TEST(a_silent_action_is_waited_for_and_a_broken_stream_is_resumed),
        TEST(runners_that_give_no_result_three_times_are_skipped),
        TEST(skipped_runners_get_one_more_try_after_five_minutes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
