#include "client/ctl/values.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/wire/message.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LEAST_DIGITS = 8,
    MAX_PAGE = 500,
    MAX_AMOUNT = 1000 * 1000,
};

bool value_number(const char *what, const char *text, uint64_t most, uint64_t *number,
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

static bool hash_file(const char *path, struct digest *digest, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open %s", path);
    return digest_of_fd(fd, digest, err) || FAIL_IN(err, "%s", path);
}

char *value_target(struct arena *arena, const char *word, struct error *err)
{
    struct stat status;
    struct digest digest;
    if (stat(word, &status) == 0 && S_ISREG(status.st_mode))
        return hash_file(word, &digest, err) ? arena_strdup(arena, digest_hex(&digest).text) : NULL;
    size_t digits = strspn(word, "0123456789abcdefABCDEF");
    if (word[digits] || digits < LEAST_DIGITS || digits > HASH_HEX_SIZE) {
        error_set(err, ERR_INVALID, "'%s' is neither a file nor a key (%d to %d hex digits)", word,
                  LEAST_DIGITS, HASH_HEX_SIZE);
        return NULL;
    }
    char *target = arena_strdup(arena, word);
    for (char *digit = target; *digit; digit++)
        *digit = (char)tolower(*digit);
    return target;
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

bool option_duration(const struct arguments *arguments, const char *option, uint64_t *in_ms,
                     struct error *err)
{
    const char *text = arguments_get(arguments, option);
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

static bool option_time(const struct arguments *arguments, const char *option, bool last,
                        int64_t *time_ms, struct error *err)
{
    const char *text = arguments_get(arguments, option);
    uint64_t ago = 0;
    if (!text)
        return true;
    if (parse_duration(text_replace(arguments->arena, text, " ago", ""), &ago))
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

bool options_page(const struct arguments *arguments, uint64_t *before, uint32_t *limit,
                  struct error *err)
{
    const char *before_text = arguments_get(arguments, "--before"),
               *limit_text = arguments_get(arguments, "--limit");
    uint64_t most = *limit;
    if ((before_text && !value_number("--before", before_text, UINT64_MAX, before, err)) ||
        (limit_text && !value_number("--limit", limit_text, MAX_PAGE, &most, err)))
        return false;
    *limit = (uint32_t)most;
    return true;
}

/* An empty value, as from a variable that is not set, would select more than was meant. So would
 * dropping all but one of several. */
static bool check_selection(const struct arguments *arguments, struct error *err)
{
    static const char *const options[] = {"--key", "--writer", "--since", "--until", "--part"};
    for (size_t i = 0; i < COUNT(options); i++) {
        struct strings values = arguments_all(arguments, options[i]);
        if (values.count > 1)
            return FAIL(err, ERR_INVALID, "%s can be given only once", options[i]);
        if (values.count && !*values.items[0])
            return FAIL(err, ERR_INVALID, "%s is empty", options[i]);
    }
    return !arguments->words.count || !arguments_get(arguments, "--key") ||
           FAIL(err, ERR_INVALID, "give KEY or --key, not both");
}

static bool read_selection(const struct arguments *arguments, Cubby__Selection *selection,
                           struct error *err)
{
    struct arena *arena = arguments->arena;
    const char *key = arguments->words.count ? arguments->words.items[0]
                                             : arguments_get(arguments, "--key"),
               *writer = arguments_get(arguments, "--writer"),
               *part = arguments_get(arguments, "--part");
    selection->writer = arena_strdup(arena, writer ? writer : "");
    selection->part = arena_strdup(arena, part ? part : "");
    if ((key && !(selection->target = value_target(arena, key, err))) ||
        !option_time(arguments, "--since", false, &selection->since_ms, err) ||
        !option_time(arguments, "--until", true, &selection->until_ms, err))
        return false;
    return !selection->until_ms || selection->since_ms <= selection->until_ms ||
           FAIL(err, ERR_INVALID, "--since is later than --until");
}

Cubby__Selection *options_selection(const struct arguments *arguments, struct error *err)
{
    Cubby__Selection *selection = message_new(arguments->arena, &cubby__selection__descriptor);
    return check_selection(arguments, err) && read_selection(arguments, selection, err) ? selection
                                                                                        : NULL;
}
