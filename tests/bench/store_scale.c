/* Measures a store of a million entries. It needs 2 GiB in /tmp. */
#include "common/clock.h"
#include "common/path.h"
#include "common/sync.h"
#include "storage/store/store.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SMALL = 100000,
    LARGE = 1000000,
    BLOBS = 10000, /* Entries share them. */
    LOOKUPS = 20000,
    PASSES = 9,
};

struct times {
    int64_t *items;
    size_t count, capacity;
};

static void must(bool done, const struct error *err)
{
    if (done)
        return;
    fprintf(stderr, "store_scale: %s\n", err->message);
    exit(1);
}

static struct bytes bytes_in(const uint64_t *number)
{
    return (struct bytes){(const char *)number, sizeof *number};
}

static struct store *open_store(const char *dir)
{
    struct error err = {0};
    struct store *store = store_open(dir, 0, &err);
    must(store, &err);
    return store;
}

static void fill(const char *dir, uint64_t count)
{
    struct error err = {0};
    struct store *store = open_store(dir);
    const char value[200] = {0};
    for (uint64_t i = 0; i < count; i++) {
        uint64_t shared = i % BLOBS;
        struct digest key = digest_of(bytes_in(&i)), blob = digest_of(bytes_in(&shared));
        struct digests blobs = digests_one(&blob);
        must((i >= BLOBS || store_add(store, &blob, ENCODING_PLAIN, bytes_in(&shared), &err)) &&
                 store_put(store, (struct entry_key){key.hash, ""},
                           (struct bytes){value, sizeof value}, &blobs, NULL, NULL, &err),
             &err);
    }
    store_close(store);
}

/* Times hits on random entries from `first` up to `end`. */
static void look_up(struct store *store, uint64_t first, uint64_t end, struct arena *arena,
                    struct times *times)
{
    for (int i = 0; i < LOOKUPS; i++) {
        AUTO(arena) scratch = {0};
        uint64_t number = first + (uint64_t)random() % (end - first);
        struct digest key = digest_of(bytes_in(&number));
        struct bytes value;
        int64_t start = clock_wall_ns();
        if (store_get(store, (struct entry_key){key.hash, ""}, &scratch, &value))
            PUSH(arena, times, clock_wall_ns() - start);
    }
}

static int compare_times(const void *left, const void *right)
{
    int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
    return (difference > 0) - (difference < 0);
}

static void print_times(const char *what, struct times *times)
{
    must(times->count, &(struct error){.message = "no look-up was a hit"});
    qsort(times->items, times->count, sizeof *times->items, compare_times);
    int64_t median = times->items[times->count / 2], tail = times->items[times->count * 99 / 100];
    printf("%s\tmedian\t%.1f\tus\n", what, (double)median / 1e3);
    printf("%s\t99th percentile\t%.1f\tus\n", what, (double)tail / 1e3);
    printf("%s\tworst\t%.1f\tms\n", what, (double)times->items[times->count - 1] / 1e6);
}

struct eviction {
    struct store *store;
    atomic_bool done;
};

static void overfill(void *context)
{
    struct eviction *eviction = context;
    store_set_limit(eviction->store, store_usage(eviction->store).size - 1);
    store_sync(eviction->store);
    eviction->done = true;
}

static void measure_stores(struct arena *arena, const char *top)
{
    const char *small_dir = path_join(arena, top, "small"), *dir = path_join(arena, top, "large");
    fill(small_dir, SMALL);
    fill(dir, LARGE);
    struct store *small = open_store(small_dir);
    int64_t start = clock_steady_ms();
    struct store *large = open_store(dir);
    printf("1,000,000 entries\topening\t%d\tms\n", (int)(clock_steady_ms() - start));
    clock_sleep_ms(10);
    store_sync(large);
    printf("1,000,000 entries\tbackground check\t%d\tms\n", (int)(clock_steady_ms() - start));

    struct times at_small = {0}, at_large = {0}, evicting = {0};
    for (int pass = 0; pass < PASSES; pass++) {
        look_up(small, 0, SMALL, arena, &at_small);
        store_sync(small);
        look_up(large, 0, LARGE, arena, &at_large);
        store_sync(large);
    }
    print_times("hits at 100,000", &at_small);
    print_times("hits at 1,000,000", &at_large);

    struct error err = {0};
    struct thread_group crew = {0};
    struct eviction eviction = {.store = large};
    start = clock_steady_ms();
    must(thread_group_start(&crew, overfill, &eviction, &err), &err);
    while (!eviction.done)
        look_up(large, LARGE - LOOKUPS, LARGE, arena, &evicting);
    thread_group_join(&crew);
    printf("1,000,000 entries\tevicting %d\t%d\tms\n", (int)store_usage(large).evicted,
           (int)(clock_steady_ms() - start));
    print_times("hits during that eviction", &evicting);
    must(!store_usage(large).resets, &(struct error){.message = "the index was found damaged"});
    store_close(small);
    store_close(large);
}

int main(void)
{
    AUTO(arena) arena = {0};
    const char *top = mkdtemp(arena_strdup(&arena, "/tmp/cubby-scale-XXXXXX"));
    must(top, &(struct error){.message = "cannot create a folder in /tmp"});
    setlinebuf(stdout);
    measure_stores(&arena, top);
    return !tree_remove(top);
}
