/* Measures a server at a fleet's size: its ledger, the rebuild of the ledger's index, and what
 * strangers and huge input trees cost it. It needs 2 GiB of memory, and as much in /tmp. */
#include "support.h"

#include "common/path.h"
#include "common/sync.h"
#include "storage/ledger/history.h"
#include "storage/ledger/ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FETCHES_A_DAY = 5000000,
    FETCHES_A_JOB = 200,
    JOBS_AT_ONCE = 100,
    RESULTS = 500000,
    WRITES_IN_HISTORY = 200000,
    CALLERS = 64,
};

/* By so much this process's wall clock is ahead, so that a day's fetches are a day apart. */
static _Atomic int64_t ahead_ns;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    int64_t shown = clock_ns_of(*time) + (clock == CLOCK_REALTIME ? ahead_ns : 0);
    *time = (struct timespec){shown / NS_PER_S, shown % NS_PER_S};
    return result;
}

static int64_t steady_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return clock_ns_of(time);
}

static void row(const char *work, const char *what, double value, const char *unit)
{
    printf("%s\t%s\t%.1f\t%s\n", work, what, value, unit);
}

struct times {
    int64_t *items;
    size_t count, capacity;
};

static int compare_times(const void *left, const void *right)
{
    int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
    return (difference > 0) - (difference < 0);
}

static void print_times(const char *work, struct times *times)
{
    if (!times->items) {
        fail_msg("%s: nothing was timed", work);
        return;
    }
    qsort(times->items, times->count, sizeof *times->items, compare_times);
    int64_t median = times->items[times->count / 2], tail = times->items[times->count * 99 / 100];
    row(work, "median", (double)median / 1e3, "us");
    row(work, "99th percentile", (double)tail / 1e3, "us");
    row(work, "worst", (double)times->items[times->count - 1] / 1e6, "ms");
}

static char *hash_of(struct arena *arena, uint64_t number)
{
    return arena_strdup(arena, digest_hex_of(BYTES_IN(number)).text);
}

/* A file that a merge has just replaced counts as nothing. */
static uint64_t disk_used(struct arena *arena, const char *dir, const char *folder, size_t *files)
{
    struct strings names;
    uint64_t size = 0;
    dir = path_join(arena, dir, folder);
    assert_true(dir_list(arena, dir, &names, NULL));
    EACH (name, &names) {
        struct stat status;
        size += stat(path_join(arena, dir, *name), &status) ? 0 : (uint64_t)status.st_blocks * 512;
    }
    *files = names.count;
    return size;
}

static uint64_t ledger_size(struct arena *arena, const char *dir, size_t *runs)
{
    uint64_t size = disk_used(arena, dir, ".", runs);
    size += disk_used(arena, dir, "history", runs);
    return size + disk_used(arena, dir, "fetches", runs);
}

static bool count_event(void *count, const Cubby__Event *event, struct bytes packed)
{
    (void)event, (void)packed;
    return ++*(uint64_t *)count;
}

/* Each CI job has a machine of its own, with a new name and address. */
static void fetch_for_a_day(struct world *world, const char *work, uint64_t results)
{
    const char *dir = world_path(world, "ledger");
    struct ledger *ledger = ledger_open(dir, UINT64_C(90) * 24 * 3600 * 1000, &world->err);
    assert_non_null(ledger);
    struct times appends = {0}, queries = {0};
    for (uint64_t i = 0; i < FETCHES_A_DAY; i++) {
        AUTO(arena) arena = {0};
        unsigned job =
            (unsigned)(i / (FETCHES_A_JOB * JOBS_AT_ONCE) * JOBS_AT_ONCE + i % JOBS_AT_ONCE);
        Cubby__Fetch fetch = CUBBY__FETCH__INIT;
        Cubby__Event event = CUBBY__EVENT__INIT;
        fetch.id = hash_of(&arena, results == FETCHES_A_DAY ? i : (uint64_t)random() % results);
        fetch.reader = arena_printf(&arena, "pr:74:pull_request:refs/pull/%u/merge", job / 20);
        fetch.peer = arena_printf(&arena, "10.4.%u.%u", job / 256 % 256, job % 256);
        fetch.host = arena_printf(&arena, "runner-%.12s", hash_of(&arena, ~(uint64_t)job));
        event.what_case = CUBBY__EVENT__WHAT_FETCH;
        event.fetch = &fetch;
        ahead_ns += 24 * 3600 * NS_PER_S / FETCHES_A_DAY;
        int64_t start = steady_ns();
        assert_true(ledger_append(ledger, &event, &world->err));
        PUSH(&world->arena, &appends, steady_ns() - start);
    }
    ledger_close(ledger);
    size_t runs;
    uint64_t size = ledger_size(&world->arena, dir, &runs), found = 0;
    row(work, "on the disk", (double)size / FETCHES_A_DAY, "bytes a fetch");
    row(work, "tables", (double)runs, "files");
    print_times(arena_printf(&world->arena, "%s: appending one", work), &appends);

    assert_int_equal(unlink(path_join(&world->arena, dir, "index")), 0);
    int64_t start = steady_ns();
    assert_non_null(ledger = ledger_open(dir, 0, &world->err));
    assert_true(ledger_await_index(ledger, PATIENCE_MS, &world->err));
    row(work, "opening without an index", (double)(steady_ns() - start) / 1e6, "ms");
    for (int i = 0; i < 20000; i++) {
        struct ledger_query query = {FETCHES_BY_ID,
                                     .term = hash_of(&world->arena, (uint64_t)random() % results)};
        start = steady_ns();
        ledger_walk(ledger, &query, count_event, &found);
        PUSH(&world->arena, &queries, steady_ns() - start);
    }
    assert_in_range(found * results / queries.count, FETCHES_A_DAY * 0.95, FETCHES_A_DAY * 1.05);
    print_times(arena_printf(&world->arena, "%s: reading a result's", work), &queries);
    ledger_close(ledger);
    ahead_ns = 0;
}

static void ledger_usual(void **state)
{
    fetch_for_a_day(*state, "5,000,000 fetches of 500,000 results", RESULTS);
}

static void ledger_worst(void **state)
{
    fetch_for_a_day(*state, "5,000,000 fetches of as many results", FETCHES_A_DAY);
}

static Cubby__Event *step_write(struct arena *arena, uint64_t number)
{
    Cubby__Event *event = message_new(arena, &cubby__event__descriptor);
    Cubby__Write *write = event->write = message_new(arena, &cubby__write__descriptor);
    event->what_case = CUBBY__EVENT__WHAT_WRITE;
    write->id = hash_of(arena, 8 * number);
    write->action = hash_of(arena, 8 * number + 1);
    write->key = hash_of(arena, 8 * number + 2);
    write->origin = hash_of(arena, 8 * (number / 8) + 3);
    write->writer = "main-ci";
    write->source = "src/kernels/attention.cu";
    MESSAGE_ADD(arena, write, parents, hash_of(arena, 8 * (number - 1)));
    for (uint64_t i = 4; i < 6; i++) {
        Cubby__File *file = message_new(arena, &cubby__file__descriptor);
        file->hash = hash_of(arena, 8 * number + i);
        MESSAGE_ADD(arena, write, outputs, file);
    }
    return event;
}

/* Straight into older segments, because the ledger would sync each write. */
static void add_old_writes(struct world *world, const char *history)
{
    uint64_t serial = (uint64_t)(clock_wall_ms() - 3600 * 1000) * 1000;
    for (uint64_t number = 0; number < WRITES_IN_HISTORY;) {
        AUTO(buf) file = {0};
        AUTO_FREE char *path = history_path(history, ++serial);
        segment_add_header(&file, SEGMENT_EVENTS, &(struct ledger_name){"bench"});
        for (; number < WRITES_IN_HISTORY && file.size < 32 * MIB; number++) {
            AUTO(arena) arena = {0};
            segment_add_frame(&file, ++serial,
                              message_bytes(&arena, &step_write(&arena, number)->base));
        }
        assert_true(file_write(path, buf_bytes(&file), 0600, &world->err));
    }
}

static void time_look_up(struct world *world, struct remote *remote, struct times *times)
{
    int64_t start = steady_ns();
    assert_string_equal(get_result(world, remote, "key"), "object");
    PUSH(&world->arena, times, steady_ns() - start);
}

static void ledger_rebuild(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", NULL);
    struct remote *remote = connect_to(world, server, NULL, NULL);
    assert_true(put_result(world, remote, "key", result_with(world, remote, "out", "object")));
    kill(server->pid, SIGTERM);
    assert_int_equal(daemon_wait(server), 0);
    const char *dir = world_path(world, "server/namespaces/default/ledger");
    add_old_writes(world, path_join(&world->arena, dir, "history"));
    assert_int_equal(unlink(path_join(&world->arena, dir, "index")), 0);

    const char *work = "rebuilding the index of 200,000 writes";
    struct times during = {0}, after = {0};
    int64_t start = steady_ns();
    server = start_server(world, "server", NULL);
    remote = connect_to(world, server, NULL, NULL);
    time_look_up(world, remote, &after);
    row(work, "the first hit", (double)(steady_ns() - start) / 1e6, "ms");
    for (; !daemon_log_count(server, "ledger_indexed"); clock_sleep_ms(5))
        time_look_up(world, remote, &during);
    row(work, "all of it", (double)(steady_ns() - start) / 1e9, "s");
    for (after.count = 0; after.count < 1000; clock_sleep_ms(5))
        time_look_up(world, remote, &after);
    row(work, "on the disk",
        (double)ledger_size(&world->arena, dir, &(size_t){0}) / WRITES_IN_HISTORY, "bytes a write");
    print_times("a hit during that rebuild", &during);
    print_times("a hit after it", &after);
}

struct flood {
    struct world *world;
    const char *url;
    Google__WriteRequest request;
    int rounds;
};

static void send_to_health_check(void *context)
{
    struct flood *flood = context;
    struct rpc_channel *channel = rpc_channel_open(&(struct rpc_target){.url = flood->url}, NULL);
    struct rpc_unary unary = {METHOD_HEALTH_CHECK, &flood->request.base,
                              &google__health_check_response__descriptor, 0};
    for (int i = 0; i < flood->rounds; i++) {
        AUTO(arena) arena = {0};
        void *reply = rpc_call_unary(channel, &unary, &flood->world->wait, &arena, NULL);
        (void)reply;
    }
    rpc_channel_close(channel);
}

static void flood_with(struct world *world, const char *work, int callers, size_t size)
{
    const struct identity people[] = {{.name = "ci", .role = ROLE_TRUSTED, .namespaces = "*"}};
    struct daemon *server =
        start_server(world, "server", LIST("--tokens", write_tokens(world, people, COUNT(people))));
    struct flood flood = {world, server->url, GOOGLE__WRITE_REQUEST__INIT, 3};
    struct thread_group crew = {0};
    flood.request.data = field_of((struct bytes){arena_alloc(&world->arena, size), size});
    row(work, "the server before", (double)daemon_memory_mib(server, "VmHWM:"), "MiB");
    for (int i = 0; i < callers; i++)
        assert_true(thread_group_start(&crew, send_to_health_check, &flood, &world->err));
    thread_group_join(&crew);
    row(work, "its peak", (double)daemon_memory_mib(server, "VmHWM:"), "MiB");
}

static void limits_many_strangers(void **state)
{
    flood_with(*state, "64 strangers send 16 MiB each", CALLERS, 16 * MIB - 16);
}

static void limits_one_stranger(void **state)
{
    flood_with(*state, "one stranger sends 512 MiB", 1, 512 * (size_t)MIB);
}

static void limits_tree(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", LIST("--workers", "1"));
    struct remote *remote = connect_to(world, server, NULL, NULL);
    struct plan *plan = plan_new(world, "true", NULL);
    for (int level = 0; level < 40; level++) {
        Reapi__Directory parent = REAPI__DIRECTORY__INIT;
        folder_add_folder(world, remote, &parent, "a", &plan->root);
        folder_add_folder(world, remote, &parent, "b", &plan->root);
        plan->root = parent;
    }
    int64_t start = steady_ns();
    assert_null(plan_run(world, remote, plan));
    ASSERT_ERROR(world, ERR_LIMIT, "max_input_files");
    row("an action with 2^40 input folders", "refused after", (double)(steady_ns() - start) / 1e6,
        "ms");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest runs[] = {TEST(ledger_usual),        TEST(ledger_worst),
                                      TEST(ledger_rebuild),      TEST(limits_many_strangers),
                                      TEST(limits_one_stranger), TEST(limits_tree)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(runs, NULL, NULL);
}
