#include "proto/wire/frame.h"

#include "proto/wire/message.h"
#include "proto/wire/release.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct header {
    char magic[3];
    uint8_t version;
    uint32_t size;
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

bool frame_address(const char *dir, struct sockaddr_un *address, int *dir_fd, struct error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    *dir_fd = -1;
    size_t room = sizeof address->sun_path;
    if ((size_t)snprintf(address->sun_path, room, "%s/" FRAME_SOCKET_NAME, dir) < room)
        return true;
    if ((*dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL_ERRNO(err, "cannot open %s", dir);
    snprintf(address->sun_path, room, "/proc/self/fd/%d/" FRAME_SOCKET_NAME, *dir_fd);
    return true;
}

bool socket_send(int socket_fd, struct bytes data, int passed)
{
    for (size_t done = 0; done < data.size;) {
        union control control = {.room = {0}};
        struct iovec piece = {(void *)(data.data + done), data.size - done};
        struct msghdr packet = {.msg_iov = &piece, .msg_iovlen = 1};
        if (passed >= 0 && !done) {
            control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof passed),
                                              .cmsg_level = SOL_SOCKET,
                                              .cmsg_type = SCM_RIGHTS};
            memcpy(CMSG_DATA(&control.header), &passed, sizeof passed);
            packet.msg_control = &control;
            packet.msg_controllen = sizeof control;
        }
        ssize_t sent = sendmsg(socket_fd, &packet, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static void take_descriptors(struct msghdr *packet, int *passed)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(packet);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (passed && *passed < 0)
            *passed = fd;
        else
            close(fd);
    }
}

bool socket_receive(int socket_fd, void *data, size_t size, int *passed)
{
    if (passed)
        *passed = -1;
    for (size_t done = 0; done < size;) {
        union control control;
        struct iovec piece = {(char *)data + done, size - done};
        struct msghdr packet = {.msg_iov = &piece,
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen = sizeof control};
        ssize_t got = recvmsg(socket_fd, &packet, MSG_CMSG_CLOEXEC);
        if (got > 0) {
            take_descriptors(&packet, passed);
            done += (size_t)got;
        } else if (got == 0 || errno != EINTR) {
            errno = got == 0 ? ECONNRESET : errno == EAGAIN ? ETIMEDOUT : errno;
            if (passed)
                close_at(passed);
            return false;
        }
    }
    return true;
}

static bool lost(struct error *err)
{
    error_set_errno(err, "the local socket failed");
    if (err)
        err->code = ERR_UNAVAILABLE;
    return false;
}

bool frame_send(int socket_fd, const ProtobufCMessage *message, int passed, struct error *err)
{
    AUTO(buf) frame = {0};
    struct header header = {{'C', 'B', 'Y'}, release_own().frame, 0};
    buf_add(&frame, &header, sizeof header);
    message_pack(message, &frame);
    size_t size = frame.size - sizeof header;
    if (size > FRAME_MAX_SIZE)
        return FAIL(err, ERR_LIMIT, "a message of %zu bytes is too large for a frame", size);
    header.size = htole32((uint32_t)size);
    memcpy(frame.data, &header, sizeof header);
    return socket_send(socket_fd, buf_bytes(&frame), passed) || lost(err);
}

static bool receive_body(int socket_fd, const struct header *header, struct buf *body,
                         struct error *err)
{
    size_t size = le32toh(header->size);
    if (memcmp(header->magic, "CBY", sizeof header->magic) != 0)
        return FAIL(err, ERR_INVALID, "the peer does not speak Cubby's local protocol");
    buf_clear(body);
    if (header->version != release_own().frame) {
        buf_add(body, &header->version, 1);
        return FAIL(err, ERR_UNSUPPORTED,
                    "the peer speaks version %u of the local protocol, not %u", header->version,
                    release_own().frame);
    }
    if (size > FRAME_MAX_SIZE)
        return FAIL(err, ERR_LIMIT, "a frame of %zu bytes is too large", size);
    if (!socket_receive(socket_fd, buf_reserve(body, size), size, NULL))
        return lost(err);
    buf_commit(body, size);
    return true;
}

bool frame_receive(int socket_fd, struct buf *body, int *passed, struct error *err)
{
    struct header header;
    if (!socket_receive(socket_fd, &header, sizeof header, passed))
        return lost(err);
    if (receive_body(socket_fd, &header, body, err))
        return true;
    if (passed)
        close_at(passed);
    return false;
}
