#include "storage/store/store.h"

#include "common/clock.h"
#include "common/path.h"
#include "common/sync.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    KIB = 1024,
    MIB = 1024 * 1024
};

struct fixture {
    struct arena arena;
    const char *dir;
    struct store *store;
    struct error err;
};

static int set_up(void **state)
{
    struct fixture *f = *state = xcalloc(1, sizeof *f);
    f->dir = mkdtemp(arena_strdup(&f->arena, "/tmp/cubby-store-XXXXXX"));
    f->store = store_open(f->dir, 0, &f->err);
    return !f->store;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    store_close(f->store);
    tree_remove(f->dir);
    arena_release(&f->arena);
    free(f);
    return 0;
}

static void reopen(struct fixture *f)
{
    store_close(f->store);
    assert_non_null(f->store = store_open(f->dir, 0, &f->err));
}

/* Bytes that do not compress, and differ with the seed. */
static struct bytes noise(struct arena *arena, uint64_t seed, size_t size)
{
    char *data = arena_alloc(arena, size);
    uint64_t state = seed * 0x9e3779b97f4a7c15 + 1;
    for (size_t i = 0; i < size; i++)
        data[i] = (char)((state = state * 6364136223846793005 + 1442695040888963407) >> 56);
    return (struct bytes){data, size};
}

static struct digest add(struct fixture *f, struct bytes data)
{
    struct digest digest = digest_of(data);
    assert_true(store_add(f->store, &digest, ENCODING_PLAIN, data, &f->err));
    return digest;
}

static bool reads_as(struct fixture *f, const struct digest *digest, struct bytes expected)
{
    struct bytes data;
    return store_read(f->store, digest, ENCODING_PLAIN, &f->arena, &data, &f->err) &&
           bytes_equal(data, expected);
}

static const char *file_of(struct fixture *f, const struct digest *digest)
{
    struct digest_hex hex = digest_hex(digest);
    return arena_printf(&f->arena, "%s/blobs/%.2s/%s-%zu", f->dir, hex.text, hex.text,
                        (size_t)digest->size);
}

static struct entry_key key(struct fixture *f, const char *name, const char *scope)
{
    struct digest digest = digest_of(bytes_of(name));
    return (struct entry_key){(const uint8_t *)arena_copy(&f->arena, digest.hash, HASH_SIZE),
                              scope};
}

static void put(struct fixture *f, const char *name, const char *value, const struct digest *blob)
{
    struct digests blobs = blob ? digests_one(blob) : (struct digests){0};
    assert_true(
        store_put(f->store, key(f, name, ""), bytes_of(value), &blobs, NULL, NULL, &f->err));
}

static const char *get(struct fixture *f, const char *name, const char *scope)
{
    struct bytes value;
    return store_get(f->store, key(f, name, scope), &f->arena, &value) ? value.data : "miss";
}

static void blobs_of_every_size_come_back_before_and_after_a_restart(void **state)
{
    struct fixture *f = *state;
    static const size_t sizes[] = {0, 1, 4096, 120 * KIB, 128 * KIB + 1, MIB, 3 * MIB + 7};
    for (int round = 0; round < 2; round++, reopen(f))
        for (size_t i = 0; i < COUNT(sizes); i++) {
            struct bytes data = noise(&f->arena, i, sizes[i]);
            struct digest digest = round ? digest_of(data) : add(f, data);
            assert_true(store_has(f->store, &digest));
            assert_true(reads_as(f, &digest, data));

            AUTO_CLOSE int fd = memfd_create("copy", MFD_CLOEXEC);
            struct digest copied;
            assert_true(store_read_to_fd(f->store, &digest, fd, &f->err));
            assert_true(digest_of_fd(fd, &copied, &f->err) && digest_equal(&copied, &digest));
        }
}

static void contents_that_do_not_match_their_digest_are_refused(void **state)
{
    struct fixture *f = *state;
    struct digest digest = digest_of(bytes_of("right"));
    static const char *const wrong[] = {"wrong", "righ", "righto", ""};
    for (size_t i = 0; i < COUNT(wrong); i++)
        for (enum encoding encoding = ENCODING_PLAIN; encoding <= ENCODING_ZSTD; encoding++) {
            assert_false(store_add(f->store, &digest, encoding, bytes_of(wrong[i]), &f->err));
            assert_int_equal(f->err.code, ERR_CORRUPT);
        }
    assert_false(store_has(f->store, &digest));
    struct strings drafts;
    assert_true(dir_list(&f->arena, path_join(&f->arena, f->dir, "drafts"), &drafts, &f->err));
    assert_int_equal(drafts.count, 0);
}

static void zstd_input_is_verified_and_kept_as_it_came(void **state)
{
    struct fixture *f = *state;
    struct bytes plain = {arena_alloc(&f->arena, MIB), MIB}, packed, back;
    char *frames = arena_alloc(&f->arena, KIB);
    size_t half = ZSTD_compress(frames, KIB / 2, plain.data, MIB / 2, 1);
    memcpy(frames + half, frames, half);
    packed = (struct bytes){frames, 2 * half};
    struct digest digest = digest_of(plain), smaller = digest_of((struct bytes){plain.data, KIB});

    assert_false(store_add(f->store, &smaller, ENCODING_ZSTD, packed, &f->err));
    assert_false(
        store_add(f->store, &digest, ENCODING_ZSTD, (struct bytes){frames, 2 * half - 1}, &f->err));
    assert_true(store_add(f->store, &digest, ENCODING_ZSTD, packed, &f->err));
    assert_true(reads_as(f, &digest, plain));
    assert_true(store_read(f->store, &digest, ENCODING_ZSTD, &f->arena, &back, &f->err));
    assert_true(bytes_equal(back, packed));
}

static void a_flipped_bit_anywhere_never_gives_wrong_bytes(void **state)
{
    struct fixture *f = *state;
    struct bytes data = noise(&f->arena, 1, 200 * KIB);
    static const off_t places[] = {0, 3, 8, 16, 24, 33, 40, 1000, 130 * KIB, 200 * KIB + 30};
    for (size_t i = 0; i < COUNT(places); i++) {
        struct digest digest = add(f, data);
        put(f, "entry", "value", &digest);
        AUTO_CLOSE int fd = open(file_of(f, &digest), O_RDWR);
        char byte = 0;
        assert_int_equal(pread(fd, &byte, 1, places[i]), 1);
        byte ^= 4;
        assert_int_equal(pwrite(fd, &byte, 1, places[i]), 1);

        assert_false(reads_as(f, &digest, data));
        assert_int_equal(f->err.code, ERR_CORRUPT);
        assert_false(file_exists(file_of(f, &digest)));
        assert_string_equal(get(f, "entry", ""), "miss");
    }
    assert_int_equal(store_usage(f->store).damaged, COUNT(places));
}

static void an_entry_exists_only_while_its_blobs_do(void **state)
{
    struct fixture *f = *state;
    struct bytes data = noise(&f->arena, 1, KIB);
    struct digest digest = digest_of(data);
    struct digests blobs = digests_one(&digest);
    assert_false(store_put(f->store, key(f, "a", ""), data, &blobs, NULL, NULL, &f->err));
    assert_int_equal(f->err.code, ERR_NOT_FOUND);

    add(f, data);
    put(f, "a", "value", &digest);
    assert_string_equal(get(f, "a", ""), "value");
    assert_string_equal(get(f, "a", "other scope"), "miss");
    assert_int_equal(truncate(file_of(f, &digest), 100), 0);
    assert_string_equal(get(f, "a", ""), "miss");
    add(f, data);
    assert_string_equal(get(f, "a", ""), "value");
    assert_int_equal(unlink(file_of(f, &digest)), 0);
    assert_string_equal(get(f, "a", ""), "miss");
}

static void eviction_takes_the_least_recently_used_and_a_hit_refreshes_blobs(void **state)
{
    struct fixture *f = *state;
    store_set_limit(f->store, MIB);
    struct digest used = add(f, noise(&f->arena, 1, 64 * KIB));
    struct digest unused = add(f, noise(&f->arena, 2, 64 * KIB));
    put(f, "used", "kept", &used);
    put(f, "unused", "lost", &unused);
    for (uint64_t seed = 3; seed < 50; seed++) {
        add(f, noise(&f->arena, seed, 64 * KIB));
        assert_string_equal(get(f, "used", ""), "kept");
        store_sync(f->store);
        assert_in_range(store_usage(f->store).size, 1, MIB);
    }
    assert_true(store_usage(f->store).size > MIB / 2);
    assert_string_equal(get(f, "unused", ""), "miss");
    assert_false(file_exists(file_of(f, &unused)));

    struct bytes huge = noise(&f->arena, 0, 2 * MIB);
    struct digest digest = digest_of(huge);
    assert_false(store_add(f->store, &digest, ENCODING_PLAIN, huge, &f->err));
    assert_int_equal(f->err.code, ERR_LIMIT);
}

static void clearing_leaves_only_the_state(void **state)
{
    struct fixture *f = *state;
    struct digest digest = add(f, bytes_of("blob"));
    put(f, "a", "value", &digest);
    store_put_state(f->store, "name", bytes_of("kept"));
    store_clear(f->store);
    reopen(f);
    struct store_usage usage = store_usage(f->store);
    assert_int_equal(usage.size + usage.entries + usage.blobs, 0);
    assert_false(file_exists(file_of(f, &digest)));
    AUTO(buf) value = {0};
    assert_true(store_get_state(f->store, "name", &value));
    assert_string_equal(buf_text(&value), "kept");
}

static void expect_adoption(struct fixture *f, const struct digest *digest)
{
    for (int tries = 0; tries < 3000 && !store_has(f->store, digest); tries++)
        clock_sleep_ms(10);
    assert_true(store_has(f->store, digest));
}

static void blobs_of_a_killed_process_are_found_again(void **state)
{
    struct fixture *f = *state;
    struct bytes data = noise(&f->arena, 1, KIB);
    struct digest digest = digest_of(data);
    store_close(f->store);
    pid_t child = fork();
    if (!child) {
        struct store *store = store_open(f->dir, 0, NULL);
        _exit(!store || !store_add(store, &digest, ENCODING_PLAIN, data, NULL));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_non_null(f->store = store_open(f->dir, 0, &f->err));
    assert_int_equal(status, 0);
    expect_adoption(f, &digest);
    assert_true(reads_as(f, &digest, data));
}

static void a_file_that_is_no_index_is_set_aside(void **state)
{
    struct fixture *f = *state;
    struct digest digest = add(f, bytes_of("blob"));
    store_close(f->store);
    assert_true(file_write(path_join(&f->arena, f->dir, "index"), noise(&f->arena, 1, 64 * KIB),
                           0600, &f->err));
    assert_non_null(f->store = store_open(f->dir, 0, &f->err));
    assert_true(file_exists(path_join(&f->arena, f->dir, "index.damaged")));
    expect_adoption(f, &digest);
}

struct race {
    struct store *store;
    _Atomic unsigned wrong, hits, threads;
};

static void churn(void *context)
{
    struct race *race = context;
    for (uint64_t i = race->threads++, round = 0; round < 300; round++, i += 7) {
        AUTO(arena) arena = {0};
        struct error err = {0};
        struct bytes data = noise(&arena, i % 100, 16 * KIB), back;
        struct digest digest = digest_of(data);
        race->wrong += !store_add(race->store, &digest, ENCODING_PLAIN, data, &err);
        if (round % 50 == 0)
            store_sync(race->store);
        bool found = store_read(race->store, &digest, ENCODING_PLAIN, &arena, &back, &err);
        race->hits += found;
        race->wrong += found ? !bytes_equal(back, data) : err.code != ERR_NOT_FOUND;
    }
}

static void eviction_among_many_threads_keeps_files_and_index_in_step(void **state)
{
    struct fixture *f = *state;
    struct race race = {.store = f->store};
    struct thread_group crew = {0};
    store_set_limit(f->store, MIB / 2);
    for (int i = 0; i < 4; i++)
        assert_true(thread_group_start(&crew, churn, &race, &f->err));
    thread_group_join(&crew);
    store_sync(f->store);
    assert_int_equal(race.wrong, 0);
    assert_true(race.hits > 0);
    size_t files = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct digest digest = digest_of(noise(&f->arena, seed, 16 * KIB));
        files += file_exists(file_of(f, &digest));
    }
    assert_int_equal(files, store_usage(f->store).blobs);
    assert_true(store_usage(f->store).evicted > 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(blobs_of_every_size_come_back_before_and_after_a_restart),
        TEST(contents_that_do_not_match_their_digest_are_refused),
        TEST(zstd_input_is_verified_and_kept_as_it_came),
        TEST(a_flipped_bit_anywhere_never_gives_wrong_bytes),
        TEST(an_entry_exists_only_while_its_blobs_do),
        TEST(eviction_takes_the_least_recently_used_and_a_hit_refreshes_blobs),
        TEST(clearing_leaves_only_the_state),
        TEST(blobs_of_a_killed_process_are_found_again),
        TEST(a_file_that_is_no_index_is_set_aside),
        TEST(eviction_among_many_threads_keeps_files_and_index_in_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
