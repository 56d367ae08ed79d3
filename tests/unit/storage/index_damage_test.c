/* Seeded damage to both LMDB files, at rest and in use. DAMAGE_ROUNDS sets how many of each. */
#include "support.h"

#include "common/file.h"
#include "common/path.h"
#include "storage/database/database.h"
#include "storage/store/store.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ENTRIES = 600,
    PAGE = 4096,
};

enum moment {
    AT_REST,
    IN_USE, /* As from a failing disk: the file's time does not change. */
};

static void damage(const char *name, enum moment moment, uint64_t seed)
{
    /* The file may be set aside meanwhile. */
    AUTO_CLOSE int fd = open(name, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *path = xprintf("/proc/self/fd/%d", fd);
    struct stat before;
    assert_int_equal(stat(path, &before), 0);
    size_t size = (size_t)before.st_size, kind = seed % 4;
    if (kind == 0)
        assert_int_equal(truncate(path, (off_t)(next_random(&seed) % size)), 0);
    for (uint64_t flips = kind ? 1 + next_random(&seed) % 8 : 0; flips; flips--) {
        /* Most of what LMDB follows is at the start of a page. */
        size_t page = next_random(&seed) % (kind == 3 && flips == 1 ? 2 : size / PAGE);
        size_t offset = next_random(&seed) % (kind == 1 ? PAGE : kind == 2 ? 32 : 152);
        flip_bit(path, page * PAGE + offset, (unsigned)next_random(&seed));
    }
    if (moment == IN_USE)
        utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0);
}

static struct bytes value_of(struct arena *arena, unsigned number)
{
    return bytes_of(arena_printf(arena, "%0*u", number % 50 ? 40 : 6000, number));
}

static void put_entries(struct store *store, unsigned first, unsigned count)
{
    AUTO(arena) arena = {0};
    for (unsigned number = first; number < first + count; number++) {
        struct bytes value = value_of(&arena, number);
        assert_true(store_put(store, (struct entry_key){digest_of(value).hash, ""}, value,
                              &(struct digests){0}, NULL, NULL, NULL));
    }
    store_sync(store);
}

static unsigned count_right_entries(struct store *store, unsigned first, unsigned count)
{
    AUTO(arena) arena = {0};
    unsigned found = 0;
    for (unsigned number = first; number < first + count; number++) {
        struct bytes value = value_of(&arena, number), got;
        if (!store_get(store, (struct entry_key){digest_of(value).hash, ""}, &arena, &got))
            continue;
        assert_true(bytes_equal(got, value));
        found++;
    }
    return found;
}

static void store_round(struct fixture *f, enum moment moment, uint64_t seed)
{
    struct store *store = store_open(f->top, 0, NULL);
    store_put_state(store, "state", bytes_of("kept"));
    put_entries(store, 0, ENTRIES);
    /* Damage to the first pages may undo the last commit, as a kill would. */
    put_entries(store, 0, 20);
    if (moment == AT_REST)
        store_close(store);
    damage(path_join(&f->arena, f->top, "index"), moment, seed);
    if (moment == AT_REST)
        assert_non_null(store = store_open(f->top, 0, NULL));
    unsigned found = count_right_entries(store, 0, ENTRIES);
    assert_true(moment != AT_REST || found == 0 || found == ENTRIES);
    put_entries(store, ENTRIES, 100);
    put_entries(store, ENTRIES, 100);
    assert_true(moment == IN_USE || count_right_entries(store, ENTRIES, 100) == 100);
    store_close(store);

    AUTO(buf) state = {0};
    assert_non_null(store = store_open(f->top, 0, NULL));
    bool has_state = store_get_state(store, "state", &state);
    assert_int_equal(count_right_entries(store, 0, ENTRIES), has_state ? ENTRIES : 0);
    store_clear(store);
    put_entries(store, 0, 10);
    assert_int_equal(count_right_entries(store, 0, 10), 10);
    store_close(store);
}

static void ledger_round(struct fixture *f, enum moment moment, uint64_t seed)
{
    reopen_ledger(f);
    append(f, decision_event(&f->arena, "revoke"));
    for (unsigned i = 0; i < ENTRIES; i++)
        append(f, audit_event(&f->arena, i % 2 ? "odd" : "even"));
    assert_int_equal(count_of(f, AUDITS_BY_ID, "odd"), ENTRIES / 2);
    reopen_ledger(f);
    assert_int_equal(count_of(f, AUDITS_BY_ID, "odd"), ENTRIES / 2);
    if (moment == AT_REST)
        close_ledger(f);
    damage(ledger_path(f, "index"), moment, seed);
    if (moment == AT_REST)
        reopen_ledger(f);
    for (unsigned restarts = 0; restarts < 2; restarts++) {
        append(f, audit_event(&f->arena, "odd"));
        size_t odd = walk(f, (struct ledger_query){AUDITS_BY_ID, "odd"}).count;
        size_t even = walk(f, (struct ledger_query){AUDITS_BY_ID, "even"}).count;
        assert_true(odd + even == ENTRIES + 1 + restarts || (moment != AT_REST && !restarts));
        assert_int_equal(count_of(f, DECISIONS, NULL), 1);
        reopen_ledger(f);
    }
    close_ledger(f);
}

typedef void round_fn(struct fixture *f, enum moment moment, uint64_t seed);

/* cmocka has put its own fault handlers in place of the database's. So each round runs in a child,
 * and this process never opens a database. */
static int run_apart(round_fn *round, struct fixture *f, enum moment moment, uint64_t seed)
{
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        round(f, moment, seed);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void run_rounds(struct fixture *f, round_fn *round, enum moment moment, const char *aside)
{
    const char *wanted = getenv("DAMAGE_ROUNDS");
    unsigned rounds = wanted ? (unsigned)strtoul(wanted, NULL, 10) : 12;
    unsigned replaced = 0, failed = 0;
    for (unsigned seed = 0; seed < rounds; seed++) {
        tree_remove(f->top);
        int code = run_apart(round, f, moment, seed);
        replaced += file_exists(path_join(&f->arena, f->top, aside));
        if (code) {
            print_error("seed %u ended with %d\n", seed, code);
            failed++;
        }
    }
    print_message("%u rounds: %u replaced, %u failed\n", rounds, replaced, failed);
    assert_int_equal(failed, 0);
    assert_true(replaced > rounds / 4);
}

static void a_store_recovers_from_damage_at_rest(void **state)
{
    run_rounds(*state, store_round, AT_REST, "index.damaged");
}

static void a_store_recovers_from_damage_in_use(void **state)
{
    run_rounds(*state, store_round, IN_USE, "index.damaged");
}

static void a_ledger_recovers_from_damage_at_rest(void **state)
{
    run_rounds(*state, ledger_round, AT_REST, "ledger/index.damaged");
}

static void a_ledger_recovers_from_damage_in_use(void **state)
{
    run_rounds(*state, ledger_round, IN_USE, "ledger/index.damaged");
}

static const struct schema ONE_TABLE = {1, {{"table", false}}};

static void put_text(struct transaction *txn, void *text)
{
    txn_put(txn, 0, bytes_of(text), bytes_of(text));
}

static void touch_nothing(struct transaction *txn, void *context)
{
    (void)txn;
    *(volatile char *)context = 0;
}

static void expect_reset_after_write(struct database *database, transaction_fn *write,
                                     void *context, const char *cause)
{
    struct error err = {0};
    assert_false(database_write(database, write, context, &err));
    assert_int_equal(err.code, ERR_CORRUPT);
    assert_non_null(strstr(err.message, cause));
    database_reset(database);
    assert_true(database_write(database, put_text, "again", NULL));
}

static void fault_in_a_write(struct fixture *f, enum moment moment, uint64_t seed)
{
    (void)moment;
    struct database *database =
        database_open(path_join(&f->arena, f->top, "other"), &ONE_TABLE, NULL);
    expect_reset_after_write(database, touch_nothing, (void *)(uintptr_t)seed, "a wrong address");
}

static void a_fault_in_a_write_sets_the_file_aside(void **state)
{
    struct fixture *f = *state;
    assert_int_equal(run_apart(fault_in_a_write, f, IN_USE, PAGE), 0);
    assert_true(file_exists(path_join(&f->arena, f->top, "other.damaged")));
}

/* The end of a page's free room comes to lie beyond the page, where LMDB would put the record. */
static void flip_in_a_page_header(struct fixture *f, enum moment moment, uint64_t seed)
{
    (void)moment;
    (void)seed;
    const char *path = path_join(&f->arena, f->top, "other");
    struct database *database = database_open(path, &ONE_TABLE, NULL);
    assert_true(database_write(database, put_text, "needle", NULL));
    AUTO(buf) file = {0};
    struct stat before;
    assert_true(file_read(path, &file, NULL) && stat(path, &before) == 0);
    size_t at = (size_t)((char *)memmem(file.data, file.size, "needle", 6) - file.data);
    flip_bit(path, at - at % (size_t)getpagesize() + 15, 7);
    utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0);
    expect_reset_after_write(database, put_text, "more", "a page's header is wrong");
}

static void a_write_checks_a_page_before_lmdb_copies_it(void **state)
{
    assert_int_equal(run_apart(flip_in_a_page_header, *state, IN_USE, 0), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up_closed, fixture_tear_down)

int main(int argc, char **argv)
{
    if (argc == 2)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        TEST(a_store_recovers_from_damage_at_rest),
        TEST(a_store_recovers_from_damage_in_use),
        TEST(a_ledger_recovers_from_damage_at_rest),
        TEST(a_ledger_recovers_from_damage_in_use),
        TEST(a_fault_in_a_write_sets_the_file_aside),
        TEST(a_write_checks_a_page_before_lmdb_copies_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
