/* The storage services of REAPI, as any client sees them. */
#include "support.h"

#include "server/reapi/resource.h"

#include <zstd.h>

static struct remote *server(struct world *world, const char *const *flags)
{
    return connect_to(world, start_server(world, "server", flags), NULL, NULL);
}

static const char *resource(struct world *world, const char *prefix, struct bytes data)
{
    struct digest digest = digest_of(data);
    return arena_printf(&world->arena, "%s/%s", prefix, digest_text(&world->arena, &digest));
}

/* Both carry one message each way, which makes a stream look like a unary call. */
static const Google__WriteResponse *write_once(struct world *world, struct remote *remote,
                                               const char *name, struct bytes data, int64_t offset,
                                               bool finish)
{
    Google__WriteRequest request = GOOGLE__WRITE_REQUEST__INIT;
    request.resource_name = field_of_text(name);
    request.data = field_of(data);
    request.write_offset = offset;
    request.finish_write = finish;
    return call(world, remote, METHOD_WRITE, &request, &google__write_response__descriptor);
}

static struct bytes read_once(struct world *world, struct remote *remote, const char *name,
                              int64_t offset, int64_t limit)
{
    Google__ReadRequest request = GOOGLE__READ_REQUEST__INIT;
    request.resource_name = field_of_text(name);
    request.read_offset = offset;
    request.read_limit = limit;
    const Google__ReadResponse *reply =
        call(world, remote, METHOD_READ, &request, &google__read_response__descriptor);
    return reply ? field_bytes(reply->data) : bytes_of("failed");
}

static void resource_names_are_read_strictly(void **state)
{
    struct world *world = *state;
    static const struct {
        const char *before, *after;
        bool upload;
        const char *instance; /* NULL if the name is bad. */
    } cases[] = {
        {"blobs/", "/5", false, ""},
        {"/blobs/", "/5", false, ""},
        {"a/b/compressed-blobs/zstd/", "/5", false, "a/b"},
        {"team/uploads/id/blobs/sha256/", "/5/any/thing", true, "team"},
        {"blobs/", "/5", true, NULL},
        {"uploads/id/blobs/", "/5", false, NULL},
        {"uploads//blobs/", "/5", true, NULL},
        {"blobs/", "/-5", false, NULL},
        {"blobs/", "/99999999999999999999", false, NULL},
        {"blobs/", "/5/more", false, NULL},
        {"blobs/", "", false, NULL},
        {"blobs/x", "/5", false, NULL},
        {"compressed-blobs/deflate/", "/5", false, NULL},
        {"", "/5", false, NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct resource parsed;
        const char *name =
            arena_printf(&world->arena, "%s%064d%s", cases[i].before, 0, cases[i].after);
        bool good = resource_parse(&parsed, &world->arena, bytes_of(name), cases[i].upload, NULL);
        if (!text_equal(good ? parsed.instance : NULL, cases[i].instance))
            fail_msg("%s", name);
    }
}

static void byte_stream_keeps_to_offsets_limits_and_committed_sizes(void **state)
{
    struct world *world = *state;
    struct remote *remote = server(world, NULL);
    struct bytes data = bytes_of("0123456789");
    const char *plain = resource(world, "uploads/u/blobs", data);
    const char *packed = resource(world, "uploads/u/compressed-blobs/zstd", data);
    assert_null(write_once(world, remote, plain, bytes_of("01234"), 0, false));
    assert_null(write_once(world, remote, plain, data, 3, true));
    ASSERT_ERROR(world, ERR_INVALID, "offset");
    assert_null(write_once(world, remote, plain, bytes_of("9876543210"), 0, true));
    ASSERT_ERROR(world, ERR_INVALID, "do not match");
    read_once(world, remote, resource(world, "blobs", data), 0, 0);
    ASSERT_ERROR(world, ERR_NOT_FOUND, "not in the store");

    char frame[64], back[16] = {0};
    struct bytes zstd = {frame, ZSTD_compress(frame, sizeof frame, data.data, data.size, 1)};
    assert_int_equal(write_once(world, remote, packed, zstd, 0, true)->committed_size, zstd.size);
    assert_int_equal(write_once(world, remote, packed, bytes_of(""), 0, false)->committed_size, -1);
    assert_int_equal(write_once(world, remote, plain, bytes_of("0"), 0, false)->committed_size, 10);

    assert_true(bytes_equal(read_once(world, remote, resource(world, "blobs", data), 2, 3),
                            bytes_of("234")));
    zstd = read_once(world, remote, resource(world, "compressed-blobs/zstd", data), 7, 0);
    assert_int_equal(ZSTD_decompress(back, sizeof back, zstd.data, zstd.size), 3);
    assert_string_equal(back, "789");
    read_once(world, remote, resource(world, "blobs", data), 11, 0);
    ASSERT_ERROR(world, ERR_INVALID, "outside the blob");
}

static void blobs_that_are_read_often_come_from_memory_within_its_limit(void **state)
{
    struct world *world = *state;
    struct daemon *daemon =
        start_server(world, "server", LIST("--read-cache-size", "1M", "--namespaces", "other"));
    struct remote *remote = connect_to(world, daemon, NULL, NULL);
    struct bytes blobs[24];
    for (size_t i = 0; i < COUNT(blobs); i++) {
        blobs[i] = noise(world, i, (size_t)50 * KIB);
        struct digest digest = upload(world, remote, blobs[i]);
        for (int reads = 0; reads < 2; reads++)
            assert_true(bytes_equal(
                read_once(world, remote, resource(world, "blobs", blobs[i]), 0, 0), blobs[i]));
        damage_blob(world, "server/namespaces/default", &digest);
    }
    struct bytes last = blobs[COUNT(blobs) - 1];
    assert_true(bytes_equal(read_once(world, remote, resource(world, "blobs", last), 0, 0), last));
    assert_true(bytes_equal(read_once(world, remote, resource(world, "blobs", last), 7, 9),
                            (struct bytes){last.data + 7, 9}));
    read_once(world, remote, resource(world, "other/blobs", last), 0, 0);
    ASSERT_ERROR(world, ERR_NOT_FOUND, "not in the store");
    read_once(world, remote, resource(world, "blobs", blobs[0]), 0, 0);
    ASSERT_ERROR(world, ERR_NOT_FOUND, "");
}

static void a_batch_answers_for_each_blob(void **state)
{
    struct world *world = *state;
    struct remote *remote = server(world, LIST("--max-blob-size", "10"));
    static const char *const claimed[] = {"good", "right", "more than ten"};
    static const char *const sent[] = {"good", "wrong", "more than ten"};
    Reapi__BatchUpdateBlobsRequest request = REAPI__BATCH_UPDATE_BLOBS_REQUEST__INIT;
    for (size_t i = 0; i < COUNT(sent); i++) {
        Reapi__BatchUpdateBlobsRequest__Item *item =
            message_new(&world->arena, &reapi__batch_update_blobs_request__item__descriptor);
        struct digest digest = digest_of(bytes_of(claimed[i]));
        item->digest = reapi_digest_of(&world->arena, &digest);
        item->data = field_of_text(sent[i]);
        MESSAGE_ADD(&world->arena, &request, requests, item);
    }
    const Reapi__BatchUpdateBlobsResponse *reply =
        call(world, remote, METHOD_BATCH_UPDATE, &request,
             &reapi__batch_update_blobs_response__descriptor);
    for (size_t i = 0; i < COUNT(sent); i++) {
        assert_int_equal(reply->responses[i]->status->code, i ? RPC_INVALID_ARGUMENT : RPC_OK);
        assert_string_equal(download(world, remote, request.requests[i]->digest).data,
                            i ? "missing" : "good");
    }
    assert_non_null(strstr(reply->responses[2]->status->message, "max_blob_size"));
    struct digest empty = digest_of(bytes_of(""));
    assert_true(has_blob(world, remote, &empty));

    request.requests[0]->data = field_of(noise(world, 1, 4 * MIB));
    assert_null(call(world, remote, METHOD_BATCH_UPDATE, &request, reply->base.descriptor));
    ASSERT_ERROR(world, ERR_INVALID, "use ByteStream");
    request.requests[0]->data = field_of(noise(world, 1, 17 * MIB));
    assert_null(call(world, remote, METHOD_BATCH_UPDATE, &request, reply->base.descriptor));
    assert_int_equal(world->err.code, ERR_LIMIT);
}

static void a_result_is_served_only_while_its_blobs_are_sound(void **state)
{
    struct world *world = *state;
    struct remote *remote = server(world, NULL);
    Reapi__ActionResult *result = result_with(world, remote, "out", "contents");
    struct digest late = digest_of(bytes_of("late"));
    result->stdout_digest = reapi_digest_of(&world->arena, &late);
    assert_false(put_result(world, remote, "key", result));
    ASSERT_ERROR(world, ERR_FAILED, "not in the store");
    upload(world, remote, bytes_of("late"));
    assert_true(put_result(world, remote, "key", result));
    assert_string_equal(get_result(world, remote, "key"), "contents");

    damage_blob(world, "server/namespaces/default", &late);
    assert_string_equal(download(world, remote, result->stdout_digest).data, "missing");
    assert_string_equal(get_result(world, remote, "key"), "miss");
    assert_false(put_result(world, remote, "key", result_with(world, remote, "/etc/x", "x")));
    ASSERT_ERROR(world, ERR_INVALID, "absolute");
}

static void only_a_note_replaces_a_shared_entry(void **state)
{
    struct world *world = *state;
    struct daemon *daemon = start_server(world, "server", NULL);
    struct remote *remote = connect_to(world, daemon, NULL, NULL);
    static const char *const paths[] = {"cubby.note", "cubby.pointer", "cubby.result", "other"};
    /* Two results for one key put it into quarantine. */
    static const char *const served[] = {"second", "first", "miss", "miss"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        for (const char *const *text = LIST("first", "first", "second"); *text; text++)
            assert_true(
                put_result(world, remote, paths[i], result_with(world, remote, paths[i], *text)));
        assert_string_equal(get_result(world, remote, paths[i]), served[i]);
    }
    assert_int_equal(daemon_log_count(daemon, "results_conflict"), 2);
    assert_true(
        put_result(world, remote, "cubby.result", result_with(world, remote, paths[0], "x")));
    assert_string_equal(get_result(world, remote, "cubby.result"), "miss");

    kill(daemon->pid, SIGTERM);
    assert_int_equal(daemon_wait(daemon), 0);
    remote = server(world, NULL);
    assert_string_equal(get_result(world, remote, "cubby.pointer"), "first");
    assert_string_equal(get_result(world, remote, "other"), "miss");
}

static void get_tree_lists_each_folder_once_and_resumes_at_a_token(void **state)
{
    struct world *world = *state;
    struct remote *remote = server(world, NULL);
    Reapi__Directory leaf = REAPI__DIRECTORY__INIT, middle = leaf, root = leaf;
    folder_add_file(world, remote, &leaf, "file", bytes_of("x"));
    folder_add_folder(world, remote, &middle, "leaf", &leaf);
    folder_add_folder(world, remote, &root, "again", &middle);
    folder_add_folder(world, remote, &root, "middle", &middle);
    struct digest digest = upload(world, remote, message_bytes(&world->arena, &root.base));
    Reapi__GetTreeRequest request = REAPI__GET_TREE_REQUEST__INIT;
    request.root_digest = reapi_digest_of(&world->arena, &digest);
    const Reapi__GetTreeResponse *page =
        call(world, remote, METHOD_GET_TREE, &request, &reapi__get_tree_response__descriptor);
    assert_int_equal(page->n_directories, 3);
    request.page_token = "2";
    page = call(world, remote, METHOD_GET_TREE, &request, &reapi__get_tree_response__descriptor);
    assert_int_equal(page->n_directories, 1);
    assert_true(
        bytes_equal(field_bytes(page->directories[0]), message_bytes(&world->arena, &leaf.base)));
}

static void a_server_reads_and_writes_through_to_its_upstream_and_outlasts_it(void **state)
{
    struct world *world = *state;
    struct daemon *behind = start_server(world, "behind", LIST("--namespaces", "far"));
    const char *const *flags = LIST("--upstream", behind->url, "--upstream-instance", "far");
    struct remote *one = connect_to(world, start_server(world, "one", flags), NULL, NULL);
    struct remote *two = connect_to(world, start_server(world, "two", flags), NULL, NULL);
    struct bytes large = noise(world, 1, 5 * MIB);
    struct digest digest = upload(world, one, large);
    assert_true(put_result(world, one, "key", result_with(world, one, "out", "contents")));
    assert_string_equal(get_result(world, connect_to(world, behind, NULL, "far"), "key"),
                        "contents");
    assert_true(has_blob(world, two, &digest));
    assert_true(bytes_equal(download(world, two, reapi_digest_of(&world->arena, &digest)), large));
    assert_string_equal(get_result(world, two, "key"), "contents");

    kill(behind->pid, SIGKILL);
    daemon_wait(behind);
    assert_string_equal(get_result(world, two, "key"), "contents");
    assert_string_equal(get_result(world, two, "later"), "miss");
    assert_true(put_result(world, two, "later", result_with(world, two, "out", "new")));
    assert_string_equal(get_result(world, two, "later"), "new");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(resource_names_are_read_strictly),
        TEST(byte_stream_keeps_to_offsets_limits_and_committed_sizes),
        TEST(blobs_that_are_read_often_come_from_memory_within_its_limit),
        TEST(a_batch_answers_for_each_blob),
        TEST(a_result_is_served_only_while_its_blobs_are_sound),
        TEST(only_a_note_replaces_a_shared_entry),
        TEST(get_tree_lists_each_folder_once_and_resumes_at_a_token),
        TEST(a_server_reads_and_writes_through_to_its_upstream_and_outlasts_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
