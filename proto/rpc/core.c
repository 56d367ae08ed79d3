#include "proto/rpc/core.h"

#include <dlfcn.h>
#include <grpc/byte_buffer_reader.h>
#if __has_include(<absl/base/options.h>)
#include <absl/base/options.h>
#endif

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

void *core_unpack(grpc_byte_buffer *buffer, const ProtobufCMessageDescriptor *type,
                  struct arena *arena, struct error *err)
{
    void *message = NULL;
    grpc_byte_buffer_reader reader;
    if (grpc_byte_buffer_reader_init(&reader, buffer)) {
        grpc_slice whole = grpc_byte_buffer_reader_readall(&reader);
        struct bytes data = {(const char *)GRPC_SLICE_START_PTR(whole), GRPC_SLICE_LENGTH(whole)};
        message = message_unpack(arena, type, data, err);
        grpc_slice_unref(whole);
        grpc_byte_buffer_reader_destroy(&reader);
    } else {
        error_set(err, ERR_INVALID, "a message cannot be decompressed");
    }
    grpc_byte_buffer_destroy(buffer);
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
