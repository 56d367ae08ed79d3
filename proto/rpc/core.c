#include "proto/rpc/core.h"

#include <dlfcn.h>
#include <grpc/byte_buffer_reader.h>
#include <zlib.h>
#if __has_include(<absl/base/options.h>)
#include <absl/base/options.h>
#endif

enum {
    GZIP_OR_ZLIB = 32,
    INFLATE_SIZE = 64 << 10,
};

#define TEXT_OF(name) #name
#define TEXT_OF_VALUE(macro) TEXT_OF(macro)

/* Debian builds Abseil with a debugging aid that its own releases leave off: every lock that gRPC
 * takes updates one graph, under one lock for the process. Only C++ declares the switch. */
static void stop_lock_graph(void)
{
    const char *version = TEXT_OF_VALUE(ABSL_OPTION_INLINE_NAMESPACE_NAME);
    AUTO_FREE char *name =
        xprintf("_ZN4absl%zu%s29SetMutexDeadlockDetectionModeENS0_15OnDeadlockCycleE",
                strlen(version), version);
    void (*set_mode)(int) = NULL;
    *(void **)&set_mode = dlsym(RTLD_DEFAULT, name);
    if (set_mode)
        set_mode(0);
}

void core_start(void)
{
    stop_lock_graph();
    grpc_init();
}

grpc_arg core_number_arg(const char *name, int value)
{
    return (grpc_arg){.type = GRPC_ARG_INTEGER, .key = (char *)name, .value.integer = value};
}

grpc_byte_buffer *core_pack(const ProtobufCMessage *message)
{
    grpc_slice slice = grpc_slice_malloc(protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(slice));
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    return buffer;
}

static bool too_large(size_t most, struct error *err)
{
    return FAIL(err, ERR_LIMIT, "a message is larger than %zu bytes", most);
}

/* gRPC would decompress a message whole before it looks at the size. */
static bool decompress(grpc_slice *whole, size_t most, struct error *err)
{
    AUTO(buf) plain = {0};
    z_stream stream = {.next_in = GRPC_SLICE_START_PTR(*whole),
                       .avail_in = (uInt)GRPC_SLICE_LENGTH(*whole)};
    int status = inflateInit2(&stream, MAX_WBITS | GZIP_OR_ZLIB);
    while (status == Z_OK && plain.size <= most) {
        stream.next_out = (Bytef *)buf_reserve(&plain, stream.avail_out = INFLATE_SIZE);
        status = inflate(&stream, Z_NO_FLUSH);
        buf_commit(&plain, INFLATE_SIZE - stream.avail_out);
    }
    inflateEnd(&stream);
    grpc_slice_unref(*whole);
    if (plain.size > most)
        return too_large(most, err);
    if (status != Z_STREAM_END)
        return FAIL(err, ERR_INVALID, "a message cannot be decompressed");
    *whole = grpc_slice_from_copied_buffer(plain.data, plain.size);
    return true;
}

bool core_read(grpc_byte_buffer *buffer, size_t most, grpc_slice *whole, struct error *err)
{
    grpc_byte_buffer_reader reader;
    bool compressed = buffer->data.raw.compression != GRPC_COMPRESS_NONE;
    bool read = (grpc_byte_buffer_length(buffer) <= most || too_large(most, err)) &&
                (grpc_byte_buffer_reader_init(&reader, buffer) ||
                 FAIL(err, ERR_INVALID, "a message cannot be read"));
    if (read) {
        *whole = grpc_byte_buffer_reader_readall(&reader);
        grpc_byte_buffer_reader_destroy(&reader);
    }
    grpc_byte_buffer_destroy(buffer);
    return read && (!compressed || decompress(whole, most, err));
}

void *core_unpack(grpc_slice whole, const ProtobufCMessageDescriptor *type, struct arena *arena,
                  struct error *err)
{
    struct bytes data = {(const char *)GRPC_SLICE_START_PTR(whole), GRPC_SLICE_LENGTH(whole)};
    void *message = message_unpack(arena, type, data, err);
    grpc_slice_unref(whole);
    return message;
}

char *core_text(struct arena *arena, grpc_slice slice)
{
    return arena_copy(arena, GRPC_SLICE_START_PTR(slice), GRPC_SLICE_LENGTH(slice));
}

enum core_outcome core_wait(grpc_completion_queue *queue, void *tag, int64_t timeout_ms)
{
    gpr_timespec deadline = timeout_ms < 0
                                ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                                : gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                               gpr_time_from_millis(timeout_ms, GPR_TIMESPAN));
    grpc_event event = grpc_completion_queue_pluck(queue, tag, deadline, NULL);
    if (event.type == GRPC_QUEUE_TIMEOUT)
        return CORE_PENDING;
    return event.type == GRPC_OP_COMPLETE && event.success ? CORE_DONE : CORE_FAILED;
}

void core_destroy_queue(grpc_completion_queue *queue)
{
    grpc_completion_queue_shutdown(queue);
    grpc_completion_queue_destroy(queue);
}
