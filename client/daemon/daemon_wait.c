#include "client/daemon/daemon_wait.h"

#include "client/daemon/daemon_start.h"
#include "common/file.h"
#include "common/path.h"
#include "proto/wire/frame.h"
#include "proto/wire/message.h"

#include <errno.h>
#include <fcntl.h>

enum {
    GLANCE_MS = 20,
    PROBE_EVERY_MS = 2000
};

enum readiness {
    SILENT,
    READY,
    CANCELLED
};

static const char *mark_path(const struct call *call)
{
    return path_join(call->arena, call->settings.dir, FRAME_FROZEN_NAME);
}

bool daemon_seems_frozen(const struct call *call)
{
    return file_exists(mark_path(call));
}

bool daemon_fail_frozen(const struct call *call, struct error *err)
{
    int fd = open(mark_path(call), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    close_at(&fd);
    return FAIL(err, ERR_LIMIT, "the local daemon of %s does not answer", call->settings.dir);
}

static enum readiness wait_for(const struct call *call, int fd, int other, int timeout_ms)
{
    struct pollfd fds[2 + CANCEL_FDS] = {{fd, POLLIN, 0}, {other, POLLIN, 0}};
    cancel_fill(&call->cancel, fds + 2);
    int ready = 0;
    while ((ready = poll(fds, COUNT(fds), timeout_ms)) < 0 && errno == EINTR) {
    }
    return ready <= 0 ? SILENT : fds[0].revents || fds[1].revents ? READY : CANCELLED;
}

/* An empty request gets an error, which is an answer. A daemon that takes no connection is leaving,
 * and will hang up by itself. */
static bool is_alive(const struct call *call, int fd)
{
    Local__Request request = LOCAL__REQUEST__INIT;
    AUTO_CLOSE int probe = -1;
    struct error err = {0};
    if (!daemon_dial(call, &probe, &err))
        return err.code != ERR_LIMIT;
    return !frame_send(probe, &request.base, -1, NULL) ||
           wait_for(call, fd, probe, DAEMON_SILENCE_MS) != SILENT;
}

bool daemon_await(const struct call *call, int fd, int patience_ms, struct error *err)
{
    enum readiness state = wait_for(call, fd, -1, GLANCE_MS);
    if (state == SILENT && patience_ms <= DAEMON_SILENCE_MS) {
        if (!daemon_seems_frozen(call))
            state = wait_for(call, fd, -1, patience_ms);
    } else {
        for (int left = patience_ms; state == SILENT && left > 0; left -= PROBE_EVERY_MS)
            if ((state = wait_for(call, fd, -1, PROBE_EVERY_MS)) == SILENT && !is_alive(call, fd))
                break;
    }
    if (state == SILENT)
        return daemon_fail_frozen(call, err);
    return state == READY || FAIL(err, ERR_CANCELLED, "interrupted");
}
