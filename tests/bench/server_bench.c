/* Measures the figures of single operations in docs/performance.md. It needs 3 GiB in /tmp. */
#include "support.h"

#include "proto/wire/frame.h"

#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

static int compare_times(const void *left, const void *right)
{
    int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
    return (difference > 0) - (difference < 0);
}

static double median_ms(int64_t *times_ns, size_t count)
{
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    int64_t middle = times_ns[count / 2];
    return (double)middle / NS_PER_MS;
}

static double median_get_us(struct world *world, int fd, const char *key, Local__Entry *entry)
{
    assert_true(local_put(world, fd, key, entry));
    local_simple(world, fd, LOCAL__REQUEST__CALL_STATUS);
    Local__Get get = LOCAL__GET__INIT;
    get.key = put_message(world, key, NULL)->key;
    get.inline_limit = MIB;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_GET;
    request.get = &get;
    AUTO(buf) reply = {0};
    int64_t times[3000];
    for (size_t i = 0; i < COUNT(times); i++) {
        int64_t started = clock_wall_ns();
        assert_true(frame_send(fd, &request.base, -1, NULL) &&
                    frame_receive(fd, &reply, NULL, NULL));
        times[i] = clock_wall_ns() - started;
        assert_true(reply.size > 8 * KIB);
    }
    return 1000 * median_ms(times, COUNT(times));
}

static void local_hit(void **state)
{
    struct world *world = *state;
    struct daemon *daemon = start_local(world, "local");
    int fd = local_connect(world, daemon, NULL);
    AUTO(buf) object = {0};
    assert_true(file_read(BIN_DIR "/cubbyd", &object, NULL));
    Local__Entry *result = entry_new(world, LOCAL__KIND__KIND_RESULT, "body");
    Local__Entry *local = entry_new(world, LOCAL__KIND__KIND_LOCAL, "");
    entry_add(world, result, "object", (struct bytes){object.data, 8 * KIB});
    local->body = field_of(noise(world, 1, 256 * KIB));
    printf("local Get: an 8 KiB file %.0f us, ", median_get_us(world, fd, "result", result));
    printf("a 256 KiB local entry %.0f us; ", median_get_us(world, fd, "local", local));
    printf("daemon %ld MiB resident\n", daemon_memory_mib(daemon, "VmRSS:"));
}

static void staging(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", LIST("--workers", "1"));
    struct remote *remote = connect_to(world, server, NULL, NULL);
    struct plan *plan = plan_new(world, "true", NULL);
    plan->action.do_not_cache = true;
    for (uint64_t i = 0; i < 100; i++) {
        Reapi__Directory folder = REAPI__DIRECTORY__INIT;
        for (uint64_t j = 0; j < 20; j++)
            folder_add_file(world, remote, &folder, arena_printf(&world->arena, "%02d", (int)j),
                            noise(world, i * 20 + j, j || i % 10 ? 10 * KIB : 38 * MIB));
        folder_add_folder(world, remote, &plan->root, arena_printf(&world->arena, "%02d", (int)i),
                          &folder);
    }
    int64_t times[22];
    for (size_t i = 0; i < COUNT(times); i++) {
        int64_t started = clock_wall_ns();
        assert_non_null(plan_run(world, remote, plan));
        times[i] = clock_wall_ns() - started;
        EVENTUALLY(!server_status(world, remote)->running);
    }
    printf("an action with 2,000 inputs of 400 MiB: first %.0f ms, ", median_ms(times, 1));
    printf("then %.0f ms\n", median_ms(times + 1, COUNT(times) - 1));
}

static bool count_bytes(void *total, struct bytes piece, struct error *err)
{
    (void)err;
    *(uint64_t *)total += piece.size;
    return true;
}

/* A blob that is one block over and over. */
struct repeats {
    struct bytes block, frame, piece;
    uint64_t size, offset;
};

static void *open_repeats(void *context, const struct digest *digest, bool zstd, struct error *err)
{
    (void)err;
    struct repeats *blob = context;
    blob->piece = zstd ? blob->frame : blob->block;
    blob->size = digest->size / blob->block.size * blob->piece.size;
    blob->offset = 0;
    return blob;
}

static bool read_repeats(void *opened, char *out, size_t room, size_t *got, struct error *err)
{
    (void)err;
    struct repeats *blob = opened;
    for (*got = 0; *got < room && blob->offset < blob->size;) {
        size_t start = blob->offset % blob->piece.size, left = blob->piece.size - start;
        size_t size = left < room - *got ? left : room - *got;
        memcpy(out + *got, blob->piece.data + start, size);
        *got += size;
        blob->offset += size;
    }
    return true;
}

static void close_repeats(void *blob)
{
}

static void large_blob(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", NULL);
    struct remote *remote = connect_to(world, server, NULL, NULL);
    struct bytes block = noise(world, 1, MIB);
    struct hasher hasher;
    hasher_start(&hasher);
    for (int i = 0; i < 2048; i++)
        hasher_add(&hasher, block.data, block.size);
    struct digest digest = hasher_finish(&hasher);
    struct digests one = digests_one(&digest);
    uint64_t received = 0;
    char *frame = arena_alloc(&world->arena, ZSTD_compressBound(MIB));
    struct repeats repeats = {
        block, {frame, ZSTD_compress(frame, ZSTD_compressBound(MIB), block.data, MIB, 1)}};
    struct blob_source source = {open_repeats, read_repeats, close_repeats, &repeats};
    struct blob_sink sink = {sink_open_context, count_bytes, sink_close_unchecked, &received,
                             false};
    int64_t started = clock_steady_ms();
    assert_true(remote_put_blobs(remote, &world->wait, &one, &source, &world->err));
    int64_t uploaded = clock_steady_ms();
    assert_true(remote_get_blobs(remote, &world->wait, &one, &sink, &world->err));
    assert_int_equal(received, digest.size);
    printf("a 2 GiB blob: up %.1f s, down %.1f s; server %ld MiB resident at most\n",
           (double)(uploaded - started) / 1000, (double)(clock_steady_ms() - uploaded) / 1000,
           daemon_memory_mib(server, "VmHWM:"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest runs[] = {TEST(local_hit), TEST(staging), TEST(large_blob)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(runs, NULL, NULL);
}
