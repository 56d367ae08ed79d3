#include "client/ctl/arguments.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/wire/message.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LEAST_DIGITS = 8,
    MAX_PAGE = 500,
    MAX_AMOUNT = 1000 * 1000,
};

/* The table for getopt_long(). */
static const struct option *option_table(struct arena *arena, const char *const *known)
{
    VEC(struct option) table = {0};
    for (; *known; known++) {
        const char *name = *known + strlen("--");
        PUSH(arena, &table,
             (struct option){.name = arena_copy(arena, name, strcspn(name, "=")),
                             .has_arg = text_ends(name, "=") ? required_argument : no_argument});
    }
    return table.items;
}

bool arguments_read(struct arguments *args, const struct strings *argv, const char *const *known,
                    struct error *err)
{
    const struct option *table = option_table(args->arena, known);
    int count = (int)argv->count;
    while (optind < count && !text_equal(argv->items[optind], "--")) {
        const char *word = argv->items[optind];
        /* There are no short options: in `run ls -l`, the last word is one of the command's. */
        if (!text_starts(word, "--")) {
            strings_push(args->arena, &args->words, argv->items[optind++]);
            continue;
        }
        const char *option = arena_copy(args->arena, word, strcspn(word, "="));
        int row = 0, status = getopt_long(count, (char *const *)argv->items, "+:", table, &row);
        if (status == ':')
            return FAIL(err, ERR_INVALID, "%s needs a value", option);
        /* An abbreviation would stop working when a release adds an option. */
        if (status || !text_equal(option + strlen("--"), table[row].name))
            return FAIL(err, ERR_INVALID, "unknown option '%s'", word);
        PUSH(args->arena, &args->options, (struct argument){option, optarg ? optarg : ""});
    }
    while (++optind < count)
        strings_push(args->arena, &args->words, argv->items[optind]);
    return true;
}

struct strings arguments_all(const struct arguments *args, const char *option)
{
    struct strings values = {0};
    EACH (argument, &args->options)
        if (text_equal(argument->option, option))
            strings_push(args->arena, &values, argument->value);
    return values;
}

const char *arguments_get(const struct arguments *args, const char *option)
{
    struct strings values = arguments_all(args, option);
    return values.count ? values.items[values.count - 1] : NULL;
}

const char *arguments_key(const struct arguments *args)
{
    return args->words.count ? args->words.items[0] : arguments_get(args, "--key");
}

/* A whole number from 1 to `most`. The error names `what`. */
static bool parse_number(const char *what, const char *text, uint64_t most, uint64_t *number,
                         struct error *err)
{
    char *end = NULL;
    errno = 0;
    *number = isdigit((unsigned char)*text) ? strtoull(text, &end, 10) : 0;
    if (end && !*end && !errno && *number && *number <= most)
        return true;
    if (most == UINT64_MAX)
        return FAIL(err, ERR_INVALID, "%s must be a whole number from 1, not '%s'", what, text);
    return FAIL(err, ERR_INVALID, "%s must be a whole number from 1 to %" PRIu64 ", not '%s'", what,
                most, text);
}

bool arguments_report(const struct arguments *args, uint64_t *number, struct error *err)
{
    return parse_number("a report's ID", args->words.items[0], UINT64_MAX, number, err);
}

static char *lower_case(struct arena *arena, const char *text)
{
    char *lower = arena_strdup(arena, text);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}

/* The SHA-256 of the file that the key names, if there is one, or else the key's digits. */
static char *arguments_target(const struct arguments *args, struct error *err)
{
    struct arena *arena = args->arena;
    const char *word = arguments_key(args);
    struct stat status;
    struct digest digest;
    if (stat(word, &status) == 0 && S_ISREG(status.st_mode))
        return digest_of_file(word, &digest, err) ? arena_strdup(arena, digest_hex(&digest).text)
                                                  : NULL;
    size_t digits = strspn(word, "0123456789abcdefABCDEF");
    if (word[digits] || digits < LEAST_DIGITS || digits > HASH_HEX_SIZE) {
        error_set(err, ERR_INVALID, "'%s' is neither a file nor a key (%d to %d hex digits)", word,
                  LEAST_DIGITS, HASH_HEX_SIZE);
        return NULL;
    }
    return lower_case(arena, word);
}

static bool parse_duration(const char *text, uint64_t *in_ms)
{
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
    char *unit = NULL;
    uint64_t amount = isdigit((unsigned char)*text) ? strtoull(text, &unit, 10) : 0;
    for (size_t i = 0; unit && amount <= MAX_AMOUNT && i < COUNT(units); i++)
        if (text_equal(unit + (*unit == ' '), units[i].name)) {
            *in_ms = amount * units[i].seconds * 1000;
            return true;
        }
    return false;
}

bool arguments_duration(const struct arguments *args, const char *option, uint64_t *in_ms,
                        struct error *err)
{
    const char *text = arguments_get(args, option);
    return !text || (parse_duration(text, in_ms) && *in_ms) ||
           FAIL(err, ERR_INVALID, "%s must be a duration such as 30m, 2h or 3d, not '%s'", option,
                text);
}

/* A date names a whole day, minute or second. `last` asks for the end of that span. */
static bool parse_date(const char *text, bool last, int64_t *time_ms)
{
    static const struct {
        const char *format;
        int64_t seconds;
    } forms[] = {{"%F", 86400}, {"%FT%R", 60}, {"%F %R", 60}, {"%FT%T", 1}, {"%F %T", 1}};
    for (size_t i = 0; i < COUNT(forms); i++) {
        struct tm parts = {0};
        const char *rest = strptime(text, forms[i].format, &parts);
        if (!rest || (*rest && !text_equal(rest, "Z")))
            continue;
        int day = parts.tm_mday;
        *time_ms = (int64_t)timegm(&parts) * 1000 + (last ? forms[i].seconds * 1000 - 1 : 0);
        /* timegm() makes a day in March of February 30. */
        return parts.tm_mday == day && *time_ms >= 0;
    }
    return false;
}

static bool read_time(const struct arguments *args, const char *option, bool last, int64_t *time_ms,
                      struct error *err)
{
    const char *text = arguments_get(args, option);
    uint64_t ago = 0;
    if (!text)
        return true;
    if (parse_duration(text_replace(args->arena, text, " ago", ""), &ago))
        *time_ms = clock_wall_ms() - (int64_t)ago;
    else if (!parse_date(text, last, time_ms))
        return FAIL(err, ERR_INVALID,
                    "%s must be a time in UTC such as 2026-12-25 or 2026-12-25T10:00, or an age "
                    "such as 2h or 3d, not '%s'",
                    option, text);
    /* To the server, 0 is no limit at all. */
    *time_ms = *time_ms > 0 ? *time_ms : 1;
    return true;
}

bool arguments_number(const struct arguments *args, const char *option, uint64_t *number,
                      struct error *err)
{
    const char *text = arguments_get(args, option);
    return !text || parse_number(option, text, UINT64_MAX, number, err);
}

bool arguments_page(const struct arguments *args, uint64_t *before, uint64_t *after,
                    uint32_t *limit, struct error *err)
{
    const char *limit_text = arguments_get(args, "--limit");
    uint64_t most = *limit;
    if (!arguments_number(args, "--before", before, err) ||
        !arguments_number(args, "--after", after, err) ||
        (limit_text && !parse_number("--limit", limit_text, MAX_PAGE, &most, err)))
        return false;
    *limit = (uint32_t)most;
    return !*before || !*after || FAIL(err, ERR_INVALID, "give --before or --after, not both");
}

/* An empty value, as from a variable that is not set, would select more than was meant. So would
 * dropping all but one of several. */
static bool check_once(const struct arguments *args, const char *option, struct error *err)
{
    struct strings values = arguments_all(args, option);
    if (values.count > 1)
        return FAIL(err, ERR_INVALID, "%s can be given only once", option);
    return !values.count || *values.items[0] || FAIL(err, ERR_INVALID, "%s is empty", option);
}

bool arguments_filter(const struct arguments *args, const char *option, char **value,
                      struct error *err)
{
    const char *text = arguments_get(args, option);
    *value = text_matches(option, LIST("--digest", "--confirm"))
                 ? lower_case(args->arena, text ? text : "")
                 : (char *)(text ? text : "");
    return check_once(args, option, err);
}

static bool check_selection(const struct arguments *args, struct error *err)
{
    for (const char *const *option = LIST("--key", "--write", "--since", "--until"); *option;
         option++)
        if (!check_once(args, *option, err))
            return false;
    return !args->words.count || !arguments_get(args, "--key") ||
           FAIL(err, ERR_INVALID, "give KEY or --key, not both");
}

static bool read_selection(const struct arguments *args, Cubby__Selection *selection,
                           struct error *err)
{
    if (!arguments_filter(args, "--writer", &selection->writer, err) ||
        !arguments_filter(args, "--source", &selection->source, err) ||
        !arguments_filter(args, "--state", &selection->state, err) ||
        !arguments_filter(args, "--part", &selection->part, err) ||
        !arguments_filter(args, "--digest", &selection->digest, err) ||
        !arguments_number(args, "--write", &selection->serial, err) ||
        (arguments_key(args) && !(selection->target = arguments_target(args, err))) ||
        !read_time(args, "--since", false, &selection->since_ms, err) ||
        !read_time(args, "--until", true, &selection->until_ms, err))
        return false;
    return !selection->until_ms || selection->since_ms <= selection->until_ms ||
           FAIL(err, ERR_INVALID, "--since is later than --until");
}

Cubby__Selection *arguments_selection(const struct arguments *args, struct error *err)
{
    Cubby__Selection *selection = message_new(args->arena, &cubby__selection__descriptor);
    return check_selection(args, err) && read_selection(args, selection, err) ? selection : NULL;
}
