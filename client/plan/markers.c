#include "client/plan/markers.h"

#include <string.h>

static const char *skip(const char *at, const char *end, char lowest, char highest)
{
    while (at < end && *at >= lowest && *at <= highest)
        at++;
    return at;
}

/* `at` follows a '#' that starts a line. Returns the start of the name, or NULL. */
static const char *name_start(const char *at, const char *end)
{
    if (end - at >= 4 && memcmp(at, "line", 4) == 0)
        at += 4;
    const char *digits = skip(at, end, ' ', ' '), *after = skip(digits, end, '0', '9');
    return after > digits && end - after >= 2 && memcmp(after, " \"", 2) == 0 ? after + 2 : NULL;
}

bool marker_next(struct bytes *rest, struct marker *marker)
{
    const char *start = rest->data, *end = start + rest->size;
    for (const char *at = start; (at = memchr(at, '#', (size_t)(end - at))); at++) {
        const char *name = at == start || at[-1] == '\n' ? name_start(at + 1, end) : NULL;
        const char *quote = name;
        while (quote && quote < end && *quote != '"' && *quote != '\n')
            quote += *quote == '\\' && quote + 1 < end ? 2 : 1;
        if (!quote || quote == end || *quote != '"')
            continue;
        const char *line_end = memchr(quote, '\n', (size_t)(end - quote));
        *marker = (struct marker){{start, (size_t)(name - start)},
                                  {name, (size_t)(quote - name)},
                                  {quote, (size_t)((line_end ? line_end : end) - quote)}};
        *rest = (struct bytes){quote, (size_t)(end - quote)};
        return true;
    }
    return false;
}

bool marker_has_flag(const struct marker *marker, char flag)
{
    return memchr(marker->flags.data, flag, marker->flags.size) != NULL;
}

bool marker_is_at_first_line(const struct marker *marker)
{
    return marker->before.size >= 4 && memcmp(marker->name.data - 4, " 1 \"", 4) == 0;
}

void marker_unescape(struct bytes name, struct buf *path)
{
    buf_clear(path);
    if (!memchr(name.data, '\\', name.size)) {
        buf_add(path, name.data, name.size);
        return;
    }
    for (const char *at = name.data, *end = at + name.size; at < end; at++) {
        if (*at != '\\' || at + 1 == end) {
            buf_add_char(path, *at);
            continue;
        }
        at++;
        if (skip(at, end, '0', '7') - at >= 3) {
            buf_add_char(path, (char)((at[0] - '0') * 64 + (at[1] - '0') * 8 + (at[2] - '0')));
            at += 2;
        } else {
            buf_add_char(path, (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at));
        }
    }
}

void marker_escape(const char *path, struct buf *out)
{
    for (; *path; path++) {
        if (strchr("\\\"\n", *path))
            buf_add_char(out, '\\');
        buf_add_char(out, (char)(*path == '\n' ? 'n' : *path));
    }
}
