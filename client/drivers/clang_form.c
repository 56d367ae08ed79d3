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

static bool is_letter_or_digit(char byte)
{
    return byte != '_' && text_is_word_char(byte);
}

/* Every spelling of the keyword does, and some other names too. */
static bool may_have_assembly(struct bytes line)
{
    const char *end = line.data + line.size;
    for (const char *at = line.data; (at = memmem(at, (size_t)(end - at), "asm", 3)); at++)
        if ((at == line.data || !is_letter_or_digit(at[-1])) &&
            (at + 3 == end || !is_letter_or_digit(at[3])))
            return true;
    return false;
}

enum {
    IN_SYSTEM_HEADER = 1 << 0,
    ELSEWHERE = 1 << 1
};

/* The module does not show where a function or an asm statement stands, which decides whether a
 * warning about it is hidden. Unless that is the same for all of them, the whole text counts. */
static void add_exempt_text(struct key *key, struct bytes text, bool has_assembly)
{
    bool steers = false;
    unsigned assembly = 0, here = ELSEWHERE;
    struct marker marker;
    for (struct bytes rest = text, line; !steers && bytes_next_line(&rest, &line);) {
        if (line.data[0] == '#' && marker_next(&(struct bytes){line.data, line.size}, &marker))
            here = marker_has_flag(&marker, '3') ? IN_SYSTEM_HEADER : ELSEWHERE;
        else if (has_assembly && may_have_assembly(line))
            assembly |= here;
        steers = line.data[0] == '#' && may_steer_back_end(line);
    }
    key_add_number(key, "assembly", assembly);
    if (!steers && assembly != (IN_SYSTEM_HEADER | ELSEWHERE))
        return;
    struct hasher hasher;
    hasher_start(&hasher);
    here = ELSEWHERE;
    for (struct bytes line; bytes_next_line(&text, &line);) {
        if (line.data[0] == '#' && marker_next(&(struct bytes){line.data, line.size}, &marker)) {
            here = marker_has_flag(&marker, '3') ? IN_SYSTEM_HEADER : ELSEWHERE;
        } else if (!is_blank(line)) {
            hasher_add(&hasher, here == ELSEWHERE ? "p" : "s", 1);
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
