/* Calls that do not move must not keep others from their threads or their memory. */
#include "support.h"

#include "common/sync.h"
#include "proto/rpc/server.h"
#include "server/core/memory_budget.h"

#include <stdatomic.h>
#include <unistd.h>

struct meeting {
    struct world *world;
    struct rpc_channel *channel;
    size_t expected;
    _Atomic size_t arrived, answered;
};

/* Waits for all the other calls, and does not step aside. */
static void await_the_others(void *context, struct rpc_call *call)
{
    struct meeting *meeting = context;
    Local__Empty empty = LOCAL__EMPTY__INIT;
    meeting->arrived++;
    for (int64_t until = clock_steady_ms() + PATIENCE_MS;
         meeting->arrived < meeting->expected && clock_steady_ms() < until;)
        clock_sleep_ms(10);
    rpc_call_finish(call, &empty.base, meeting->arrived < meeting->expected ? RPC_ABORTED : RPC_OK,
                    "");
}

static void attend(void *context)
{
    struct meeting *meeting = context;
    AUTO(arena) arena = {0};
    Local__Empty empty = LOCAL__EMPTY__INIT;
    struct rpc_unary unary = {"/test/Meet", &empty.base, &local__empty__descriptor, 0};
    meeting->answered +=
        rpc_call_unary(meeting->channel, &unary, &meeting->world->wait, &arena, NULL) != NULL;
}

static void handlers_that_block_do_not_hold_up_other_calls(void **state)
{
    struct world *world = *state;
    struct meeting meeting = {world, .expected = 4 * (size_t)sysconf(_SC_NPROCESSORS_ONLN) + 4};
    struct rpc_server_config config = {.address = "127.0.0.1:0",
                                       .max_calls = meeting.expected,
                                       .handle = await_the_others,
                                       .context = &meeting};
    struct rpc_server *server = rpc_server_start(&config, &world->err);
    assert_non_null(server);
    struct rpc_target target = {
        .url = arena_printf(&world->arena, "grpc://127.0.0.1:%d", rpc_server_port(server))};
    assert_non_null(meeting.channel = rpc_channel_open(&target, &world->err));
    struct thread_group crew = {0};
    for (size_t i = 0; i < meeting.expected; i++)
        assert_true(thread_group_start(&crew, attend, &meeting, &world->err));
    thread_group_join(&crew);
    rpc_channel_close(meeting.channel);
    rpc_server_stop(server, 0);
    assert_int_equal(meeting.answered, meeting.expected);
}

static void count(void *waits)
{
    ++*(int *)waits;
}

static void a_loan_that_never_comes_back_stops_counting(void **state)
{
    (void)state;
    struct memory_budget budget = {0};
    int waits = 0;
    struct reservation stuck = reservation_take(&budget, UINT32_MAX, count, &waits);
    assert_int_equal(waits, 0);
    AUTO(reservation) second = reservation_take(&budget, MIB, count, &waits);
    assert_int_equal(waits, 1);
    AUTO(reservation) third = reservation_take(&budget, MIB, count, &waits);
    assert_int_equal(waits, 1);
    reservation_release(&stuck);
    assert_int_equal(budget.reserved, second.size + third.size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(handlers_that_block_do_not_hold_up_other_calls),
        TEST(a_loan_that_never_comes_back_stops_counting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
