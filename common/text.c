#include "common/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

bool text_equal(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *text_after(const char *text, const char *prefix)
{
    return text_starts(text, prefix) ? text + strlen(prefix) : NULL;
}

bool text_matches(const char *text, const char *const *patterns)
{
    /* The first character rules out most patterns, at a fifth of the cost of fnmatch(). */
    for (const char *pattern; (pattern = *patterns); patterns++)
        if ((*pattern == *text || *pattern == '*' || *pattern == '?' || *pattern == '[') &&
            fnmatch(pattern, text, FNM_NOESCAPE) == 0)
            return true;
    return false;
}

const char *text_unmarked(const char *text)
{
    const char *rest = text_after(text, "\xef\xbb\xbf");
    return rest ? rest : text;
}

char *text_replace(struct arena *arena, const char *text, const char *from, const char *to)
{
    AUTO(buf) out = {0};
    for (const char *found; *from && (found = strstr(text, from)); text = found + strlen(from)) {
        buf_add(&out, text, (size_t)(found - text));
        buf_add_text(&out, to);
    }
    buf_add_text(&out, text);
    return arena_copy(arena, out.data, out.size);
}

/* The length of the well-formed UTF-8 sequence at `text`, or 0. */
static size_t sequence_length(const unsigned char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t point = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

static void add_escaped(struct buf *out, const char *text, bool keep_controls)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = sequence_length(at);
        bool control = *at < 0x20 || *at == 0x7f || (length == 2 && at[0] == 0xc2 && at[1] < 0xa0);
        if (!length || (control && !keep_controls)) {
            buf_printf(out, "\\x%02x", *at++);
        } else {
            buf_add(out, at, length);
            at += length;
        }
    }
}

void text_add_printable(struct buf *out, const char *text)
{
    add_escaped(out, text, false);
}

char *text_printable(struct arena *arena, const char *text)
{
    AUTO(buf) out = {0};
    text_add_printable(&out, text ? text : "");
    return arena_strdup(arena, buf_text(&out));
}

json_t *text_json(const char *text)
{
    AUTO(buf) valid = {0};
    add_escaped(&valid, text ? text : "", true);
    return json_string_nocheck(buf_text(&valid));
}

void text_add_size(struct buf *out, uint64_t size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)size;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT(units); unit++)
        value /= 1024;
    buf_printf(out, "%.*f %s", unit ? 1 : 0, value, units[unit]);
}

void text_add_duration(struct buf *out, uint64_t in_ms)
{
    unsigned long long seconds = in_ms / 1000;
    if (seconds < 60)
        buf_printf(out, "%.1f s", (double)in_ms / 1000);
    else if (seconds < 3600)
        buf_printf(out, "%llu min %llu s", seconds / 60, seconds % 60);
    else
        buf_printf(out, "%llu h %llu min", seconds / 3600, seconds / 60 % 60);
}

char *text_size(struct arena *arena, uint64_t size)
{
    AUTO(buf) text = {0};
    text_add_size(&text, size);
    return arena_strdup(arena, buf_text(&text));
}

char *text_duration(struct arena *arena, uint64_t in_ms)
{
    AUTO(buf) text = {0};
    text_add_duration(&text, in_ms);
    return arena_strdup(arena, buf_text(&text));
}

char *text_number(struct arena *arena, uint64_t number)
{
    return arena_printf(arena, "%" PRIu64, number);
}

char *text_count(struct arena *arena, uint64_t count, const char *one, const char *many)
{
    return arena_printf(arena, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

char *text_time(struct arena *arena, int64_t time_ms)
{
    struct tm parts;
    char text[sizeof "2026-12-25 10:00:00Z"];
    bool fits = gmtime_r(&(time_t){time_ms / 1000}, &parts) &&
                strftime(text, sizeof text, "%F %TZ", &parts);
    return arena_strdup(arena, fits ? text : "");
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}
