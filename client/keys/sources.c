#include "client/keys/sources.h"

#include "client/keys/tool.h"
#include "common/file.h"
#include "common/sync.h"
#include "common/text.h"

#include <limits.h>
#include <string.h>

struct macro {
    unsigned mentions; /* Its definition counts as one. */
    bool sought;       /* The project's own files do not use it. */
    struct bytes name;
    struct bytes body; /* In its file's text. */
};

struct source {
    const struct access *access;
    struct bytes text; /* Read only for the project's own files. */
    VEC(struct macro *) macros;
};

struct census {
    struct arena *arena;
    struct table by_name;
    VEC(struct macro *) macros;
    size_t unused, sightings; /* The second counts mentions of sought macros. */
    uint8_t filter[8192];     /* Spares most words the table. */
};

static void census_release(struct census *census)
{
    table_release(&census->by_name);
}

static size_t filter_slot(struct bytes word)
{
    const unsigned char *letters = (const unsigned char *)word.data;
    return (letters[0] * 131U + letters[word.size / 2] * 31U + letters[word.size - 1] +
            word.size * 521) %
           8192;
}

static size_t word_length(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && text_is_word_char(*at))
        at++;
    return (size_t)(at - start);
}

/* Redefining a built-in macro draws a warning. */
static bool may_be_built_in(struct arena *arena, struct bytes name)
{
    return text_matches(arena_copy(arena, name.data, name.size),
                        LIST("__*", "*_SOURCE", "_LP64", "_ILP32", "_OPEN*", "_REENTRANT",
                             "_ARCH_*", "_CALL_*", "linux", "unix", "i386", "defined"));
}

static struct macro *census_add(struct census *census, struct bytes name)
{
    if (!name.size || may_be_built_in(census->arena, name) || table_get(&census->by_name, name))
        return NULL;
    struct macro *macro = NEW(census->arena, struct macro);
    macro->name = name;
    table_put(&census->by_name, name, macro);
    census->filter[filter_slot(name)] = 1;
    PUSH(census->arena, &census->macros, macro);
    census->unused++;
    return macro;
}

/* Returns the end of a block comment that starts a line or follows a blank, or else `at`. Taking
 * code for a comment can only leave a name uncounted, and the text still shows its effect. */
static const char *skip_comment(const char *start, const char *at, const char *end)
{
    if (*at != '/' || end - at < 4 || at[1] != '*' || (at > start && !strchr(" \t\n", at[-1])))
        return at;
    const char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
    return close ? close + 1 : at;
}

/* This reads every header of the unit, so it is written for speed. */
static void census_count(struct census *census, struct bytes text)
{
    bool in_word[UCHAR_MAX + 1];
    for (size_t byte = 0; byte < COUNT(in_word); byte++)
        in_word[byte] = text_is_word_char((char)byte);
    for (const char *at = text.data, *end = at + text.size; at < end && census->unused;) {
        while (at < end && !in_word[(unsigned char)*at])
            at = (*at == '/' ? skip_comment(text.data, at, end) : at) + 1;
        const char *start = at;
        while (at < end && in_word[(unsigned char)*at])
            at++;
        struct bytes word = {start, (size_t)(at - start)};
        struct macro *macro = word.size && census->filter[filter_slot(word)]
                                  ? table_get(&census->by_name, word)
                                  : NULL;
        if (macro && ++macro->mentions == 2)
            census->unused--;
        census->sightings += macro && macro->sought;
    }
}

/* How much of `at` is a body that can draw no diagnostic by itself. 0 if some of it could. */
static size_t harmless_length(const char *at, const char *end)
{
    bool quoted = false;
    const char *stop = at;
    for (; stop < end && *stop != '\n' && *stop != '\r'; stop++) {
        if (!quoted && *stop == '/' && stop + 1 < end && (stop[1] == '/' || stop[1] == '*'))
            break;
        quoted ^= *stop == '"';
        bool plain =
            text_is_word_char(*stop) || (*stop && strchr("\" \t.,:;+-*/%()[]{}<>=!|&^~", *stop));
        if (!plain && !(quoted && *stop && strchr("@#$'`", *stop)))
            return 0;
    }
    struct bytes body = {at, (size_t)(stop - at)};
    return quoted || bytes_contain(body, "__VA_") || bytes_contain(body, "%:") ||
                   bytes_contain(body, "R\"")
               ? 0
               : body.size;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

static void find_definitions(struct census *census, struct source *source)
{
    for (struct bytes rest = source->text, line; bytes_next_line(&rest, &line);) {
        const char *end = line.data + line.size, *at = skip_blanks(line.data, end);
        if (at == end || *at != '#')
            continue;
        at = skip_blanks(at + 1, end);
        if (!bytes_equal((struct bytes){at, word_length(at, end)}, bytes_of("define")))
            continue;
        at = skip_blanks(at + strlen("define"), end);
        struct bytes name = {at, word_length(at, end)};
        at += name.size;
        if (at < end && *at == '(' && memchr(at, ')', (size_t)(end - at)))
            at = (const char *)memchr(at, ')', (size_t)(end - at)) + 1;
        size_t length = at < end && (*at == ' ' || *at == '\t') ? harmless_length(at, end) : 0;
        struct macro *macro = length ? census_add(census, name) : NULL;
        if (macro) {
            macro->body = (struct bytes){at, length};
            PUSH(census->arena, &source->macros, macro);
        }
    }
}

/* `option` is "-DNAME", "-DNAME=BODY" or "-UNAME". */
static struct bytes option_name(const char *option)
{
    return (struct bytes){option + 2, word_length(option + 2, option + strlen(option))};
}

static bool option_is_harmless(const char *option)
{
    const char *rest = option + 2 + option_name(option).size;
    return !*rest || (*rest == '=' && harmless_length(rest, rest + strlen(rest)) == strlen(rest));
}

static bool is_source(const struct step *step, const struct access *access)
{
    return access_reads_file(access) && !access->ambient && !tools_include(step, access->path);
}

/* The steps of a GPU compile mostly seek the same names in the same headers, and find none. */
static void count_elsewhere(struct build *build, struct census *census,
                            const struct source *sources, size_t count)
{
    struct key key;
    key_start(&key, "sought");
    EACH (macro, &census->macros)
        if (((*macro)->sought = (*macro)->mentions < 2))
            key_add(&key, "name", (*macro)->name);
    struct digest sought = key_finish(&key);
    AUTO(buf) text = {0};
    for (const struct source *source = sources; source < sources + count && census->unused;
         source++) {
        struct bytes search = bytes_of(
            arena_printf(build->arena, "%s%s", digest_hex(&sought).text, source->access->path));
        pthread_mutex_lock(&build->lock);
        bool fruitless = table_get(&build->fruitless, search) != NULL;
        pthread_mutex_unlock(&build->lock);
        buf_clear(&text);
        if (fruitless || source->text.data || !file_read(source->access->path, &text, NULL))
            continue;
        size_t before = census->sightings;
        census_count(census, buf_bytes(&text));
        HOLD(&build->lock);
        if (census->sightings == before)
            table_put(&build->fruitless, search, build);
    }
}

static void take_census(struct build *build, const struct step *step, struct census *census,
                        struct source *sources, size_t count)
{
    bool may_blank =
        !step->hashes_sources && !(step->binds & BIND_VERBATIM) && !step->pass->unit.embeds_files;
    AUTO(buf) text = {0};
    for (struct source *source = sources; source < sources + count; source++) {
        const char *path = source->access->path;
        buf_clear(&text);
        if ((path[0] != '/' || places_movable(&build->places, path)) &&
            file_read(path, &text, NULL)) {
            source->text =
                (struct bytes){arena_copy(build->arena, text.data, text.size), text.size};
            if (may_blank)
                find_definitions(census, source);
        }
    }
    EACH (option, &step->macros)
        if (option_is_harmless(*option))
            census_add(census, option_name(*option));
    EACH (option, &step->macros)
        census_count(census, bytes_of(*option + 2));
    for (struct source *source = sources; source < sources + count; source++)
        census_count(census, source->text);
    count_elsewhere(build, census, sources, count);
}

static struct digest digest_without_unused(const struct source *source)
{
    struct hasher hasher;
    hasher_start(&hasher);
    const char *at = source->text.data;
    EACH (macro, &source->macros)
        if ((*macro)->mentions == 1) {
            hasher_add(&hasher, at, (size_t)((*macro)->body.data - at));
            hasher_add(&hasher, " ", 1);
            at = (*macro)->body.data + (*macro)->body.size;
        }
    hasher_add(&hasher, at, (size_t)(source->text.data + source->text.size - at));
    return hasher_finish(&hasher);
}

bool sources_add_to_key(struct build *build, struct step *step, struct key *key, struct error *err)
{
    VEC(struct source) sources = {0};
    EACH (access, &step->pass->trace->accesses)
        if (is_source(step, *access))
            PUSH(build->arena, &sources, (struct source){.access = *access});
    AUTO(census) census = {.arena = build->arena};
    if (!step->keeps_macros && sources.count)
        take_census(build, step, &census, sources.items, sources.count);

    EACH (source, &sources) {
        struct seen *seen = source->access->seen;
        struct digest digest;
        if (source->text.data)
            digest = digest_without_unused(source);
        else if (!snapshot_digest(&build->snapshot, seen, &digest))
            return FAIL(err, ERR_IO, "%s changed during the compile", seen->path);
        key_add_digest(key, "source", &digest);
        EACH (macro, &source->macros)
            if ((*macro)->mentions == 1)
                strings_push(build->arena, &step->blanked,
                             arena_copy(build->arena, (*macro)->name.data, (*macro)->name.size));
    }
    EACH (option, &step->macros) {
        const struct macro *macro = table_get(&census.by_name, option_name(*option));
        if (!macro || macro->mentions != 1)
            key_add_text(key, "macro", places_hide(&build->places, *option));
    }
    return true;
}

bool sources_add_exactly(struct build *build, const struct step *step, struct key *key)
{
    EACH (access, &step->pass->trace->accesses) {
        struct digest digest;
        if (!is_source(step, *access))
            continue;
        if (!snapshot_digest(&build->snapshot, (*access)->seen, &digest))
            return false;
        key_add_digest(key, "source", &digest);
    }
    return true;
}
