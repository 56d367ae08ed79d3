/* The folder of builds, and what is made of a build's calls. */
#include "support.h"

#include "common/clock.h"
#include "common/path.h"
#include "proto/builds/formats.h"
#include "proto/builds/summary.h"
#include "proto/builds/timeline.h"
#include "server/core/build_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_US INT64_C(1700000000000000)

static const struct build_limits ample = {UINT64_MAX, SIZE_MAX, INT64_MAX};

static Cubby__BuildCall *call_of(struct arena *arena, const char *outcome, int64_t offset_ms,
                                 uint64_t duration_ms, const char *const *causes)
{
    Cubby__BuildCall *call = message_new(arena, &cubby__build_call__descriptor);
    call->outcome = (char *)outcome;
    call->source = "a.cu";
    call->started_us = START_US + offset_ms * 1000;
    call->duration_us = duration_ms * 1000;
    for (; *causes; causes++) {
        Cubby__RootCause *cause = message_new(arena, &cubby__root_cause__descriptor);
        cause->text = (char *)*causes;
        MESSAGE_ADD(arena, call, causes, cause);
    }
    return call;
}

static void add_call(struct build_store *store, const char *name, const char *writer,
                     Cubby__BuildCall *call)
{
    Cubby__Build about = CUBBY__BUILD__INIT;
    about.name = (char *)name;
    about.writer = (char *)writer;
    build_store_add(store, &(struct build_addition){name, *name ? 0 : 1000, &about, call});
}

static void add(struct world *world, struct build_store *store, const char *name, int64_t offset_ms)
{
    add_call(store, name, "", call_of(&world->arena, "hit", offset_ms, 1, LIST(NULL)));
}

struct listing {
    struct arena *arena;
    struct strings ids, descriptions;
};

static void describe(void *context, const Cubby__BuildRecord *head)
{
    const Cubby__Build *build = head->build;
    struct listing *listing = context;
    strings_push(listing->arena, &listing->ids, arena_strdup(listing->arena, build->id));
    strings_push(listing->arena, &listing->descriptions,
                 arena_printf(listing->arena, "%s:%d", build->name, (int)build->calls));
}

static const char *listed(struct world *world, struct build_store *store)
{
    struct listing listing = {&world->arena};
    build_store_list(store, describe, &listing);
    return strings_join(&world->arena, &listing.descriptions, " ");
}

static struct build_file latest(struct world *world, struct build_store *store)
{
    struct listing listing = {&world->arena};
    AUTO(buf) contents = {0};
    struct build_file file;
    build_store_list(store, describe, &listing);
    assert_true(build_store_read(store, listing.ids.items[0], &contents, &world->err));
    assert_true(build_file_read(&world->arena, buf_bytes(&contents), &file, &world->err));
    return file;
}

static void builds_keep_their_calls_and_their_order_through_a_restart(void **state)
{
    struct world *world = *state;
    struct build_store *store = build_store_open(world->dir, ample);
    for (int i = 0; i < 5; i++)
        add(world, store, i % 2 ? "odd" : "even", i);
    add(world, store, "", 10);
    add(world, store, "", 900);
    add(world, store, "", 5000);
    build_store_close(store);

    store = build_store_open(world->dir, ample);
    add(world, store, "odd", 9000);
    assert_string_equal(listed(world, store), "odd:3 :1 :2 even:3");
    struct build_file file = latest(world, store);
    assert_int_equal(file.calls.count, 3);
    assert_int_equal(file.head->build->ended_ms - file.head->build->started_ms, 9000);

    /* A request that is repeated, and a call that could overflow a sum. */
    add_call(store, "odd", "", file.calls.items[2]);
    add_call(store, "odd", "", call_of(&world->arena, "hit", 0, UINT64_MAX / 1000, LIST(NULL)));
    add_call(store, "odd", "", call_of(&world->arena, "\"><b>", 0, 1, LIST(NULL)));
    assert_int_equal(latest(world, store).head->build->calls, 3);
    build_store_close(store);
}

static void a_cut_or_a_flipped_bit_anywhere_leaves_a_folder_that_works(void **state)
{
    struct world *world = *state;
    struct build_store *store = build_store_open(world->dir, ample);
    for (int i = 0; i < 3; i++)
        add(world, store, "b", i);
    const char *path = path_join(&world->arena, world->dir, latest(world, store).head->build->id);
    build_store_close(store);
    AUTO(buf) whole = {0};
    assert_true(file_read(path, &whole, &world->err));

    size_t most_after_cut = 0;
    for (size_t at = 0; at < 2 * whole.size; at++) {
        bool cuts = at < whole.size;
        char *damaged = arena_copy(&world->arena, whole.data, whole.size);
        damaged[cuts ? at : at - whole.size] ^= 4;
        assert_true(tree_remove(world->dir) && dir_make(world->dir, 0700, &world->err) &&
                    file_write(path, (struct bytes){damaged, cuts ? at : whole.size}, 0600, NULL));
        store = build_store_open(world->dir, ample);
        add(world, store, "b", 10);
        struct build_file file = latest(world, store);
        assert_in_range(file.head->build->calls, 1, 4);
        if (cuts) {
            assert_int_equal(file.calls.count, file.head->build->calls);
            assert_true(file.calls.count >= most_after_cut);
            most_after_cut = file.calls.count;
        }
        build_store_close(store);
    }
    assert_int_equal(most_after_cut, 4);
}

static void the_writer_with_the_most_loses_its_oldest_build(void **state)
{
    struct world *world = *state;
    struct build_store *store =
        build_store_open(world->dir, (struct build_limits){UINT64_MAX, 3, INT64_MAX});
    for (const char *const *name = LIST("ann", "bob1", "bob2", "bob3", "bob4"); *name; name++)
        add_call(store, *name, **name == 'a' ? "ann" : "bob",
                 call_of(&world->arena, "hit", 0, 1, LIST(NULL)));
    assert_string_equal(listed(world, store), "bob4:1 bob3:1 ann:1");
    build_store_close(store);

    struct strings names;
    store = build_store_open(world->dir, (struct build_limits){UINT64_MAX, 3, 60000});
    build_store_expire(store, clock_wall_ms());
    assert_true(dir_list(&world->arena, world->dir, &names, NULL) && names.count == 3);
    build_store_expire(store, clock_wall_ms() + 61000);
    assert_string_equal(listed(world, store), "");
    assert_true(dir_list(&world->arena, world->dir, &names, NULL) && !names.count);
    build_store_close(store);
}

static void a_build_from_the_future_does_not_stay_the_latest(void **state)
{
    struct world *world = *state;
    struct build_store *store = build_store_open(world->dir, ample);
    add(world, store, "ahead", 1000);
    const char *path = path_join(&world->arena, world->dir, latest(world, store).head->build->id);
    build_store_close(store);
    struct timespec ahead = {.tv_sec = clock_wall_ms() / 1000 + 3600};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){ahead, ahead}, 0), 0);

    store = build_store_open(world->dir, ample);
    add(world, store, "after", 0);
    build_store_close(store);
    store = build_store_open(world->dir, ample);
    assert_string_equal(listed(world, store), "after:1 ahead:1");
    build_store_close(store);
    store = build_store_open(world->dir, (struct build_limits){UINT64_MAX, SIZE_MAX, 60000});
    build_store_expire(store, clock_wall_ms() + 61000);
    assert_string_equal(listed(world, store), "");
    build_store_close(store);
}

static void a_build_beyond_the_limit_is_counted_and_says_so(void **state)
{
    struct world *world = *state;
    struct build_store *store = build_store_open(world->dir, ample);
    Cubby__BuildCall *call = call_of(&world->arena, "miss", 0, 1, LIST(NULL));
    call->output = memset(arena_alloc(&world->arena, MIB + 1), 'o', MIB);
    for (int i = 0; i < 20; i++, call->number = 0)
        add_call(store, "large", "", call);
    build_store_close(store);
    store = build_store_open(world->dir, ample);
    struct build_file file = latest(world, store);
    assert_int_equal(file.head->build->misses, 20);
    assert_int_equal(summary_of(&world->arena, &file)->unlisted, 5);
    build_store_close(store);
}

static struct build_file file_of(struct arena *arena)
{
    struct build_file file = {message_new(arena, &cubby__build_record__descriptor)};
    file.head->build = message_new(arena, &cubby__build__descriptor);
    return file;
}

static void each_miss_counts_once_under_its_widest_cause(void **state)
{
    struct arena *arena = &((struct world *)*state)->arena;
    struct build_file file = file_of(arena);
    PUSH(arena, &file.calls, call_of(arena, "miss", 0, 10, LIST("a.cu", "rare.h", "common.h")));
    PUSH(arena, &file.calls, call_of(arena, "partial", 0, 20, LIST("common.h")));
    PUSH(arena, &file.calls, call_of(arena, "miss", 0, 50, LIST("c.cu", "other.h")));
    PUSH(arena, &file.calls, call_of(arena, "bypass", 0, 70, LIST("common.h")));
    const Cubby__BuildSummary *summary = summary_of(arena, &file);
    assert_int_equal(summary->n_causes, 2);
    assert_string_equal(summary->causes[0]->text, "c.cu");
    assert_string_equal(summary->causes[1]->text, "common.h");
    assert_int_equal(summary->causes[1]->calls, 2);
    assert_int_equal(summary->causes[1]->duration_ms, 30);
    assert_int_equal(summary->passed_through[0]->duration_ms, 70);
}

static void a_long_table_and_a_long_timeline_say_what_they_leave_out(void **state)
{
    struct arena *arena = &((struct world *)*state)->arena;
    struct build_file file = file_of(arena);
    for (int i = 0; i < 4000; i++)
        PUSH(arena, &file.calls,
             call_of(arena, "miss", i * 10, 75, LIST(arena_printf(arena, "%d.h changed", i))));
    const Cubby__Page__Timeline *timeline = timeline_of(arena, &file);
    assert_int_equal(timeline->lanes, 8);
    assert_non_null(strstr(timeline->note, "3000 of 4000"));
    AUTO(buf) text = {0};
    summary_format_named("text", NULL)->write(arena, &file, &text);
    assert_non_null(strstr(buf_text(&text), "3991 other causes    3991  4 min 59 s"));
}

static void the_sample_of_the_first_format_opens_whole(void **state)
{
    struct world *world = *state;
    struct strings names;
    AUTO(buf) sample = {0};
    assert_true(dir_list(&world->arena, SAMPLES_DIR "/builds", &names, NULL) && names.count == 1);
    assert_true(
        file_read(path_join(&world->arena, SAMPLES_DIR "/builds", *names.items), &sample, NULL) &&
        file_write(path_join(&world->arena, world->dir, *names.items), buf_bytes(&sample), 0600,
                   NULL));
    struct build_store *store = build_store_open(world->dir, ample);
    assert_string_equal(listed(world, store), "sample:4");
    struct build_file file = latest(world, store);
    const Cubby__BuildSummary *summary = summary_of(&world->arena, &file);
    assert_int_equal(file.head->build->hits, 1);
    assert_int_equal(summary->unlisted, 0);
    assert_string_equal(summary->passed_through[0]->cause, "link");
    assert_int_equal(summary->n_causes, 2);
    assert_int_equal(summary->n_steps, 3);
    build_store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(builds_keep_their_calls_and_their_order_through_a_restart),
        TEST(a_cut_or_a_flipped_bit_anywhere_leaves_a_folder_that_works),
        TEST(the_writer_with_the_most_loses_its_oldest_build),
        TEST(a_build_from_the_future_does_not_stay_the_latest),
        TEST(a_build_beyond_the_limit_is_counted_and_says_so),
        TEST(each_miss_counts_once_under_its_widest_cause),
        TEST(a_long_table_and_a_long_timeline_say_what_they_leave_out),
        TEST(the_sample_of_the_first_format_opens_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
