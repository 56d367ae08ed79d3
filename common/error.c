#include "common/error.h"

#include "common/buf.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Formats apart from `err`, because the arguments may point into it. */
PRINTF(4, 0)
static void compose(struct error *err, enum error_code code, const char *cause, const char *format,
                    va_list args)
{
    AUTO(buf) text = {0};
    buf_vprintf(&text, format, args);
    if (cause)
        buf_printf(&text, ": %s", cause);
    err->code = code;
    err->detail = 0;
    snprintf(err->message, sizeof err->message, "%s", buf_text(&text));
}

void error_set(struct error *err, enum error_code code, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    compose(err, code, NULL, format, args);
    va_end(args);
}

void error_set_errno(struct error *err, const char *format, ...)
{
    if (!err)
        return;
    int number = errno;
    char room[128];
    va_list args;
    va_start(args, format);
    compose(err, number == ENOENT ? ERR_NOT_FOUND : ERR_IO, strerror_r(number, room, sizeof room),
            format, args);
    va_end(args);
    errno = number;
}

void error_prefix(struct error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    compose(err, err->code, err->message, format, args);
    va_end(args);
}
