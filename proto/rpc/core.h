/* What both sides of the gRPC layer need from gRPC core. Nothing outside proto/rpc/ includes it. */
#pragma once

#include "proto/wire/message.h"

#include <grpc/byte_buffer.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpc/support/alloc.h>
#include <grpc/support/time.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif
#ifdef CUBBY_GRPC_BEFORE_1_45
#include "proto/rpc/before_1_45.h"
#endif

void core_start(void); /* Ends with grpc_shutdown(). */
grpc_arg core_number_arg(const char *name, int value);
grpc_byte_buffer *core_pack(const ProtobufCMessage *message);
/* Takes the message out of `buffer`, which it destroys. Fails with ERR_LIMIT, before any more than
 * that is copied or decompressed, if the message has more than `most` bytes. */
MUST_CHECK bool core_read(grpc_byte_buffer *buffer, size_t most, grpc_slice *whole,
                          struct error *err);
/* Releases `whole`. */
void *core_unpack(grpc_slice whole, const ProtobufCMessageDescriptor *type, struct arena *arena,
                  struct error *err);
char *core_text(struct arena *arena, grpc_slice slice);

enum core_outcome {
    CORE_DONE,
    CORE_FAILED,
    CORE_PENDING,
};

/* Waits for the batch with this tag. A negative time has no end. */
enum core_outcome core_wait(grpc_completion_queue *queue, void *tag, int64_t timeout_ms);
void core_destroy_queue(grpc_completion_queue *queue);
