#include "client/remote/progress.h"

#include "common/file.h"
#include "common/text.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    WORTH_SHOWING = 32 << 20,
    STEPS = 100
};

void progress_start(struct progress *progress, struct call *call, const struct uploads *uploads)
{
    *progress = (struct progress){0};
    EACH (upload, uploads)
        progress->total += upload->digest.size;
    if (call->terminal.present && progress->total >= WORTH_SHOWING &&
        !atomic_exchange(&call->shows_progress, true))
        progress->call = call;
}

void progress_next(struct progress *progress, const struct upload *upload)
{
    if (progress->call && (!progress->width || upload->digest.size > progress->total / STEPS)) {
        AUTO(buf) line = {0};
        buf_add_text(&line, "\rcubby: sending the toolchain, ");
        text_add_size(&line, progress->done);
        buf_add_text(&line, " of ");
        text_add_size(&line, progress->total);
        buf_printf(&line, "%*s",
                   progress->width > (int)line.size ? progress->width - (int)line.size : 0, "");
        progress->width = (int)line.size;
        (void)!fd_write_all(STDERR_FILENO, buf_bytes(&line), NULL);
    }
    progress->done += upload->digest.size;
}

void progress_release(struct progress *progress)
{
    if (!progress->call)
        return;
    AUTO_FREE char *blank = xprintf("\r%*s\r", progress->width, "");
    (void)!fd_write_all(STDERR_FILENO, bytes_of(blank), NULL);
    progress->call->shows_progress = false;
    progress->call = NULL;
}
