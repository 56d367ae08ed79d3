#include "client/drivers/clang_form.h"

#include "client/base/key.h"
#include "client/plan/markers.h"
#include "common/text.h"

#include <string.h>

/* How a numbered metadata node is used. */
enum {
    AS_PLACE = 1 << 0,
    OTHERWISE = 1 << 1
};

/* Warnings that only the front end gives. A pragma for any other counts. */
static const char *const *const front_end_warnings =
    LIST("-Wattributes", "-Wc++", "-Wc99", "-Wcast-", "-Wconversion", "-Wdeprecated",
         "-Wdocumentation", "-Wdouble-promotion", "-Wextra-semi", "-Wfloat-", "-Wformat", "-Wgnu",
         "-Wignored-", "-Wimplicit-", "-Wmissing-", "-Wnested-anon-types", "-Wold-style-cast",
         "-Wpedantic", "-Wreserved-", "-Wreturn-type", "-Wshadow", "-Wshorten-", "-Wsign-",
         "-Wswitch", "-Wundef", "-Wuninitialized", "-Wunknown-", "-Wunused", "-Wzero-");

/* The warnings and remarks of the back end, in the releases that clang_probe.c lists. */
static const char *const *const back_end_warnings =
    LIST("-R", "-Wattribute-warning", "-Wbackend-", "-Weverything", "-Wframe-larger-than",
         "-Winline-asm", "-Wmisexpect", "-Wpass", "-Wsource-mgr");

static bool take(struct bytes *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text->size < length || memcmp(text->data, prefix, length) != 0)
        return false;
    *text = (struct bytes){text->data + length, text->size - length};
    return true;
}

/* False unless `text` starts with a number below `limit`. */
static bool take_number(struct bytes *text, size_t limit, size_t *number)
{
    size_t at = 0;
    for (*number = 0;
         at < text->size && text->data[at] >= '0' && text->data[at] <= '9' && *number < limit; at++)
        *number = *number * 10 + (size_t)(text->data[at] - '0');
    *text = (struct bytes){text->data + at, text->size - at};
    return at && *number < limit;
}

/* Gives each node a byte in `uses`. A string may imitate a use, but cannot hide one. */
static void find_uses(struct bytes code, struct buf *uses)
{
    static const char place[] = "!srcloc ";
    const char *end = code.data + code.size;
    for (const char *at = code.data; (at = memchr(at, '!', (size_t)(end - at))); at++) {
        struct bytes rest = {at + 1, (size_t)(end - at - 1)};
        size_t node, length = strlen(place);
        if (at == code.data || at[-1] == '\n' || !take_number(&rest, code.size, &node))
            continue;
        while (uses->size <= node)
            buf_add_char(uses, 0);
        bool as_place = (size_t)(at - code.data) >= length && !memcmp(at - length, place, length);
        uses->data[node] = (char)(uses->data[node] | (as_place ? AS_PLACE : OTHERWISE));
    }
}

/* Such a node holds offsets into the unit's text. The uses stay, and show which places are one. */
static bool defines_place(struct bytes line, const struct buf *uses)
{
    size_t node;
    return uses->data && take(&line, "!") && take_number(&line, uses->size, &node) &&
           uses->data[node] == AS_PLACE;
}

static bool names_source(struct bytes line)
{
    return take(&line, "; ModuleID = ") || take(&line, "source_filename = ");
}

/* .incbin and .include need a name in quotes, however their own names are put together. */
static bool may_read_file(struct bytes line)
{
    return memchr(line.data, '\\', line.size) && bytes_contain(line, "\\22") &&
           bytes_contain(line, " asm ");
}

static bool add_code(struct key *key, struct bytes code, bool with_places)
{
    AUTO(buf) uses = {0};
    struct hasher hasher;
    find_uses(code, &uses);
    hasher_start(&hasher);
    for (struct bytes line; bytes_next_line(&code, &line);) {
        if (may_read_file(line))
            return false;
        if (with_places || !(names_source(line) || defines_place(line, &uses)))
            hasher_add(&hasher, line.data, line.size);
    }
    struct digest digest = hasher_finish(&hasher);
    key_add_digest(key, "code", &digest);
    return true;
}

struct exemption {
    bool in_system_header;
    size_t depth;        /* Of `#pragma diagnostic push`. */
    bool by_pragma;      /* Until a `pop` leaves */
    size_t pragma_depth; /* this depth. */
};

static bool names_one_of(struct bytes pragma, const char *const *warnings)
{
    const char *quote = memchr(pragma.data, '"', pragma.size);
    if (!quote)
        return false;
    struct bytes name = {quote + 1, pragma.size - (size_t)(quote + 1 - pragma.data)};
    for (const char *const *known = warnings; *known; known++)
        if (take(&name, *known))
            return true;
    return false;
}

/* The preprocessor writes each such pragma in one way, and only those that take effect. */
static bool take_pragma(struct bytes *line)
{
    return take(line, "#pragma clang diagnostic ") || take(line, "#pragma GCC diagnostic ");
}

static bool steers_back_end(struct bytes text)
{
    for (struct bytes line; bytes_next_line(&text, &line);)
        if (line.data[0] == '#' && take_pragma(&line) && names_one_of(line, back_end_warnings))
            return true;
    return false;
}

static void follow_pragma(struct exemption *state, struct bytes line)
{
    if (!take_pragma(&line))
        return;
    if (take(&line, "push")) {
        state->depth++;
    } else if (take(&line, "pop")) {
        state->depth -= state->depth > 0;
        state->by_pragma &= state->depth >= state->pragma_depth;
    } else if (!state->by_pragma && !names_one_of(line, front_end_warnings)) {
        state->by_pragma = true;
        state->pragma_depth = state->depth;
    }
}

/* The preprocessor indents, and fills short gaps with empty lines. */
static bool is_blank(struct bytes line)
{
    while (take(&line, " ")) {
    }
    return !line.size || line.data[0] == '\n';
}

static void add_exempt_text(struct key *key, struct bytes text, bool with_system_headers)
{
    struct exemption state = {0};
    bool whole = steers_back_end(text);
    struct hasher hasher;
    hasher_start(&hasher);
    for (struct bytes line; bytes_next_line(&text, &line);) {
        struct bytes rest = line;
        struct marker marker;
        if (line.data[0] == '#' && marker_next(&rest, &marker)) {
            state.in_system_header = with_system_headers && marker_has_flag(&marker, '3');
            continue;
        }
        if (line.data[0] == '#')
            follow_pragma(&state, line);
        if ((whole || state.in_system_header || state.by_pragma) && !is_blank(line)) {
            hasher_add(&hasher, state.in_system_header ? "s" : "p", 1);
            hasher_add(&hasher, line.data, line.size);
        }
    }
    struct digest digest = hasher_finish(&hasher);
    key_add_digest(key, "exempt text", &digest);
}

bool clang_form_digest(struct bytes module, struct bytes text, bool with_places,
                       struct digest *digest)
{
    struct key key;
    key_start(&key, "module");
    if (!add_code(&key, module, with_places))
        return false;
    add_exempt_text(&key, text, bytes_contain(module, " asm "));
    *digest = key_finish(&key);
    return true;
}
