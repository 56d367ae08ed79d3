#include "common/tokens.h"

#include "common/text.h"

#include <string.h>

enum {
    MAX_NAME = 64,
    FIELDS = 4,
};

static const char *const role_names[] = {"none",        "anonymous", "reader",
                                         "contributor", "trusted",   "admin"};

const char *role_name(enum role role)
{
    return role_names[role];
}

bool role_parse(const char *text, enum role *role, struct error *err)
{
    for (*role = ROLE_READER; *role <= ROLE_ADMIN; ++*role)
        if (text_equal(text, role_names[*role]))
            return true;
    return FAIL(err, ERR_INVALID, "the role must be reader, contributor, trusted or admin");
}

static bool is_name(const char *name, const char *punctuation)
{
    const char *end = name;
    while (text_is_word_char(*end) || (*end && end > name && strchr(punctuation, *end)))
        end++;
    return !*end && end > name && end - name <= MAX_NAME;
}

bool identity_name_check(const char *name, struct error *err)
{
    return is_name(name, ".-@+") ||
           FAIL(
               err, ERR_INVALID,
               "a name is 1 to %d letters, digits and \"_.-@+\", and starts with a letter or digit",
               MAX_NAME);
}

bool namespace_name_check(const char *name, struct error *err)
{
    /* REAPI reserves these words, which mark the end of an instance's name in a resource's. */
    if (text_matches(name, LIST("blobs", "uploads", "actions", "actionResults", "operations",
                                "capabilities", "compressed-blobs")))
        return FAIL(err, ERR_INVALID, "a namespace cannot be named '%s'", name);
    return is_name(name, ".-") ||
           FAIL(err, ERR_INVALID,
                "a namespace's name is 1 to %d letters, digits and \"_.-\", and starts with a "
                "letter or digit",
                MAX_NAME);
}

bool namespace_list_check(const char *list, struct error *err)
{
    if (text_equal(list, "*"))
        return true;
    AUTO(arena) arena = {0};
    struct strings names = strings_split(&arena, list, ',');
    EACH (name, &names)
        if (!namespace_name_check(*name, err))
            return false;
    return true;
}

struct identity identity_copy(struct arena *arena, const struct identity *identity)
{
    struct identity copy = *identity;
    copy.name = arena_strdup(arena, identity->name);
    copy.namespaces = arena_strdup(arena, identity->namespaces);
    if (identity->oidc.size)
        copy.oidc = arena_bytes(arena, identity->oidc);
    return copy;
}

bool identity_may_enter(const struct identity *identity, const char *namespace_name)
{
    size_t length = strlen(namespace_name);
    for (const char *at = identity->namespaces, *end; *at; at = end + (*end == ',')) {
        end = strchrnul(at, ',');
        if (*at == '*' || ((size_t)(end - at) == length && !memcmp(at, namespace_name, length)))
            return true;
    }
    return false;
}

void identity_add_line(struct buf *out, const struct identity *identity)
{
    buf_printf(out, "%s %s ", identity->name, role_name(identity->role));
    if (identity->by_certificate)
        buf_add_text(out, "certificate");
    else
        buf_printf(out, "sha256:%s", digest_hex(&identity->token).text);
    buf_printf(out, " %s\n", identity->namespaces);
}

struct strings access_file_lines(struct arena *arena, const char *text)
{
    /* Text that was copied from a web page may have no-break spaces. */
    return strings_split(arena, text_replace(arena, text_unmarked(text), "\xc2\xa0", " "), '\n');
}

struct strings access_file_words(struct arena *arena, const char *line)
{
    struct strings words = {0};
    char *rest = arena_strdup(arena, line);
    for (const char *word; (word = strtok_r(rest, " \t\r", &rest)) && *word != '#';)
        strings_push(arena, &words, word);
    return words;
}

bool access_file_heading(const struct strings *lines, const char *heading, unsigned *number,
                         struct error *err)
{
    AUTO(arena) arena = {0};
    struct strings words = {0};
    *number = 1;
    for (unsigned i = 0; !words.count && i < lines->count; i++)
        if ((words = access_file_words(&arena, lines->items[i])).count)
            *number = i + 1;
    return text_equal(strings_join(&arena, &words, " "), heading) ||
           FAIL(err, ERR_INVALID, "expected '%s'", heading);
}

/* Errors quote nothing of the line, in case someone has pasted a token into it. */
static bool parse_line(struct arena *arena, const char *line, struct identity *identity,
                       struct error *err)
{
    struct strings words = access_file_words(arena, line);
    if (!words.count)
        return true;
    if (words.count != FIELDS)
        return FAIL(err, ERR_INVALID, "expected NAME ROLE PROOF NAMESPACES");
    const char *hash = text_after(words.items[2], "sha256:");
    identity->by_certificate = text_equal(words.items[2], "certificate");
    if (!identity->by_certificate &&
        (!hash || !digest_parse(&identity->token, bytes_of(hash), 0, NULL)))
        return FAIL(err, ERR_INVALID, "the proof must be 'certificate', or 'sha256:' and a hash");
    if (!identity_name_check(words.items[0], err) ||
        !role_parse(words.items[1], &identity->role, err) ||
        !namespace_list_check(words.items[3], err))
        return false;
    identity->name = words.items[0];
    identity->namespaces = words.items[3];
    return true;
}

bool tokens_parse(struct arena *arena, const char *path, const char *text,
                  struct identities *identities, struct error *err)
{
    *identities = (struct identities){0};
    struct strings lines = access_file_lines(arena, text);
    struct error wrong = {0};
    unsigned heading = 1;
    if (*text && !access_file_heading(&lines, TOKENS_HEADING, &heading, &wrong))
        return FAIL(err, ERR_INVALID, "%s:%u: %s; 'cubbyctl token add' makes this file", path,
                    heading, wrong.message);
    bool sound = true;
    for (unsigned i = heading; i < lines.count; i++) {
        struct identity identity = {.line = i + 1};
        struct error cause = {0};
        if (!parse_line(arena, lines.items[i], &identity, &cause) && sound)
            sound = FAIL(err, ERR_INVALID, "%s:%u: %s", path, identity.line, cause.message);
        if (identity.name)
            PUSH(arena, identities, identity);
    }
    return sound;
}
