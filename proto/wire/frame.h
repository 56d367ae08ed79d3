/* Frames on the local socket. A frame is "CBY", a version byte, the body's length as 32 bits in
 * little-endian order, and a packed message. One descriptor may ride on a frame. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#include <protobuf-c/protobuf-c.h>
#include <sys/un.h>

#define FRAME_SOCKET_NAME "cubbyd.sock"
#define FRAME_FROZEN_NAME "frozen" /* Beside it, once a client has waited in vain. */
#define UPLOADS_NAME "uploads"     /* Beside it too. It is empty unless uploads wait. */

enum {
    FRAME_VERSION = 1,
    FRAME_MAX_SIZE = 64 << 20,
};

/* The address of the socket in `dir`. A path too long for an address is reached through a
 * descriptor of the folder, which the caller closes after bind() or connect(); else *dir_fd is
 * -1. */
MUST_CHECK bool frame_address(const char *dir, struct sockaddr_un *address, int *dir_fd,
                              struct error *err);

/* `passed` is a descriptor or -1, and stays the caller's. */
MUST_CHECK bool frame_send(int socket_fd, const ProtobufCMessage *message, int passed,
                           struct error *err);
/* Replaces `body`. *passed, if asked for, gets a descriptor to close or -1. Fails with
 * ERR_UNAVAILABLE if the peer hung up or timed out, and ERR_UNSUPPORTED for another version,
 * whose byte is then all that `body` holds. */
MUST_CHECK bool frame_receive(int socket_fd, struct buf *body, int *passed, struct error *err);

/* The same transport without framing. Both make only system calls, and set errno. */
bool socket_send(int socket_fd, struct bytes data, int passed);
/* Waits for exactly `size` bytes. */
bool socket_receive(int socket_fd, void *data, size_t size, int *passed);
