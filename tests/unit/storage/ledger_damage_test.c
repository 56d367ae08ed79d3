/* The ledger's own files under kills, damage and a full disk. */
#include "support.h"

#include "common/file.h"
#include "common/path.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_ACKNOWLEDGED = 1 << 16
};

struct acknowledged {
    _Atomic size_t count;
    uint64_t serials[MOST_ACKNOWLEDGED];
};

static _Noreturn void append_until_killed(const char *dir, struct acknowledged *acknowledged)
{
    struct ledger *ledger = ledger_open(dir, 0, NULL);
    for (unsigned i = 0; ledger && acknowledged->count < MOST_ACKNOWLEDGED; i++) {
        AUTO(arena) arena = {0};
        Cubby__Event *event = i % 3 == 0   ? write_event(&arena, i)
                              : i % 3 == 1 ? fetch_event(&arena, "id")
                                           : decision_event(&arena, "revoke");
        if (!ledger_append(ledger, event, NULL))
            break;
        acknowledged->serials[acknowledged->count] = event->serial;
        acknowledged->count++;
    }
    _exit(!ledger);
}

static void a_killed_process_loses_nothing_that_was_acknowledged(void **state)
{
    struct fixture *f = *state;
    struct acknowledged *acknowledged =
        mmap(NULL, sizeof *acknowledged, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    close_ledger(f);
    tree_remove(f->dir);
    for (uint64_t round = 0, seed = 1; round < 30 || !acknowledged->count; round++) {
        pid_t child = fork();
        if (!child)
            append_until_killed(f->dir, acknowledged);
        usleep((useconds_t)(next_random(&seed) % (1000 * (round + 1))));
        kill(child, SIGKILL);
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status) || !WEXITSTATUS(status));
        assert_int_equal(problems_in(f->top, NULL), 0);
    }
    reopen_ledger(f);
    assert_false(ledger_lost_decisions(f->ledger));
    struct serials fetches =
        walk(f, (struct ledger_query){FETCHES_BY_ID, "id", .oldest_first = true});
    for (size_t i = 0, next = 0; i < acknowledged->count; i++) {
        while (next < fetches.count && fetches.items[next] < acknowledged->serials[i])
            next++;
        assert_true((next < fetches.count && fetches.items[next] == acknowledged->serials[i]) ||
                    ledger_get(f->ledger, acknowledged->serials[i], &f->arena));
        assert_true(!i || acknowledged->serials[i] > acknowledged->serials[i - 1]);
    }
    munmap(acknowledged, sizeof *acknowledged);
}

static void a_torn_tail_is_cut_and_a_damaged_event_costs_only_itself(void **state)
{
    struct fixture *f = *state;
    size_t ends[10];
    for (size_t i = 0; i < COUNT(ends); i++) {
        append(f, write_event(&f->arena, (unsigned)i));
        ends[i] = size_of(newest_segment(f));
    }
    close_ledger(f);
    assert_int_equal(truncate(newest_segment(f), (off_t)ends[9] - 5), 0);
    assert_int_equal(problems_in(f->top, NULL), 0);
    flip_bit(newest_segment(f), ends[3] + 5, 7);
    assert_int_equal(problems_in(f->top, NULL), 1);
    reopen_ledger(f);
    append(f, write_event(&f->arena, 10));
    assert_int_equal(count_of(f, WRITES, NULL), 9);
    assert_null(ledger_latest(f->ledger, WRITES_BY_ID, "id-4", &f->arena));

    close_ledger(f);
    size_t repaired;
    assert_int_equal(problems_in(f->top, &repaired), 0);
    assert_int_equal(repaired, 1);
    assert_int_equal(problems_in(f->top, NULL), 0);
    reopen_ledger(f);
    assert_int_equal(count_of(f, WRITES, NULL), 9);
}

static void decide(struct fixture *f, int count)
{
    while (count--)
        append(f, decision_event(&f->arena, "quarantine"));
    close_ledger(f);
}

static void expect_whole(struct fixture *f, size_t decisions)
{
    assert_true(problems_in(f->top, NULL) > 0);
    reopen_ledger(f);
    assert_false(ledger_lost_decisions(f->ledger));
    assert_int_equal(count_of(f, DECISIONS, NULL), decisions);
    close_ledger(f);
    assert_int_equal(problems_in(f->top, NULL), 0);
}

static void any_one_file_of_the_decisions_is_repaired_from_the_others(void **state)
{
    struct fixture *f = *state;
    decide(f, 5);
    const char *const names[] = {"decisions", "decisions.copy", "head"};
    uint64_t seed = 2;
    for (size_t round = 0; round < 36; round++) {
        const char *path = ledger_path(f, names[round % 3]);
        size_t offset = next_random(&seed) % size_of(path);
        if (round < 3)
            unlink(path);
        else if (round < 12)
            assert_int_equal(truncate(path, (off_t)offset), 0);
        else
            flip_bit(path, offset, (unsigned)round);
        expect_whole(f, 5);
    }
    flip_bit(ledger_path(f, "decisions"), 60, 0);
    flip_bit(ledger_path(f, "decisions.copy"), size_of(ledger_path(f, "decisions")) - 1, 0);
    expect_whole(f, 5);
}

static void expect_loss_until_all_is_revoked(struct fixture *f)
{
    for (int restarts = 0; restarts < 3; restarts++) {
        assert_true(problems_in(f->top, NULL) > 0);
        reopen_ledger(f);
        assert_true(ledger_lost_decisions(f->ledger));
        decide(f, restarts);
    }
    reopen_ledger(f);
    append(f, decision_event(&f->arena, "revoke_all"));
    assert_false(ledger_lost_decisions(f->ledger));
    reopen_ledger(f);
    assert_false(ledger_lost_decisions(f->ledger));
}

static void lost_decisions_stay_known_until_all_is_revoked(void **state)
{
    struct fixture *f = *state;
    const char *first = ledger_path(f, "decisions"), *second = ledger_path(f, "decisions.copy");
    decide(f, 3);
    flip_bit(first, 80, 0);
    flip_bit(second, 80, 0);
    expect_loss_until_all_is_revoked(f);

    off_t size = (off_t)size_of(first);
    decide(f, 1);
    assert_true(truncate(first, size) == 0 && truncate(second, size) == 0);
    expect_loss_until_all_is_revoked(f);

    close_ledger(f);
    assert_true(unlink(first) == 0 && unlink(second) == 0 && unlink(ledger_path(f, "head")) == 0);
    expect_loss_until_all_is_revoked(f);
}

static void a_full_disk_gives_an_error_and_leaves_the_files_whole(void **state)
{
    struct fixture *f = *state;
    size_t writes = 0, decisions = 0;
    assert_int_equal(count_of(f, WRITES, NULL), 0);
    limit_file_size(3000);
    while (ledger_append(f->ledger, write_event(&f->arena, 1), &f->err))
        writes++;
    while (ledger_append(f->ledger, decision_event(&f->arena, "revoke"), &f->err))
        decisions++;
    size_t seen = walk(f, (struct ledger_query){WRITES}).count;
    close_ledger(f);
    limit_file_size(0);
    assert_non_null(strstr(f->err.message, "File too large"));
    assert_non_null(strstr(f->err.message, f->dir));
    assert_true(writes > 10 && decisions > 10);
    assert_int_equal(seen, writes);
    assert_int_equal(problems_in(f->top, NULL), 0);
    reopen_ledger(f);
    append(f, write_event(&f->arena, 1));
    append(f, decision_event(&f->arena, "revoke"));
    assert_int_equal(count_of(f, WRITES, NULL), writes + 1);
    assert_int_equal(count_of(f, DECISIONS, NULL), decisions + 1);
    assert_false(ledger_lost_decisions(f->ledger));
}

static void a_back_up_takes_newer_decisions_that_are_copied_into_it(void **state)
{
    struct fixture *f = *state;
    const char *copy = path_join(&f->arena, f->top, "copy"), *original = f->dir;
    append(f, write_event(&f->arena, 1));
    append(f, decision_event(&f->arena, "quarantine"));
    back_up(f, copy);
    append(f, write_event(&f->arena, 2));
    uint64_t newest = append(f, decision_event(&f->arena, "revoke"));
    f->dir = path_join(&f->arena, copy, "ledger");
    reopen_ledger(f);
    assert_int_equal(count_of(f, DECISIONS, NULL), 1);
    close_ledger(f);
    const char *const names[] = {"decisions", "decisions.copy", "head"};
    for (size_t i = 0; i < COUNT(names); i++)
        assert_int_equal(rename(path_join(&f->arena, original, names[i]), ledger_path(f, names[i])),
                         0);
    reopen_ledger(f);
    assert_false(ledger_lost_decisions(f->ledger));
    assert_int_equal(ledger_latest(f->ledger, DECISIONS, NULL, &f->arena)->serial, newest);
    assert_int_equal(count_of(f, WRITES, NULL), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_killed_process_loses_nothing_that_was_acknowledged),
        TEST(a_torn_tail_is_cut_and_a_damaged_event_costs_only_itself),
        TEST(any_one_file_of_the_decisions_is_repaired_from_the_others),
        TEST(lost_decisions_stay_known_until_all_is_revoked),
        TEST(a_full_disk_gives_an_error_and_leaves_the_files_whole),
        TEST(a_back_up_takes_newer_decisions_that_are_copied_into_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
