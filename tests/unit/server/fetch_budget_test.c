/* When a fetch is given up. The tests say what time it is. */
#include "support.h"

#include "server/agent/fetch_budget.h"

enum {
    GRACE_MS = 1000,
    WORK_MS = 140,
    JOBS = 16,
};

struct link {
    struct fetch_budget budget;
    int64_t now_ms;
    int64_t round_trip_ms;
    uint64_t bytes_per_ms;
    int64_t overspent_ms; /* By the present compile. */
};

static struct link link_of(int64_t round_trip_ms, uint64_t kbit_per_s)
{
    return (struct link){{.cores = 2}, 1000000, round_trip_ms, kbit_per_s / 8, 0};
}

static bool wait_for(struct link *link, struct fetch *fetches, size_t count, int64_t duration_ms)
{
    for (int64_t until_ms = link->now_ms + duration_ms;; link->now_ms += 10) {
        for (size_t i = 0; i < count; i++)
            if (!fetch_goes_on(&fetches[i], link->now_ms))
                return false;
        if (link->now_ms >= until_ms)
            return true;
    }
}

/* `count` equal fetches side by side. With a `size` of 0 they are misses. */
static enum fetch_verdict fetch_many(struct link *link, size_t count, uint64_t work_ms,
                                     uint64_t size)
{
    struct fetch fetches[JOBS];
    for (size_t i = 0; i < count; i++) {
        fetches[i] = (struct fetch){&link->budget, GRACE_MS, .overspent_ms = link->overspent_ms};
        fetch_start(&fetches[i], link->now_ms);
    }
    bool in_time = wait_for(link, fetches, count, link->round_trip_ms);
    for (size_t i = 0; in_time && size && i < count; i++)
        fetch_expect(&fetches[i], work_ms, size, link->now_ms);
    if (in_time && size)
        in_time = wait_for(link, fetches, count,
                           link->round_trip_ms + (int64_t)(count * size / link->bytes_per_ms));
    for (size_t i = 0; i < count; i++)
        fetch_end(&fetches[i],
                  !in_time ? FETCH_GIVEN_UP
                  : size   ? FETCH_HIT
                           : FETCH_MISS,
                  link->now_ms);
    link->overspent_ms = fetches[0].overspent_ms;
    return fetches[0].verdict;
}

/* Returns the time that its look-up took. If that was no hit, it is compiled. */
static int64_t compile(struct link *link, uint64_t work_ms, uint64_t size)
{
    int64_t start_ms = link->now_ms;
    link->overspent_ms = 0;
    bool hit = fetch_many(link, 1, work_ms, size) == FETCH_GOES_ON && size;
    int64_t took_ms = link->now_ms - start_ms;
    if (!hit) {
        link->now_ms += (int64_t)work_ms;
        fetch_budget_note_work(&link->budget, work_ms);
    }
    return took_ms;
}

static void a_fast_link_loses_no_hit_however_small_the_work(void **state)
{
    (void)state;
    struct link link = link_of(50, 200000);
    for (int i = 0; i < 500; i++) {
        link.overspent_ms = 0;
        assert_int_equal(fetch_many(&link, i % 2 ? JOBS : 1, 1, i % 5 ? 1000 : 4 * MIB),
                         FETCH_GOES_ON);
    }
}

static void a_slow_download_is_given_up_once_and_then_not_begun(void **state)
{
    (void)state;
    struct link link = link_of(0, 1000);
    assert_in_range(compile(&link, WORK_MS, 4 * MIB), GRACE_MS, 1500);
    for (int i = 0; i < 100; i++)
        assert_int_equal(compile(&link, WORK_MS, 4 * MIB), 0);
    assert_int_equal(fetch_many(&link, 1, WORK_MS, 1000), FETCH_GOES_ON);
    assert_int_equal(fetch_many(&link, 1, 60 * 1000, 4 * MIB), FETCH_GOES_ON);

    link.bytes_per_ms = 100000;
    assert_int_equal(fetch_many(&link, 1, WORK_MS, 4 * MIB), FETCH_GOES_ON);
}

static void the_look_ups_of_one_compile_have_one_limit(void **state)
{
    (void)state;
    struct link link = link_of(2000, 100000);
    link.budget.debt_ms = -10 * GRACE_MS;
    int64_t start_ms = link.now_ms;
    for (int i = 0; i < 12; i++)
        fetch_many(&link, 1, 0, 0);
    assert_in_range(link.now_ms - start_ms, 3 * GRACE_MS, 3500);
}

static void a_remote_that_costs_more_than_it_saves_costs_a_build_little(void **state)
{
    (void)state;
    struct link link = link_of(400, 100000);
    int64_t waited_ms = 0;
    for (int i = 0; i < 2000; i++)
        waited_ms += compile(&link, WORK_MS, 1000);
    assert_in_range(waited_ms, 1, 2000 * WORK_MS / 5);

    link.round_trip_ms = 10;
    link.now_ms += 60 * 1000;
    assert_int_equal(fetch_many(&link, 1, WORK_MS, 1000), FETCH_GOES_ON);
}

static void the_same_remote_is_worth_waiting_for_when_the_work_is_long(void **state)
{
    (void)state;
    struct link link = link_of(400, 10000);
    for (int i = 0; i < 200; i++)
        assert_in_range(compile(&link, 30 * 1000, i % 4 ? 0 : 4 * MIB), 400, 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fast_link_loses_no_hit_however_small_the_work),
        cmocka_unit_test(a_slow_download_is_given_up_once_and_then_not_begun),
        cmocka_unit_test(the_look_ups_of_one_compile_have_one_limit),
        cmocka_unit_test(a_remote_that_costs_more_than_it_saves_costs_a_build_little),
        cmocka_unit_test(the_same_remote_is_worth_waiting_for_when_the_work_is_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
