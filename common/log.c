#include "common/log.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

#include <unistd.h>

static int add_piece(const char *piece, size_t size, void *line)
{
    buf_add(line, piece, size);
    return 0;
}

bool log_object(int fd, json_t *fields)
{
    AUTO(buf) line = {0};
    int64_t in_ms = clock_wall_ms();
    json_object_set_new(fields, "time", json_real((double)in_ms / 1000));
    json_dump_callback(fields, add_piece, &line, JSON_COMPACT | JSON_REAL_PRECISION(14));
    json_decref(fields);
    buf_add_char(&line, '\n');
    return fd_write_all(fd, buf_bytes(&line), NULL);
}

void log_event(const char *level, const char *event, ...)
{
    json_t *fields = json_pack("{s:s, s:s}", "level", level, "event", event);
    va_list args;
    va_start(args, event);
    for (const char *name; (name = va_arg(args, const char *));)
        json_object_set_new(fields, name, text_json(va_arg(args, const char *)));
    va_end(args);
    log_object(STDERR_FILENO, fields);
}
