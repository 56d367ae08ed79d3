/* The ledger under a clock that jumps. */
#include "support.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "storage/ledger/history.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)
#define YEAR (365 * DAY)

enum {
    RETENTION_S = 4 * 3600,
    SLACK_S = 50, /* For the time that the test itself takes. */
};

/* In seconds: how much time has been let pass, and by how much the clock is wrong. */
static _Atomic int64_t passed, error;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += passed + error;
    return result;
}

static int64_t true_ms(void)
{
    return clock_wall_ms() - error * 1000;
}

static void restart(struct fixture *f)
{
    close_ledger(f);
    assert_non_null(f->ledger = ledger_open(f->dir, RETENTION_S * 1000, &f->err));
}

/* In steps so small that the ledger takes them for a steady clock. */
static void run_for(struct fixture *f, int64_t seconds)
{
    for (; seconds > 0; seconds -= 30) {
        passed += 30;
        ledger_ago(f->ledger, 0);
    }
}

static void set_error(struct fixture *f, int64_t seconds, bool while_stopped)
{
    if (while_stopped)
        close_ledger(f);
    error = seconds;
    if (while_stopped)
        restart(f);
    ledger_ago(f->ledger, 0);
}

struct moment {
    uint64_t write, fetch, decision;
    int64_t true_ms;
};

static struct moment record(struct fixture *f)
{
    struct moment moment = {.true_ms = true_ms()};
    moment.write = append(f, write_event(&f->arena, 1));
    moment.fetch = append(f, fetch_event(&f->arena, "id"));
    moment.decision = append(f, decision_event(&f->arena, "revoke"));
    return moment;
}

/* Its events have their true time, and a query for that time finds them and no others. */
static void expect_dated(struct fixture *f, struct moment moment)
{
    const struct ledger_query queries[] = {
        {.index = WRITES}, {FETCHES_BY_ID, .term = "id"}, {.index = DECISIONS}};
    const uint64_t serials[] = {moment.write, moment.fetch, moment.decision};
    for (size_t i = 0; i < COUNT(queries); i++) {
        struct ledger_query query = queries[i];
        query.since_ms = moment.true_ms - SLACK_S * 1000;
        query.until_ms = moment.true_ms + SLACK_S * 1000;
        assert_int_equal(ledger_count(f->ledger, &query), 1);
        const Cubby__Event *event = ledger_first(f->ledger, &query, &f->arena);
        assert_int_equal(event->serial, serials[i]);
        assert_in_range(event->time_ms, query.since_ms, query.until_ms);
    }
}

/* A start deletes what is due, and so does a stop. */
static void expect_kept(struct fixture *f, size_t count)
{
    restart(f);
    restart(f);
    assert_int_equal(count_of(f, WRITES, NULL), count);
    assert_int_equal(count_of(f, FETCHES_BY_ID, "id"), count);
}

static void go_wrong_and_come_back(struct fixture *f, int64_t by, bool while_stopped)
{
    struct moment moments[3];
    restart(f);
    for (size_t i = 0; i < COUNT(moments); i++) {
        set_error(f, i == 1 ? by : 0, while_stopped);
        run_for(f, HOUR / 2);
        moments[i] = record(f);
        assert_true(!i || moments[i].write > moments[i - 1].decision);
        run_for(f, HOUR / 2);
        expect_kept(f, i + 1);
    }
    assert_true(moments[2].decision < UINT64_C(1) << 53);
    for (size_t i = 0; i < COUNT(moments); i++) {
        expect_dated(f, moments[i]);
        assert_false(ledger_has_expired(f->ledger, moments[i].write));
    }
    run_for(f, RETENTION_S - 3 * HOUR);
    for (size_t i = 0; i < COUNT(moments); i++) {
        run_for(f, HOUR + 300);
        assert_true(ledger_has_expired(f->ledger, moments[i].write));
        expect_kept(f, COUNT(moments) - 1 - i);
    }
    assert_int_equal(count_of(f, DECISIONS, NULL), COUNT(moments));
}

static void a_jump_ahead_leaves_dates_and_retention_right(void **state)
{
    go_wrong_and_come_back(*state, 11 * YEAR, false);
}

static void so_does_one_across_restarts(void **state)
{
    go_wrong_and_come_back(*state, 11 * YEAR, true);
}

static void so_does_a_clock_that_starts_decades_behind(void **state)
{
    go_wrong_and_come_back(*state, -50 * YEAR, true);
}

static void a_clock_that_swings_again_and_again_does_not_use_up_the_serials(void **state)
{
    struct fixture *f = *state;
    struct moment moments[20];
    restart(f);
    for (size_t i = 0; i < COUNT(moments); i++) {
        set_error(f, i % 2 ? 0 : i % 4 ? -50 * YEAR : 30 * YEAR, false);
        run_for(f, 120);
        moments[i] = record(f);
        run_for(f, 120);
    }
    expect_kept(f, COUNT(moments));
    for (size_t i = 0; i < COUNT(moments); i++)
        expect_dated(f, moments[i]);
    assert_true(record(f).write < UINT64_C(1) << 53);
}

static void more_steps_than_are_remembered_never_date_an_event_too_early(void **state)
{
    struct fixture *f = *state;
    restart(f);
    set_error(f, YEAR, false);
    struct moment first = record(f);
    for (int i = 0; i < MAX_ERAS + 10; i++)
        set_error(f, i % 2 ? 0 : 100, false);
    struct moment last = record(f);
    expect_kept(f, 2);
    assert_in_range(ledger_time_of(f->ledger, first.write), first.true_ms - 1000, true_ms());
    assert_in_range(ledger_time_of(f->ledger, last.write), last.true_ms, true_ms());
}

static void a_real_pause_counts_once_the_server_has_run_again(void **state)
{
    struct fixture *f = *state;
    restart(f);
    struct moment old = record(f);
    close_ledger(f);
    passed += 100 * DAY;
    expect_kept(f, 1);
    expect_dated(f, old);
    assert_true(ledger_has_expired(f->ledger, old.write));
    assert_true(ledger_ago(f->ledger, HOUR * 1000) < old.true_ms);
    run_for(f, RETENTION_S + 60);
    expect_kept(f, 0);
}

static void serials_grow_after_a_restore_although_they_are_ahead_of_the_clock(void **state)
{
    struct fixture *f = *state;
    set_error(f, YEAR, true);
    set_error(f, 0, true);
    const char *copy = path_join(&f->arena, f->top, "copy");
    record(f);
    restart(f);
    back_up(f, copy);
    run_for(f, HOUR);
    struct moment lost = record(f);
    close_ledger(f);
    f->dir = path_join(&f->arena, copy, "ledger");
    restart(f);
    struct moment next = record(f);
    assert_true(next.write > lost.decision);
    expect_dated(f, next);
}

/* As release 0.1.0 left it: it went on from a serial in the future, while the files' times are
 * right. */
static uint64_t add_old_segment(struct fixture *f, uint64_t name, int64_t age)
{
    AUTO_FREE char *path = history_path(ledger_path(f, "history"), name);
    AUTO(buf) file = {0};
    segment_add_header(&file, SEGMENT_EVENTS, &(struct ledger_name){"name"});
    assert_true(file_write(path, buf_bytes(&file), 0600, &f->err));
    append_as_release_0_1(path, write_event(&f->arena, 1), name + 1);
    append_as_release_0_1(path, fetch_event(&f->arena, "id"), name + 2);
    struct timespec time = {.tv_sec = true_ms() / 1000 - age};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0), 0);
    return name + 1;
}

static void make_old_ledger(struct fixture *f, bool times_kept, uint64_t *writes)
{
    restart(f);
    close_ledger(f);
    assert_true(unlink(newest_segment(f)) == 0 && unlink(ledger_path(f, "index")) == 0);
    uint64_t now = (uint64_t)true_ms() * 1000, future = now + (uint64_t)(11 * YEAR) * 1000000;
    writes[0] = add_old_segment(f, now - (uint64_t)(3 * HOUR) * 1000000, times_kept * 3 * HOUR);
    writes[1] = add_old_segment(f, future, times_kept * 2 * HOUR);
    writes[2] = add_old_segment(f, future + 10, times_kept * HOUR);
    restart(f);
}

static void expect_age(struct fixture *f, uint64_t serial, int64_t age)
{
    int64_t dated = (true_ms() - ledger_get(f->ledger, serial, &f->arena)->time_ms) / 1000;
    assert_in_range(dated, age, age + SLACK_S);
}

static void an_old_ledger_that_is_in_the_future_is_dated_by_its_files(void **state)
{
    struct fixture *f = *state;
    uint64_t writes[3];
    make_old_ledger(f, true, writes);
    struct moment new = record(f);
    assert_true(new.write > writes[2]);
    expect_kept(f, 4);
    expect_dated(f, new);
    for (int64_t i = 0; i < 3; i++)
        expect_age(f, writes[i], (3 - i) * HOUR);
    struct ledger_query lately = {WRITES, .since_ms = true_ms() - 3 * HOUR / 2 * 1000};
    assert_int_equal(ledger_count(f->ledger, &lately), 2);
    run_for(f, HOUR / 2);
    restart(f);
    run_for(f, RETENTION_S + 60);
    expect_kept(f, 0);
}

static void a_copy_of_such_a_ledger_is_dated_no_later_than_its_first_start(void **state)
{
    struct fixture *f = *state;
    uint64_t writes[3];
    make_old_ledger(f, false, writes);
    run_for(f, HOUR / 2);
    struct moment new = record(f);
    expect_kept(f, 4);
    expect_dated(f, new);
    expect_age(f, writes[0], 3 * HOUR + HOUR / 2);
    expect_age(f, writes[2], HOUR / 2);
}

static void without_its_file_of_steps_a_ledger_dates_late_and_loses_nothing(void **state)
{
    struct fixture *f = *state;
    set_error(f, YEAR, true);
    set_error(f, 0, true);
    struct moment old = record(f);
    run_for(f, HOUR);
    close_ledger(f);
    flip_bit(ledger_path(f, "clock"), 80, 0);
    assert_int_equal(problems_in(f->top, NULL), 1);
    restart(f);
    run_for(f, HOUR);
    struct moment new = record(f);
    expect_kept(f, 2);
    expect_dated(f, new);
    assert_in_range(ledger_time_of(f->ledger, old.write), old.true_ms - 1000, new.true_ms);
    close_ledger(f);
    assert_int_equal(problems_in(f->top, NULL), 0);
    set_version(ledger_path(f, "clock"), 2);
    assert_null(ledger_open(f->dir, 0, &f->err));
    assert_int_equal(f->err.code, ERR_UNSUPPORTED);
}

static int set_up(void **state)
{
    passed = error = 0;
    fixture_set_up_closed(state);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, fixture_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_jump_ahead_leaves_dates_and_retention_right),
        TEST(so_does_one_across_restarts),
        TEST(so_does_a_clock_that_starts_decades_behind),
        TEST(a_clock_that_swings_again_and_again_does_not_use_up_the_serials),
        TEST(more_steps_than_are_remembered_never_date_an_event_too_early),
        TEST(a_real_pause_counts_once_the_server_has_run_again),
        TEST(serials_grow_after_a_restore_although_they_are_ahead_of_the_clock),
        TEST(an_old_ledger_that_is_in_the_future_is_dated_by_its_files),
        TEST(a_copy_of_such_a_ledger_is_dated_no_later_than_its_first_start),
        TEST(without_its_file_of_steps_a_ledger_dates_late_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
