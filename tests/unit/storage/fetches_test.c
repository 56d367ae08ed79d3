/* The ledger's fetches, through their logs and tables. */
#include "support.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/sync.h"
#include "proto/wire/message.h"
#include "storage/ledger/fetches.h"

#include <string.h>
#include <unistd.h>

static const char *id_of(struct arena *arena, unsigned number)
{
    return arena_strdup(arena, digest_hex_of(BYTES_IN(number)).text);
}

/* A CI job on a machine of its own. */
static Cubby__Event *fetch_by(struct arena *arena, unsigned result, unsigned job)
{
    Cubby__Event *event = fetch_event(arena, id_of(arena, result));
    event->fetch->reader = arena_printf(arena, "pr:74:pull_request:refs/pull/%u/merge", job % 97);
    event->fetch->peer = arena_printf(arena, "10.4.%u.%u", job / 256, job % 256);
    event->fetch->host = arena_printf(arena, "runner-%.12s", id_of(arena, ~job));
    event->fetch->anonymous = job % 10 == 9;
    return event;
}

static struct fetch_files files_of(struct fixture *f)
{
    struct fetch_files files = {0};
    assert_true(fetch_files_list(&f->arena, ledger_path(f, "fetches"), &files, &f->err));
    return files;
}

static const char *file_path(struct fixture *f, size_t index)
{
    struct fetch_files files = files_of(f);
    assert_true(index < files.count);
    return path_join(&f->arena, ledger_path(f, "fetches"), files.items[index].name);
}

struct expected {
    struct arena *arena;
    VEC(Cubby__Event *) events;
    size_t seen;
};

static bool compare(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct expected *expected = context;
    assert_true(expected->seen < expected->events.count);
    assert_true(bytes_equal(
        message_bytes(expected->arena, &event->base),
        message_bytes(expected->arena, &expected->events.items[expected->seen++]->base)));
    return true;
}

static void expect_events(struct fixture *f, struct expected *expected)
{
    struct ledger_query query = {FETCHES_BY_ID, expected->events.items[0]->fetch->id,
                                 .oldest_first = true};
    expected->seen = 0;
    ledger_walk(f->ledger, &query, compare, expected);
    assert_int_equal(expected->seen, expected->events.count);
    size_t anonymous = 0;
    EACH (event, &expected->events)
        anonymous += (*event)->fetch->anonymous;
    assert_int_equal(count_of(f, ANONYMOUS_FETCHES_BY_ID, query.term), anonymous);
    assert_int_equal(ledger_latest(f->ledger, FETCHES_BY_ID, query.term, &f->arena)->serial,
                     expected->events.items[expected->seen - 1]->serial);
}

static void every_field_survives_sorting_and_merging(void **state)
{
    struct fixture *f = *state;
    struct expected results[200] = {0};
    uint64_t seed = 1;
    for (unsigned round = 0; round < 6; round++) {
        for (unsigned i = 0; i < 1500; i++) {
            /* The first result has so many fetches that they fill several blocks. */
            unsigned result = i < COUNT(results) ? i : i % 2 * (i % (unsigned)COUNT(results));
            Cubby__Event *event = fetch_by(&f->arena, result, (unsigned)(next_random(&seed) % 700));
            append(f, event);
            results[result].arena = &f->arena;
            PUSH(&f->arena, &results[result].events, event);
        }
        if (round < 5)
            reopen_ledger(f);
        while (round == 3 && files_of(f).count > 1)
            clock_sleep_ms(10);
    }
    assert_int_equal(files_of(f).count, 3);
    for (size_t i = 0; i < COUNT(results); i++)
        expect_events(f, &results[i]);
    assert_int_equal(count_of(f, FETCHES_BY_ID, id_of(&f->arena, COUNT(results))), 0);
}

static uint64_t size_of_folder(struct fixture *f, const char *dir)
{
    struct strings names;
    uint64_t size = 0;
    assert_true(dir_list(&f->arena, dir, &names, &f->err));
    EACH (name, &names)
        size += size_of(path_join(&f->arena, dir, *name));
    return size;
}

static uint64_t size_of_ledger(struct fixture *f)
{
    close_ledger(f);
    return size_of_folder(f, f->dir) + size_of_folder(f, ledger_path(f, "history")) +
           size_of_folder(f, ledger_path(f, "fetches"));
}

static void a_fetch_takes_less_than_60_bytes_even_if_no_result_is_fetched_twice(void **state)
{
    struct fixture *f = *state;
    uint64_t empty = size_of_ledger(f);
    reopen_ledger(f);
    for (unsigned i = 0; i < 10000; i++)
        append(f, fetch_by(&f->arena, i, i / 10));
    assert_in_range((size_of_ledger(f) - empty) / 10000, 32, 59);
}

enum {
    RESULTS = 1000
};

static void fill_table(struct fixture *f)
{
    for (unsigned i = 0; i < RESULTS; i++)
        append(f, fetch_by(&f->arena, i, i));
    close_ledger(f);
}

static size_t count_found(struct fixture *f, const char *reader)
{
    size_t found = 0;
    reopen_ledger(f);
    for (unsigned i = 0; i < RESULTS; i++) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event =
            ledger_latest(f->ledger, FETCHES_BY_ID, id_of(&arena, i), &arena);
        found += event && strstr(event->fetch->reader, reader);
    }
    close_ledger(f);
    return found;
}

static void expect_repair(struct fixture *f)
{
    size_t repaired, found = count_found(f, ""), named = count_found(f, "pull_request");
    assert_int_equal(problems_in(f->top, NULL), 1);
    assert_int_equal(problems_in(f->top, &repaired), 0);
    assert_int_equal(repaired, 1);
    assert_int_equal(problems_in(f->top, NULL), 0);
    assert_int_equal(count_found(f, ""), found);
    assert_int_equal(count_found(f, "pull_request"), named);
}

static void damage_to_a_table_costs_only_its_block(void **state)
{
    struct fixture *f = *state;
    fill_table(f);
    const char *path = file_path(f, 0);
    flip_bit(path, 2, 0);
    flip_bit(path, size_of(path) - 3, 0);
    assert_int_equal(count_found(f, "pull_request"), RESULTS);
    expect_repair(f);

    flip_bit(path, size_of(path) - 5000, 0);
    assert_int_equal(count_found(f, ""), RESULTS);
    assert_in_range(count_found(f, "lost to damage"), 1, 50);
    expect_repair(f);

    flip_bit(path, 10000, 0);
    assert_in_range(count_found(f, ""), RESULTS - 120, RESULTS - 1);
    expect_repair(f);
}

static void files_that_a_merge_has_replaced_do_not_count_twice(void **state)
{
    struct fixture *f = *state;
    const char *aside = path_join(&f->arena, f->top, "aside");
    struct strings names = {0};
    assert_true(dir_make(aside, 0700, &f->err));
    for (size_t round = 0; round < 4; round++) {
        reopen_ledger(f);
        append(f, fetch_event(&f->arena, "id"));
        for (int sorted = 0; sorted < 2; sorted++) {
            const char *path = file_path(f, round);
            strings_push(&f->arena, &names, path_base(path));
            assert_int_equal(link(path, path_join(&f->arena, aside, path_base(path))), 0);
            close_ledger(f);
        }
    }
    reopen_ledger(f);
    while (files_of(f).count > 1)
        clock_sleep_ms(10);
    close_ledger(f);
    EACH (name, &names)
        assert_int_equal(link(path_join(&f->arena, aside, *name),
                              path_join(&f->arena, ledger_path(f, "fetches"), *name)),
                         0);
    assert_int_equal(problems_in(f->top, NULL), 0);
    reopen_ledger(f);
    assert_int_equal(count_of(f, FETCHES_BY_ID, "id"), 4);
    assert_int_equal(files_of(f).count, 1);
}

struct churn {
    const char *dir;
    _Atomic size_t appended;
    atomic_bool stop;
};

/* Each start and stop sorts a log, and some merge tables. */
static void keep_restarting(void *context)
{
    struct churn *churn = context;
    while (!churn->stop) {
        AUTO(arena) arena = {0};
        struct ledger *ledger = ledger_open(churn->dir, 0, NULL);
        churn->appended += ledger && ledger_append(ledger, fetch_event(&arena, "id"), NULL);
        clock_sleep_ms(2);
        ledger_close(ledger);
    }
}

static void a_back_up_has_every_fetch_while_files_are_replaced(void **state)
{
    struct fixture *f = *state;
    struct churn churn = {.dir = f->dir};
    struct thread_group thread = {0};
    close_ledger(f);
    f->dir = path_join(&f->arena, f->top, "copy/ledger");
    assert_true(thread_group_start(&thread, keep_restarting, &churn, &f->err));
    for (size_t before = 0; before < 12;) {
        before = churn.appended;
        back_up(f, path_dir(&f->arena, f->dir));
        reopen_ledger(f);
        size_t copied = count_of(f, FETCHES_BY_ID, "id");
        assert_in_range(copied, before, churn.appended + 1);
        close_ledger(f);
        tree_remove(path_dir(&f->arena, f->dir));
    }
    churn.stop = true;
    thread_group_join(&thread);
}

static void fetches_in_an_old_history_come_with_the_new_ones(void **state)
{
    struct fixture *f = *state;
    struct expected expected = {.arena = &f->arena};
    uint64_t serial = append(f, write_event(&f->arena, 1));
    close_ledger(f);
    for (unsigned job = 0; job < 30; job++) {
        Cubby__Event *event = fetch_by(&f->arena, 1, job);
        PUSH(&f->arena, &expected.events, event);
        if (job < 20) {
            append_as_release_0_1(newest_segment(f), event, ++serial);
            continue;
        }
        reopen_ledger(f);
        append(f, event);
    }
    expect_events(f, &expected);
    struct serials newest_first =
        walk(f, (struct ledger_query){FETCHES_BY_ID, id_of(&f->arena, 1), .after = serial - 2});
    assert_int_equal(newest_first.count, 12);
    for (size_t i = 0; i < newest_first.count; i++)
        assert_int_equal(newest_first.items[i], expected.events.items[29 - i]->serial);
}

static void a_table_of_a_later_release_is_refused(void **state)
{
    struct fixture *f = *state;
    fill_table(f);
    set_version(file_path(f, 0), 2);
    assert_null(ledger_open(f->dir, 0, &f->err));
    assert_int_equal(f->err.code, ERR_UNSUPPORTED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_field_survives_sorting_and_merging),
        TEST(a_fetch_takes_less_than_60_bytes_even_if_no_result_is_fetched_twice),
        TEST(damage_to_a_table_costs_only_its_block),
        TEST(files_that_a_merge_has_replaced_do_not_count_twice),
        TEST(a_back_up_has_every_fetch_while_files_are_replaced),
        TEST(fetches_in_an_old_history_come_with_the_new_ones),
        TEST(a_table_of_a_later_release_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
