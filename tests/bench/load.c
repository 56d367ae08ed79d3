/* Loads a REAPI server on loopback with 256 clients.
 *   load PORT SAMPLE fill
 *   load PORT SAMPLE look-ups|reads|zstd-reads MILLISECONDS
 * Blobs are pieces of the file SAMPLE, from 8 KiB to 1 MiB. A run prints its calls, their plain
 * bytes and its milliseconds. */
#include "crowd.h"

#include "common/file.h"
#include "common/text.h"
#include "proto/remote/remote.h"
#include "proto/wire/methods.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CLIENTS = 256,
    RESULTS = 4096,
    BLOBS = 256,
    SMALLEST_BLOB = 8 << 10,
    BLOB_SIZES = 8, /* Each is twice the one before. */
    LARGEST_BLOB = SMALLEST_BLOB << (BLOB_SIZES - 1),
};

struct load {
    struct arena arena;
    struct buf sample;
    struct bytes blobs[BLOBS];
    struct digest digests[BLOBS];
};

static void load_release(struct load *load)
{
    buf_release(&load->sample);
    arena_release(&load->arena);
}

static bool cut_blobs(struct load *load, const char *path, struct error *err)
{
    if (!file_read(path, &load->sample, err))
        return false;
    if (load->sample.size < (size_t)2 * LARGEST_BLOB)
        return FAIL(err, ERR_INVALID, "%s is smaller than %d bytes", path, 2 * LARGEST_BLOB);
    size_t stride = (load->sample.size - LARGEST_BLOB) / BLOBS;
    for (size_t i = 0; i < BLOBS; i++) {
        load->blobs[i] =
            (struct bytes){load->sample.data + i * stride, (size_t)SMALLEST_BLOB << i % BLOB_SIZES};
        load->digests[i] = digest_of(load->blobs[i]);
    }
    return true;
}

static struct digest key_of(struct load *load, size_t index)
{
    return digest_of(bytes_of(arena_printf(&load->arena, "action %zu", index)));
}

/* Like a compile's: an object and a small second file. */
static Reapi__ActionResult *result_of(struct load *load, size_t index)
{
    struct arena *arena = &load->arena;
    Reapi__ActionResult *result = message_new(arena, &reapi__action_result__descriptor);
    size_t blobs[] = {index * BLOB_SIZES % BLOBS, index % BLOBS};
    for (size_t i = 0; i < COUNT(blobs); i++) {
        Reapi__OutputFile *file = message_new(arena, &reapi__output_file__descriptor);
        file->path = field_of_text(arena_printf(arena, "unit%zu.%c", index, "do"[i]));
        file->digest = reapi_digest_of(arena, &load->digests[blobs[i]]);
        MESSAGE_ADD(arena, result, output_files, file);
    }
    return result;
}

static bool fill(struct load *load, const char *port, struct error *err)
{
    struct remote_config config = {.url = arena_printf(&load->arena, "grpc://127.0.0.1:%s", port)};
    struct wait_limit wait = {.timeout_ms = 30000};
    struct remote *remote = remote_open(&config, err);
    bool filled = remote && remote_put_bytes(remote, &wait, load->blobs, BLOBS, err);
    for (size_t i = 0; filled && i < RESULTS; i++) {
        struct digest key = key_of(load, i);
        filled = remote_put_entry(remote, &wait, &key, result_of(load, i), err);
    }
    remote_close(remote);
    return filled;
}

static struct bytes framed(struct arena *arena, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint32_t length = htonl((uint32_t)size);
    char *frame = arena_alloc(arena, 1 + sizeof length + size);
    memcpy(frame + 1, &length, sizeof length);
    protobuf_c_message_pack(message, (uint8_t *)frame + 1 + sizeof length);
    return (struct bytes){frame, 1 + sizeof length + size};
}

static struct crowd_call look_up(struct load *load, size_t index)
{
    struct digest key = key_of(load, index);
    Reapi__GetActionResultRequest request = REAPI__GET_ACTION_RESULT_REQUEST__INIT;
    request.action_digest = reapi_digest_of(&load->arena, &key);
    return (struct crowd_call){framed(&load->arena, &request.base),
                               protobuf_c_message_get_packed_size(&result_of(load, index)->base),
                               0};
}

static struct crowd_call read_blob(struct load *load, size_t index, bool zstd)
{
    const struct digest *digest = &load->digests[index];
    Google__ReadRequest request = GOOGLE__READ_REQUEST__INIT;
    request.resource_name =
        field_of_text(arena_printf(&load->arena, "%s/%s", zstd ? "compressed-blobs/zstd" : "blobs",
                                   digest_text(&load->arena, digest)));
    return (struct crowd_call){framed(&load->arena, &request.base), zstd ? 1 : digest->size,
                               digest->size};
}

static bool run(struct load *load, const char *port, const char *work, const char *duration,
                struct error *err)
{
    bool looks = text_equal(work, "look-ups"), zstd = text_equal(work, "zstd-reads");
    if (!looks && !zstd && !text_equal(work, "reads"))
        return FAIL(err, ERR_INVALID, "'%s' is not look-ups, reads or zstd-reads", work);
    VEC(struct crowd_call) calls = {0};
    for (size_t i = 0; i < (looks ? RESULTS : BLOBS); i++)
        PUSH(&load->arena, &calls, looks ? look_up(load, i) : read_blob(load, i, zstd));
    struct crowd crowd = {.port = (uint16_t)strtoul(port, NULL, 10),
                          .clients = CLIENTS,
                          .method = looks ? METHOD_GET_RESULT : METHOD_READ,
                          .calls = calls.items,
                          .call_count = calls.count};
    if (!crowd_run(&crowd, strtol(duration, NULL, 10), err))
        return false;
    printf("%" PRIu64 " %" PRIu64 " %" PRId64 "\n", crowd.done, crowd.worth, crowd.elapsed_ms);
    return true;
}

int main(int argc, char **argv)
{
    bool fills = argc == 4 && text_equal(argv[3], "fill");
    if (!fills && argc != 5) {
        fputs("usage: load PORT SAMPLE fill | load PORT SAMPLE WORK MILLISECONDS\n", stderr);
        return 2;
    }
    AUTO(load) load = {0};
    struct error err = {0};
    if (cut_blobs(&load, argv[2], &err) &&
        (fills ? fill(&load, argv[1], &err) : run(&load, argv[1], argv[3], argv[4], &err)))
        return 0;
    fprintf(stderr, "load: %s\n", err.message);
    return 1;
}
