#include "support.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/sync.h"
#include "proto/wire/message.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void check_every_index(struct fixture *f, uint64_t write)
{
    const struct ledger_query queries[] = {
        {WRITES, NULL},
        {WRITES_BY_ID, "id-1"},
        {WRITES_BY_ACTION, "action"},
        {WRITES_BY_KEY, "01234567"},
        {WRITES_BY_KEY, "0123456789"},
        {WRITES_BY_KEY, "0123456789abcdef"},
        {WRITES_BY_WRITER, "writer-1"},
        {WRITES_BY_PARENT, "parent"},
        {WRITES_BY_OUTPUT, "output"},
        {WRITES_BY_ORIGIN, "origin"},
    };
    for (size_t i = 0; i < COUNT(queries); i++) {
        assert_int_equal(count_of(f, queries[i].index, queries[i].term), 1);
        assert_int_equal(walk(f, queries[i]).items[0], write);
    }
    assert_int_equal(count_of(f, WRITES_BY_KEY, "01234567ff"), 0);
    assert_int_equal(count_of(f, WRITES_BY_ID, "id-"), 0);
    assert_int_equal(count_of(f, FETCHES_BY_ID, "id-1"), 1);
    assert_int_equal(count_of(f, AUDITS_BY_ID, "id-1"), 1);
    assert_int_equal(count_of(f, USAGES, NULL), 1);
    assert_int_equal(count_of(f, DECISIONS, NULL), 1);
    assert_string_equal(ledger_get(f->ledger, write, &f->arena)->write->id, "id-1");
    assert_null(ledger_get(f->ledger, 5, &f->arena));
    const Cubby__Event *origin = ledger_latest(f->ledger, ORIGINS_BY_HASH, "origin", &f->arena);
    assert_int_equal(strlen(origin->origin->source), 100000);
}

static void every_index_answers_from_memory_from_its_file_and_after_a_rebuild(void **state)
{
    struct fixture *f = *state;
    Cubby__Event *event = write_event(&f->arena, 1);
    Cubby__File output = CUBBY__FILE__INIT;
    output.hash = "output";
    event->write->action = "action";
    event->write->key = "0123456789abcdef";
    event->write->origin = "origin";
    MESSAGE_ADD(&f->arena, event->write, parents, "parent");
    MESSAGE_ADD(&f->arena, event->write, outputs, &output);
    MESSAGE_ADD(&f->arena, event->write, outputs, &output);
    uint64_t write = append(f, event);
    append(f, fetch_event(&f->arena, "id-1"));
    append(f, decision_event(&f->arena, "revoke"));

    event->what_case = CUBBY__EVENT__WHAT_AUDIT;
    event->audit = message_new(&f->arena, &cubby__audit__descriptor);
    event->audit->id = "id-1";
    append(f, event);
    event->what_case = CUBBY__EVENT__WHAT_USAGE;
    event->usage = message_new(&f->arena, &cubby__usage__descriptor);
    append(f, event);
    event->what_case = CUBBY__EVENT__WHAT_ORIGIN;
    event->origin = message_new(&f->arena, &cubby__origin__descriptor);
    event->origin->source = memset(arena_alloc(&f->arena, 100001), 'x', 100000);
    event->origin_hash = "origin";
    append(f, event);
    assert_true(size_of(newest_segment(f)) < 2000);

    const char *name = arena_strdup(&f->arena, ledger_name(f->ledger));
    check_every_index(f, write);
    reopen_ledger(f);
    check_every_index(f, write);
    close_ledger(f);
    unlink(ledger_path(f, "index"));
    reopen_ledger(f);
    check_every_index(f, write);
    assert_string_equal(ledger_name(f->ledger), name);
}

static void check_order_and_limits(struct fixture *f, enum ledger_index index)
{
    uint64_t serials[3000];
    for (size_t i = 0; i < COUNT(serials); i++) {
        if (i == 1500)
            reopen_ledger(f);
        serials[i] =
            append(f, (index == FETCHES_BY_ID ? fetch_event : audit_event)(&f->arena, "id"));
    }
    struct ledger_query query = {index, "id", .oldest_first = true};
    struct serials found = walk(f, query);
    assert_int_equal(found.count, COUNT(serials));
    assert_memory_equal(found.items, serials, sizeof serials);

    query = (struct ledger_query){index, "id", .after = serials[9], .before = serials[2990]};
    found = walk(f, query);
    assert_int_equal(found.count, 2980);
    for (size_t i = 0; i < found.count; i++)
        assert_int_equal(found.items[i], serials[2989 - i]);

    int64_t time = ledger_time_of(f->ledger, serials[700]);
    size_t expected = 0;
    for (size_t i = 0; i < COUNT(serials); i++)
        expected += ledger_time_of(f->ledger, serials[i]) == time;
    query = (struct ledger_query){index, "id", .since_ms = time, .until_ms = time};
    assert_int_equal(ledger_count(f->ledger, &query), expected);
}

static void walks_keep_their_order_and_limits_across_pages(void **state)
{
    check_order_and_limits(*state, AUDITS_BY_ID);
    check_order_and_limits(*state, FETCHES_BY_ID);
}

static bool append_again(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct fixture *f = context;
    assert_non_null(ledger_get(f->ledger, event->serial, &f->arena));
    return append(f, audit_event(&f->arena, "id"));
}

static void a_visitor_may_query_and_append(void **state)
{
    struct fixture *f = *state;
    for (int i = 0; i < 1100; i++)
        append(f, audit_event(&f->arena, "id"));
    ledger_walk(f->ledger, &(struct ledger_query){AUDITS_BY_ID, "id", .oldest_first = true},
                append_again, f);
    assert_int_equal(count_of(f, AUDITS_BY_ID, "id"), 2200);
}

static bool follow_link(void *context, const Cubby__Event *event, struct bytes packed)
{
    struct digest_hex *link = context;
    assert_string_equal(event->previous, link->text);
    struct digest digest = digest_of(packed);
    *link = digest_hex(&digest);
    return true;
}

static void decisions_form_a_hash_chain_across_restarts(void **state)
{
    struct fixture *f = *state;
    for (int i = 0; i < 4; i++) {
        append(f, decision_event(&f->arena, "revoke"));
        append(f, fetch_event(&f->arena, "id"));
        if (i % 2)
            reopen_ledger(f);
    }
    struct digest_hex link = {0};
    ledger_walk(f->ledger, &(struct ledger_query){DECISIONS, .oldest_first = true}, follow_link,
                &link);
    Cubby__Event *next = decision_event(&f->arena, "release");
    append(f, next);
    assert_string_equal(next->previous, link.text);
    assert_int_equal(count_of(f, DECISIONS, NULL), 5);
    assert_false(ledger_lost_decisions(f->ledger));
}

static void history_goes_after_the_retention_and_decisions_stay(void **state)
{
    struct fixture *f = *state;
    uint64_t old = append(f, write_event(&f->arena, 1));
    uint64_t decision = append(f, decision_event(&f->arena, "revoke"));
    const char *segment = newest_segment(f);
    close_ledger(f);
    assert_non_null(f->ledger = ledger_open(f->dir, 20, &f->err));
    while (file_exists(segment))
        clock_sleep_ms(10);
    assert_int_equal(count_of(f, WRITES, NULL), 0);
    reopen_ledger(f);
    assert_true(append(f, write_event(&f->arena, 2)) > decision);
    assert_int_equal(count_of(f, WRITES, NULL), 1);
    assert_null(ledger_get(f->ledger, old, &f->arena));
    assert_non_null(ledger_get(f->ledger, decision, &f->arena));
}

struct crowd {
    struct ledger *ledger;
    atomic_uint next, wrong;
};

static void append_and_look(void *context)
{
    struct crowd *crowd = context;
    for (unsigned number; (number = crowd->next++) < 12000;) {
        AUTO(arena) arena = {0};
        const char *id = arena_printf(&arena, "id-%u", number);
        enum ledger_index index = number % 40 == 0 ? WRITES_BY_ID
                                  : number % 4     ? AUDITS_BY_ID
                                                   : FETCHES_BY_ID;
        Cubby__Event *event = index == WRITES_BY_ID   ? write_event(&arena, number)
                              : index == AUDITS_BY_ID ? audit_event(&arena, id)
                                                      : fetch_event(&arena, id);
        bool appended = ledger_append(crowd->ledger, event, NULL);
        const Cubby__Event *seen = ledger_latest(crowd->ledger, index, id, &arena);
        crowd->wrong += !appended || !seen || seen->serial != event->serial;
    }
}

static void every_thread_sees_its_event_while_batches_are_committed(void **state)
{
    struct fixture *f = *state;
    struct crowd crowd = {f->ledger};
    struct thread_group crew = {0};
    for (int i = 0; i < 8; i++)
        assert_true(thread_group_start(&crew, append_and_look, &crowd, &f->err));
    thread_group_join(&crew);
    assert_int_equal(crowd.wrong, 0);
    assert_int_equal(count_of(f, WRITES, NULL), 300);
}

/* The rebuild cannot read a segment that is a pipe, until the test opens its other end. */
static void appending_and_quick_queries_go_on_during_a_rebuild(void **state)
{
    struct fixture *f = *state;
    uint64_t old = append(f, write_event(&f->arena, 1));
    close_ledger(f);
    const char *pipe = ledger_path(f, "history/0000000000000001");
    assert_true(unlink(ledger_path(f, "index")) == 0 && mkfifo(pipe, 0600) == 0);
    reopen_ledger(f);
    assert_false(ledger_await_index(f->ledger, 0, &f->err));
    assert_int_equal(f->err.code, ERR_UNAVAILABLE);

    /* These have more rows than wait in memory. */
    uint64_t audit = 0, fetch = append(f, fetch_event(&f->arena, "id-1"));
    for (int i = 0; i < 10000; i++)
        audit = append(f, audit_event(&f->arena, "id-1"));
    struct ledger_query query = {AUDITS_BY_ID, "id-1", .at_once = true};
    assert_int_equal(ledger_first(f->ledger, &query, &f->arena)->serial, audit);
    query.index = FETCHES_BY_ID;
    assert_int_equal(ledger_first(f->ledger, &query, &f->arena)->serial, fetch);
    assert_string_equal(ledger_get(f->ledger, old, &f->arena)->write->id, "id-1");
    assert_null(ledger_get(f->ledger, old - 1, &f->arena));

    AUTO_CLOSE int other_end = open(pipe, O_WRONLY | O_CLOEXEC);
    assert_int_equal(unlink(pipe), 0);
    close_at(&other_end);
    assert_int_equal(count_of(f, AUDITS_BY_ID, "id-1"), 10000);
    assert_int_equal(count_of(f, WRITES, NULL), 1);
    assert_true(ledger_await_index(f->ledger, 0, &f->err));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_index_answers_from_memory_from_its_file_and_after_a_rebuild),
        TEST(walks_keep_their_order_and_limits_across_pages),
        TEST(appending_and_quick_queries_go_on_during_a_rebuild),
        TEST(a_visitor_may_query_and_append),
        TEST(decisions_form_a_hash_chain_across_restarts),
        TEST(history_goes_after_the_retention_and_decisions_stay),
        TEST(every_thread_sees_its_event_while_batches_are_committed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
