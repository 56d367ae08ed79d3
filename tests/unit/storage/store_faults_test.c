/* A store with damaged blobs or no room, and what fsck says of it. */
#include "support.h"

#include "common/path.h"
#include "storage/store/store.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

struct witness {
    struct store *store;
    unsigned told;
};

static const char *add(struct fixture *f, struct store *store, const char *text,
                       struct digest *digest)
{
    *digest = digest_of(bytes_of(text));
    struct digests blobs = digests_one(digest);
    assert_true(store_add(store, digest, ENCODING_PLAIN, bytes_of(text), NULL));
    assert_true(store_put(store, (struct entry_key){digest->hash, ""}, bytes_of(text), &blobs, NULL,
                          NULL, NULL));
    const char *hex = arena_strdup(&f->arena, digest_hex(digest).text);
    return arena_printf(&f->arena, "%s/blobs/%.2s/%s-%" PRIu64, f->top, hex, hex, digest->size);
}

static bool has_entry(struct fixture *f, struct store *store, const struct digest *digest)
{
    struct bytes value;
    return store_peek(store, (struct entry_key){digest->hash, ""}, &f->arena, &value);
}

/* It takes the store's locks, and would hang if one were held. */
static void tell(void *context, const struct digest *blob, const char *cause)
{
    struct witness *witness = context;
    struct digest other = digest_of(bytes_of(cause));
    witness->told++;
    store_remove(witness->store, (struct entry_key){blob->hash, "other"});
    assert_true(store_add(witness->store, &other, ENCODING_PLAIN, bytes_of(cause), NULL));
}

static bool always(void *context, struct bytes existing)
{
    return !context || existing.size;
}

static void each_damaged_blob_is_told_of_once_with_no_lock_held(void **state)
{
    struct fixture *f = *state;
    struct store *store = store_open(f->top, 0, NULL);
    struct witness witness = {store, 0};
    store_on_damage(store, tell, &witness);
    struct digest flipped, cut, replaced;
    flip_bit(add(f, store, "flipped", &flipped), 40, 0);
    assert_int_equal(truncate(add(f, store, "cut", &cut), 33), 0);
    assert_int_equal(truncate(add(f, store, "replaced", &replaced), 33), 0);
    for (int i = 0; i < 2; i++) {
        struct bytes data;
        assert_false(store_read(store, &flipped, ENCODING_PLAIN, &f->arena, &data, NULL));
        assert_false(has_entry(f, store, &cut));
        assert_true(store_put(store, (struct entry_key){replaced.hash, ""}, bytes_of("new"),
                              &(struct digests){0}, always, NULL, NULL));
        assert_int_equal(witness.told, 3);
    }
    store_close(store);
}

static void peeking_is_no_use_and_a_removed_entry_stays_away(void **state)
{
    struct fixture *f = *state;
    struct store *store = store_open(f->top, 0, NULL);
    struct digest oldest, middle, removed;
    add(f, store, "oldest", &oldest);
    add(f, store, "middle", &middle);
    add(f, store, "removed", &removed);
    store_sync(store);
    assert_true(has_entry(f, store, &oldest));
    store_remove(store, (struct entry_key){removed.hash, ""});
    assert_false(has_entry(f, store, &removed));
    store_close(store);
    store = store_open(f->top, 11000, NULL);
    store_sync(store);
    assert_false(has_entry(f, store, &oldest) || has_entry(f, store, &removed));
    assert_true(has_entry(f, store, &middle) && store_has(store, &removed));
    store_close(store);
}

static void changes_wait_for_room_on_a_full_disk_up_to_a_limit(void **state)
{
    struct fixture *f = *state;
    struct store *store = store_open(f->top, 0, NULL);
    struct digest removed, added;
    add(f, store, "removed", &removed);
    store_sync(store);
    limit_file_size(8192);
    store_remove(store, (struct entry_key){removed.hash, ""});
    add(f, store, "added", &added);
    store_sync(store);
    bool seen = has_entry(f, store, &added) && !has_entry(f, store, &removed);
    struct bytes large = {arena_alloc(&f->arena, 1 << 20), 1 << 20};
    uint8_t hash[HASH_SIZE] = {0};
    while (++hash[0] < 100 && store_put(store, (struct entry_key){hash, ""}, large,
                                        &(struct digests){0}, NULL, NULL, &f->err))
        store_sync(store);
    limit_file_size(0);
    assert_true(seen);
    assert_non_null(strstr(f->err.message, "File too large"));
    store_close(store);
    assert_int_equal(problems_in(f->top, NULL), 0);
    store = store_open(f->top, 0, NULL);
    assert_true(has_entry(f, store, &added) && !has_entry(f, store, &removed));
    store_close(store);
}

static void fsck_finds_a_flipped_bit_anywhere_in_a_blob_or_pinned_file(void **state)
{
    struct fixture *f = *state;
    struct store *store = store_open(f->top, 0, NULL);
    struct digest digest;
    const char *blob = add(f, store, "contents", &digest);
    store_close(store);
    const char *evidence = path_join(&f->arena, f->top, "evidence");
    const char *pinned = path_join(&f->arena, evidence, digest_hex(&digest).text);
    assert_true(dir_make(evidence, 0700, NULL) &&
                file_write(pinned, bytes_of("contents"), 0600, NULL));
    assert_int_equal(problems_in(f->top, NULL), 0);
    flip_bit(pinned, 0, 0);
    for (size_t offset = 8; offset < size_of(blob); offset++) {
        flip_bit(blob, offset, 1);
        assert_int_equal(problems_in(f->top, NULL), 2);
        flip_bit(blob, offset, 1);
    }
    flip_bit(blob, 0, 0);
    size_t repaired;
    assert_int_equal(problems_in(f->top, &repaired), 0);
    assert_int_equal(repaired, 2);
    assert_int_equal(problems_in(f->top, NULL), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up_closed, fixture_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_damaged_blob_is_told_of_once_with_no_lock_held),
        TEST(peeking_is_no_use_and_a_removed_entry_stays_away),
        TEST(changes_wait_for_room_on_a_full_disk_up_to_a_limit),
        TEST(fsck_finds_a_flipped_bit_anywhere_in_a_blob_or_pinned_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
