/* The queue of actions: alone, with jobs that the test ends one by one, and in a real server. */
#include "support.h"

#include "server/exec/scheduler.h"

#include <semaphore.h>

#define COMPLETED REAPI__EXECUTE_OPERATION_METADATA__STAGE__COMPLETED

struct bench {
    struct scheduler *scheduler;
    struct namespace ns;
    struct metrics metrics;
    Reapi__Action action;
    sem_t may_end;
    atomic_bool roomy;
    char order[16]; /* The callers of the jobs that have started. */
    _Atomic size_t started;
    struct operation *watched[16];
    size_t submitted;
};

static void run(void *context, struct operation *operation, struct job *job)
{
    struct bench *bench = context;
    bench->order[bench->started++] = *job->caller;
    sem_wait(&bench->may_end);
    operation_complete(operation, &(Reapi__ExecuteResponse)REAPI__EXECUTE_RESPONSE__INIT);
}

static bool has_room(void *bench, uint64_t expected_memory)
{
    (void)expected_memory;
    return ((struct bench *)bench)->roomy;
}

static struct bench *bench_new(struct world *world, size_t slots)
{
    struct bench *bench = NEW(&world->arena, struct bench);
    bench->ns.name = "default";
    sem_init(&bench->may_end, 0, 0);
    struct scheduler_config config = {slots, 6, 100, run, has_room, bench, &bench->metrics};
    assert_non_null(bench->scheduler = scheduler_start(&config, &world->err));
    return bench;
}

static bool submit(struct world *world, struct bench *bench, const char *caller)
{
    struct job *job = job_new(&bench->ns, &(struct digest){{(uint8_t)bench->submitted}, 1});
    job->action = &bench->action;
    job->caller = caller;
    job->peer = "";
    struct operation *operation = scheduler_submit(bench->scheduler, job, &world->err);
    if (operation)
        bench->watched[bench->submitted++] = operation;
    return operation;
}

static void bench_finish(struct bench *bench)
{
    for (size_t i = 0; i < bench->submitted; i++)
        sem_post(&bench->may_end);
    for (size_t i = 0; i < bench->submitted; i++) {
        EVENTUALLY(operation_progress(bench->watched[i], COMPLETED, 0).stage == COMPLETED);
        operation_leave(bench->watched[i]);
    }
    scheduler_stop(bench->scheduler);
}

static void callers_take_turns_and_a_full_queue_refuses(void **state)
{
    struct world *world = *state;
    struct bench *bench = bench_new(world, 1);
    for (const char *const *caller = LIST("a", "a", "a", "a", "a", "b", "b"); *caller; caller++)
        assert_true(submit(world, bench, *caller));
    assert_false(submit(world, bench, "c"));
    ASSERT_ERROR(world, ERR_LIMIT, "max_queue");
    bench_finish(bench);
    assert_string_equal(bench->order, "ababaaa");
}

static void without_memory_to_spare_one_action_runs(void **state)
{
    struct world *world = *state;
    struct bench *bench = bench_new(world, 2);
    for (int i = 0; i < 3; i++)
        assert_true(submit(world, bench, "a"));
    assert_int_equal(scheduler_load(bench->scheduler).running, 1);
    bench->roomy = true;
    EVENTUALLY(scheduler_load(bench->scheduler).running == 2);
    assert_int_equal(scheduler_load(bench->scheduler).queued, 1);
    bench_finish(bench);
}

/* Ends when the test puts the file "go" into its folder. */
static struct digest gated_action(struct world *world, struct remote *remote)
{
    return plan_upload(world, remote,
                       plan_new(world, "until test -e go; do sleep 0.02; done; echo done", NULL));
}

static bool open_gate(struct world *world)
{
    const char *actions = world_path(world, "server/worker/actions");
    struct strings names;
    return dir_list(&world->arena, actions, &names, NULL) && names.count == 1 &&
           file_write(arena_printf(&world->arena, "%s/%s/root/go", actions, names.items[0]),
                      bytes_of(""), 0644, NULL);
}

static const Google__Operation *next(struct world *world, struct rpc_stream *stream)
{
    return rpc_stream_receive(stream, &google__operation__descriptor, 0, &world->arena);
}

static const Google__Operation *execute(struct world *world, struct rpc_channel *channel,
                                        struct rpc_stream *stream, const struct digest *action)
{
    Reapi__ExecuteRequest request = REAPI__EXECUTE_REQUEST__INIT;
    request.action_digest = reapi_digest_of(&world->arena, action);
    rpc_stream_start(stream, channel, METHOD_EXECUTE, &world->wait);
    rpc_stream_send(stream, &request.base, true);
    return next(world, stream);
}

static const char *await_stdout(struct world *world, struct remote *remote,
                                struct rpc_stream *stream)
{
    const Google__Operation *operation;
    do
        assert_non_null(operation = next(world, stream));
    while (!operation->done);
    rpc_stream_release(stream);
    return stdout_of(world, remote,
                     message_unpack(&world->arena, &reapi__execute_response__descriptor,
                                    field_bytes(operation->response->value), NULL));
}

static void twenty_clients_cause_one_run_that_survives_those_who_leave(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", LIST("--workers", "4"));
    struct remote *remote = connect_to(world, server, NULL, NULL);
    struct rpc_channel *channel = rpc_channel_open(&(struct rpc_target){server->url}, &world->err);
    struct digest action = gated_action(world, remote);
    struct rpc_stream streams[20], resumed;
    Reapi__WaitExecutionRequest request = REAPI__WAIT_EXECUTION_REQUEST__INIT;
    request.name = execute(world, channel, &streams[0], &action)->name;
    for (size_t i = 1; i < COUNT(streams); i++)
        assert_string_equal(execute(world, channel, &streams[i], &action)->name, request.name);
    rpc_stream_release(&streams[0]);
    rpc_stream_start(&resumed, channel, METHOD_WAIT_EXECUTION, &world->wait);
    rpc_stream_send(&resumed, &request.base, true);

    EVENTUALLY(open_gate(world));
    for (size_t i = 1; i < COUNT(streams); i++)
        assert_string_equal(await_stdout(world, remote, &streams[i]), "done\n");
    assert_string_equal(await_stdout(world, remote, &resumed), "done\n");
    rpc_channel_close(channel);
    assert_int_equal(daemon_log_count(server, "\"event\":\"action\""), 1);
    request.name = "operations/unknown";
    assert_null(
        call(world, remote, METHOD_WAIT_EXECUTION, &request, &google__operation__descriptor));
    ASSERT_ERROR(world, ERR_NOT_FOUND, "no such operation");
}

static void calls_beyond_the_limit_are_refused_at_once(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", LIST("--max-calls", "2"));
    struct remote *remote = connect_to(world, server, NULL, NULL);
    struct rpc_channel *channel = rpc_channel_open(&(struct rpc_target){server->url}, &world->err);
    Google__HealthCheckRequest request = GOOGLE__HEALTH_CHECK_REQUEST__INIT;
    const ProtobufCMessageDescriptor *type = &google__health_check_response__descriptor;
    struct rpc_stream watchers[2];
    for (size_t i = 0; i < COUNT(watchers); i++) {
        rpc_stream_start(&watchers[i], channel, METHOD_HEALTH_WATCH, &world->wait);
        rpc_stream_send(&watchers[i], &request.base, true);
        assert_non_null(rpc_stream_receive(&watchers[i], type, 0, &world->arena));
    }
    assert_null(call(world, remote, METHOD_HEALTH_CHECK, &request, type));
    ASSERT_ERROR(world, ERR_LIMIT, "max_calls");
    rpc_stream_release(&watchers[0]);
    EVENTUALLY(call(world, remote, METHOD_HEALTH_CHECK, &request, type));

    kill(server->pid, SIGTERM);
    const Google__HealthCheckResponse *update =
        rpc_stream_receive(&watchers[1], type, 0, &world->arena);
    assert_int_equal(update->status, GOOGLE__HEALTH_CHECK_RESPONSE__STATE__NOT_SERVING);
    rpc_stream_release(&watchers[1]);
    rpc_channel_close(channel);
    assert_int_equal(daemon_wait(server), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(callers_take_turns_and_a_full_queue_refuses),
        TEST(without_memory_to_spare_one_action_runs),
        TEST(twenty_clients_cause_one_run_that_survives_those_who_leave),
        TEST(calls_beyond_the_limit_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
