/* Uploads as patches: the server's method, and the daemon that makes them. */
#include "support.h"

#include "server/core/patch.h"

#include <zstd.h>

static struct bytes edited(struct world *world, struct bytes data, size_t at)
{
    char *copy = arena_copy(&world->arena, data.data, data.size);
    copy[at] ^= 1;
    return (struct bytes){copy, data.size};
}

static Cubby__PatchRequest__Item *item_of(struct world *world, struct bytes base, struct bytes blob)
{
    AUTO(buf) patch = {0};
    assert_true(patch_make(base, blob, SIZE_MAX, &patch, &world->err));
    Cubby__PatchRequest__Item *item =
        message_new(&world->arena, &cubby__patch_request__item__descriptor);
    item->hash = inlined_blob(world, blob)->hash;
    item->size = blob.size;
    item->base_hash = inlined_blob(world, base)->hash;
    item->base_size = base.size;
    item->patch =
        field_of((struct bytes){arena_copy(&world->arena, patch.data, patch.size), patch.size});
    return item;
}

static Cubby__PatchResponse *send_items(struct world *world, struct remote *remote,
                                        Cubby__PatchRequest__Item *item, size_t times)
{
    Cubby__PatchRequest request = CUBBY__PATCH_REQUEST__INIT;
    for (size_t i = 0; i < times; i++)
        MESSAGE_ADD(&world->arena, &request, items, item);
    return call(world, remote, METHOD_PATCH, &request, &cubby__patch_response__descriptor);
}

static void assert_stored(struct world *world, struct remote *remote, struct bytes blob)
{
    struct digest digest = digest_of(blob);
    assert_true(
        bytes_equal(download(world, remote, reapi_digest_of(&world->arena, &digest)), blob));
}

static void a_patch_gives_its_blob_here_and_upstream(void **state)
{
    struct world *world = *state;
    struct daemon *upstream = start_server(world, "upstream", NULL);
    struct remote *remote = connect_to(
        world, start_server(world, "server", LIST("--upstream", upstream->url)), NULL, NULL);
    struct bytes base = noise(world, 1, 12 * MIB), blob = edited(world, base, MIB);
    Cubby__PatchRequest__Item *item = item_of(world, base, blob);
    /* zstd 1.5.7 spends about 19 KiB on this. */
    assert_true(item->patch.len < (ZSTD_versionNumber() <= 10504 ? 4 : 24) * KIB);
    assert_int_equal(send_items(world, remote, item, 1)->n_unstored, 1);
    upload(world, remote, base);
    assert_int_equal(send_items(world, remote, item, 1)->n_unstored, 0);
    assert_stored(world, remote, blob);
    assert_stored(world, connect_to(world, upstream, NULL, NULL), blob);
}

static void a_wrong_patch_stores_nothing(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", NULL);
    struct remote *remote = connect_to(world, server, NULL, NULL);
    struct bytes base = noise(world, 1, 10 * KIB), blob = edited(world, base, 1);
    struct digest digest = digest_of(blob);
    upload(world, remote, base);
    Cubby__PatchRequest__Item *item = item_of(world, base, blob);
    item->patch = item_of(world, base, edited(world, base, 2))->patch;
    assert_null(send_items(world, remote, item, 1));
    ASSERT_ERROR(world, ERR_INVALID, "do not match");
    item->patch.len--;
    assert_null(send_items(world, remote, item, 1));
    ASSERT_ERROR(world, ERR_INVALID, "does not give its blob");
    item->size = PATCH_MAX_BLOB;
    assert_null(send_items(world, remote, item, PATCH_MAX_WORK / PATCH_MAX_BLOB));
    ASSERT_ERROR(world, ERR_INVALID, "exceed");
    item->size++;
    assert_null(send_items(world, remote, item, 1));
    ASSERT_ERROR(world, ERR_INVALID, "larger than");
    item->base_hash.len--;
    assert_null(send_items(world, remote, item, 1));
    ASSERT_ERROR(world, ERR_INVALID, "bytes of hash");
    assert_false(has_blob(world, remote, &digest));
    assert_int_equal(daemon_log_count(server, "report_opened"), 1);
}

static void upload_hinted(struct world *world, int fd, struct bytes data, bool inlined)
{
    struct digest digest = digest_of(data);
    Local__Blob *blob = inlined ? inlined_blob(world, data) : local_blob_of(&world->arena, &digest);
    blob->hint = field_of_text("role");
    Local__Blobs blobs = LOCAL__BLOBS__INIT;
    MESSAGE_ADD(&world->arena, &blobs, blobs, blob);
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_UPLOAD;
    request.upload = &blobs;
    local_call(world, fd, &request, inlined ? -1 : file_holding(world, data));
    ASSERT_ERROR(world, ERR_NONE, "");
}

static void a_blob_travels_whole_if_either_side_has_lost_its_base(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", NULL);
    struct daemon *local = start_local(world, "local");
    struct remote *remote = connect_to(world, server, NULL, NULL);
    Local__Session session = LOCAL__SESSION__INIT;
    session.remote = (char *)server->url;
    session.remote_timeout_ms = PATIENCE_MS;
    int fd = local_connect(world, local, &session);
    struct bytes blob = noise(world, 1, 100 * KIB);
    upload_hinted(world, fd, blob, true);
    const char *stores[] = {"server/namespaces/default", "local/store"};
    for (size_t i = 0; i < 2 * COUNT(stores); i++) {
        struct digest base = digest_of(blob);
        damage_blob(world, stores[i / 2], &base);
        upload_hinted(world, fd, blob = edited(world, blob, i), i % 2);
        assert_stored(world, remote, blob);
    }
    /* Each side has tried to use the two bases that it lost. */
    assert_int_equal(daemon_log_count(server, "blob_damaged"), 2);
    assert_int_equal(daemon_log_count(local, "blob_damaged"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_patch_gives_its_blob_here_and_upstream),
        TEST(a_wrong_patch_stores_nothing),
        TEST(a_blob_travels_whole_if_either_side_has_lost_its_base),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
