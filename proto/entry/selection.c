#include "proto/entry/selection.h"

#include "common/text.h"
#include "proto/entry/ledger_enums.h"

#include <inttypes.h>
#include <time.h>

enum {
    LEAST_DIGITS = 8,
    PREVIEW_DIGITS = 16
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

const char *write_digest_with(const Cubby__Write *write, const char *digits)
{
    if (text_starts(write->key, digits))
        return write->key;
    for (size_t i = 0; i < write->n_outputs; i++)
        if (text_starts(write->outputs[i]->hash, digits))
            return write->outputs[i]->hash;
    return text_starts(write->id, digits) ? write->id : NULL;
}

bool origin_has_digest(const Cubby__Origin *origin, const char *digits)
{
    for (size_t i = 0; i < origin->n_inputs; i++)
        if (text_starts(origin->inputs[i]->hash, digits))
            return true;
    return origin_has_part(origin, digits) || text_starts(origin->commit, digits);
}

bool report_has_digest(const Cubby__Report *report, const char *digits)
{
    for (size_t i = 0; i < report->n_sides; i++)
        if (write_digest_with(report->sides[i]->write, digits))
            return true;
    return !*digits;
}

bool event_has_digest(const Cubby__Event *event, struct bytes packed, const char *digits)
{
    if (!*digits || text_starts(digest_hex_of(packed).text, digits))
        return true;
    if (event->what_case != CUBBY__EVENT__WHAT_DECISION)
        return event->what_case == CUBBY__EVENT__WHAT_REPORT &&
               report_has_digest(event->report, digits);
    for (size_t i = 0; i < event->decision->n_ids; i++)
        if (text_starts(event->decision->ids[i], digits))
            return true;
    return text_starts(event->decision->subject, digits);
}

bool override_check(const Cubby__ActRequest *request, struct error *err)
{
    if (request->override_audit && verb_of(request->verb) != VERB_RELEASE)
        return FAIL(err, ERR_INVALID, "only a release can override an audit");
    return !request->override_audit || request->dry_run || !note_is_blank(request->note) ||
           FAIL(err, ERR_INVALID, "overriding an audit needs a note that says why");
}

/* The size of the control character, space or invisible character that starts the text, or 0. */
static size_t blank_at(const char *text)
{
    static const struct {
        const char *first, *last;
    } ranges[] = {
        {"\x01", " "},
        {"\x7f", "\x7f"},
        {"\xc2\x80", "\xc2\xa0"},
        {"\xc2\xad", "\xc2\xad"},
        {"\xe2\x80\x80", "\xe2\x80\x8f"},
        {"\xe2\x80\xa8", "\xe2\x80\xaf"},
        {"\xe2\x81\x9f", "\xe2\x81\xaf"},
        {"\xe3\x80\x80", "\xe3\x80\x80"},
        {"\xef\xbb\xbf", "\xef\xbb\xbf"},
    };
    for (size_t i = 0; i < COUNT(ranges); i++) {
        size_t size = strlen(ranges[i].first);
        if (strnlen(text, size) == size && memcmp(text, ranges[i].first, size) >= 0 &&
            memcmp(text, ranges[i].last, size) <= 0)
            return size;
    }
    return 0;
}

bool note_is_blank(const char *note)
{
    for (size_t size; (size = blank_at(note));)
        note += size;
    return !*note;
}

bool selection_has_target(const Cubby__Selection *selection)
{
    return *selection->target || selection->serial || *selection->digest;
}

bool selection_check_digits(const char *digits, struct error *err)
{
    return !*digits || is_hash_prefix(digits) ||
           FAIL(err, ERR_INVALID,
                "'%s' is no key or other digest: give 8 to 64 lower-case hex digits", digits);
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
    if (*selection->state && !result_state_name(result_state_of(selection->state)))
        return FAIL(err, ERR_INVALID,
                    "'%s' is no state: give served, quarantined, revoked, evicted or unserved",
                    selection->state);
    if (!!*selection->target + !!selection->serial + !!*selection->digest > 1)
        return FAIL(err, ERR_INVALID, "give only one of a key, a write and a digest");
    return selection_check_digits(selection->target, err) &&
           selection_check_digits(selection->digest, err);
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
    if (selection->serial)
        buf_printf(&text, " write %" PRIu64, selection->serial);
    if (*selection->digest)
        buf_printf(&text, " digest %s", selection->digest);
    if (*selection->state)
        buf_printf(&text, " state %s", selection->state);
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

void preview_add(struct hasher *hasher, const char *word)
{
    hasher_add(hasher, word, strlen(word) + 1);
}

char *preview_finish(struct hasher *hasher, struct arena *arena)
{
    struct digest digest = hasher_finish(hasher);
    return arena_copy(arena, digest_hex(&digest).text, PREVIEW_DIGITS);
}

bool preview_fail(uint64_t count, struct error *err)
{
    return FAIL(err, ERR_CONFLICT,
                "nothing was changed: this would now take %" PRIu64
                " %s, and not exactly what its dry run showed",
                count, count == 1 ? "entry" : "entries");
}

bool selection_names_source(const char *typed, const char *source)
{
    return strstr(source, typed) ||
           ((*typed == '/' || *typed == '.') && *source && text_ends(typed, source) &&
            typed[strlen(typed) - strlen(source) - 1] == '/');
}
