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
    LIST("-Warray-bounds", "-Wattributes", "-Wc++", "-Wc99", "-Wcast-", "-Wconversion",
         "-Wctor-dtor-privacy", "-Wdangling-", "-Wdeprecated", "-Wdocumentation",
         "-Wdouble-promotion", "-Weffc++", "-Wextra-semi", "-Wfloat-", "-Wformat", "-Wgnu",
         "-Wignored-", "-Wimplicit-", "-Winit-self", "-Winvalid-", "-Wliteral-suffix",
         "-Wlong-long", "-Wmissing-", "-Wnarrowing", "-Wnested-anon-types", "-Wnull-dereference",
         "-Wold-style-cast", "-Wpedantic", "-Wpmf-conversions", "-Wpsabi", "-Wreserved-",
         "-Wreturn-type", "-Wshadow", "-Wshorten-", "-Wsign-", "-Wstringop-", "-Wswitch", "-Wundef",
         "-Wuninitialized", "-Wunknown-", "-Wunnamed-type-", "-Wunused", "-Wzero-");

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

static bool take_any(struct bytes *text, const char *bytes)
{
    size_t count = 0;
    while (count < text->size && text->data[count] && strchr(bytes, text->data[count]))
        count++;
    *text = (struct bytes){text->data + count, text->size - count};
    return count;
}

#define DIGITS "0123456789"
#define LETTERS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Steps past one word, integer or sign of an asm statement's text or constraints. */
static bool take_plain_token(struct bytes *text)
{
    if (take_any(text, LETTERS)) {
        take_any(text, LETTERS DIGITS);
        return true;
    }
    if (take(text, "0x") ? take_any(text, DIGITS "abcdefABCDEF") : take_any(text, DIGITS))
        return !take_any(text, LETTERS);
    return take(text, "\\0A") || take(text, "\\09") || take(text, "~{memory}") ||
           take_any(text, " ,;:$()[]{}+-*|&=");
}

/* A directive can read a file. Directives, real numbers and clobbered registers can also draw a
 * warning, which a system header hides, and neither the module nor the text shows where a string
 * was spelled. So only instructions with integers are allowed. */
static bool has_only_plain_assembly(struct bytes line)
{
    if (take(&line, "module asm"))
        return false;
    if (!bytes_contain(line, " asm "))
        return true;
    for (const char *quote; (quote = memchr(line.data, '"', line.size));) {
        line = (struct bytes){quote + 1, line.size - (size_t)(quote + 1 - line.data)};
        while (!take(&line, "\""))
            if (!take_plain_token(&line))
                return false;
    }
    return true;
}

static bool add_code(struct key *key, struct bytes code, bool with_places)
{
    AUTO(buf) uses = {0};
    struct hasher hasher;
    find_uses(code, &uses);
    hasher_start(&hasher);
    for (struct bytes line; bytes_next_line(&code, &line);) {
        if (!has_only_plain_assembly(line))
            return false;
        if (with_places || !(names_source(line) || defines_place(line, &uses)))
            hasher_add(&hasher, line.data, line.size);
    }
    struct digest digest = hasher_finish(&hasher);
    key_add_digest(key, "code", &digest);
    return true;
}

/* The preprocessor writes each such pragma in one way, and only those that take effect. */
static bool may_steer_back_end(struct bytes line)
{
    if ((!take(&line, "#pragma clang diagnostic ") && !take(&line, "#pragma GCC diagnostic ")) ||
        take(&line, "push") || take(&line, "pop"))
        return false;
    const char *quote = memchr(line.data, '"', line.size);
    if (!quote)
        return true;
    struct bytes name = {quote + 1, line.size - (size_t)(quote + 1 - line.data)};
    for (const char *const *known = front_end_warnings; *known; known++)
        if (take(&name, *known))
            return false;
    return true;
}

/* The preprocessor indents, and fills short gaps with empty lines. */
static bool is_blank(struct bytes line)
{
    while (take(&line, " ")) {
    }
    return !line.size || line.data[0] == '\n';
}

/* The module does not show where a function stands among such pragmas. */
static void add_exempt_text(struct key *key, struct bytes text)
{
    bool steers = false;
    for (struct bytes rest = text, line; !steers && bytes_next_line(&rest, &line);)
        steers = line.data[0] == '#' && may_steer_back_end(line);
    if (!steers)
        return;
    struct hasher hasher;
    struct marker marker;
    hasher_start(&hasher);
    for (struct bytes line; bytes_next_line(&text, &line);) {
        struct bytes rest = line;
        if (!(line.data[0] == '#' && marker_next(&rest, &marker)) && !is_blank(line))
            hasher_add(&hasher, line.data, line.size);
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
    add_exempt_text(&key, text);
    *digest = key_finish(&key);
    return true;
}
