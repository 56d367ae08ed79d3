#include "proto/entry/selection.h"

#include "common/text.h"

#include <time.h>

enum {
    LEAST_DIGITS = 8
};

static bool is_hash_prefix(const char *text)
{
    size_t length = strlen(text);
    return length >= LEAST_DIGITS && length <= HASH_HEX_SIZE &&
           strspn(text, "0123456789abcdef") == length;
}

/* "nvcc=13.0" also means 13.0.88, and "host compiler=12.2" also "gcc 12.2.0". */
static bool part_matches(const Cubby__Part *part, const char *wanted)
{
    const char *version = text_after(wanted, part->name);
    if (!version || *version++ != '=')
        return text_starts(part->hash, wanted);
    for (const char *at = part->version; (at = strstr(at, version)); at++) {
        if ((at == part->version || at[-1] == ' ') && !text_is_word_char(at[strlen(version)]))
            return true;
    }
    return false;
}

bool origin_has_part(const Cubby__Origin *origin, const char *part)
{
    for (size_t i = 0; i < origin->n_toolchain; i++)
        if (part_matches(origin->toolchain[i], part))
            return true;
    return false;
}

bool selection_check(const Cubby__Selection *selection, struct error *err)
{
    const char *equals = strchr(selection->part, '=');
    if (*selection->part && (equals ? !equals[1] : !is_hash_prefix(selection->part)))
        return FAIL(err, ERR_INVALID,
                    "'%s' is no part: give NAME=VERSION, or at least 8 digits of its hash",
                    selection->part);
    if (selection->until_ms && selection->since_ms > selection->until_ms)
        return FAIL(err, ERR_INVALID, "the time window ends before it starts");
    return !*selection->target || is_hash_prefix(selection->target) ||
           FAIL(err, ERR_INVALID, "'%s' is no key: give 8 to 64 lower-case hex digits",
                selection->target);
}

static void add_time(struct buf *out, const char *label, int64_t time_ms)
{
    time_t seconds = time_ms / 1000;
    struct tm parts;
    char text[sizeof "-2147483648-01-01T00:00:00Z"];
    if (time_ms && gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%FT%TZ", &parts))
        buf_printf(out, " %s %s", label, text);
}

const char *selection_text(struct arena *arena, const Cubby__Selection *selection)
{
    AUTO(buf) text = {0};
    if (*selection->target)
        buf_printf(&text, " %s", selection->target);
    if (*selection->writer)
        buf_printf(&text, " writer %s", selection->writer);
    add_time(&text, "since", selection->since_ms);
    add_time(&text, "until", selection->until_ms);
    if (*selection->part)
        buf_printf(&text, " part %s", selection->part);
    if (*selection->source)
        buf_printf(&text, " source %s", selection->source);
    return arena_strdup(arena, buf_text(&text) + (text.size > 0));
}
