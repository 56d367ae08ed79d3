#include "common/config_value.h"

#include "common/path.h"
#include "common/text.h"
#include "common/url.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *names; /* Separated by spaces. */
    double factor;
};

#define KIB 1024.0
static const struct unit size_units[] = {
    {"b byte bytes", 1},
    {"k kb ki kib", KIB},
    {"m mb mi mib", KIB *KIB},
    {"g gb gi gib", KIB *KIB *KIB},
    {"t tb ti tib", KIB *KIB *KIB *KIB},
    {0},
};
static const struct unit time_units[] = {
    {"s sec second seconds", 1e3}, {"ms", 1},
    {"m min minute minutes", 6e4}, {"h hour hours", 3.6e6},
    {"d day days", 8.64e7},        {0},
};
static const struct unit share_units[] = {{"x", 1}, {"%", 0.01}, {0}};

static bool is_among(const char *word, const char *words)
{
    for (const char *end; *words; words = *end ? end + 1 : end) {
        end = strchrnul(words, ' ');
        size_t length = (size_t)(end - words);
        if (strlen(word) == length && strncasecmp(word, words, length) == 0)
            return true;
    }
    return false;
}

/* A decimal number and a unit. With no unit, the first one applies. */
static bool parse_quantity(const char *text, const struct unit *units, double *value)
{
    size_t digits = strspn(text, "0123456789.");
    char *end = NULL;
    double number = strtod(text, &end);
    if (!digits || end != text + digits)
        return false;
    end += strspn(end, " \t");
    for (const struct unit *unit = units; unit->names; unit++)
        if (!*end || is_among(end, unit->names)) {
            *value = number * unit->factor;
            return *value < 9e18;
        }
    return false;
}

static bool parse_amount(const char *text, const struct unit *units, uint64_t *field)
{
    double value = 0;
    if (!parse_quantity(text, units, &value))
        return false;
    *field = (uint64_t)value;
    return true;
}

static bool parse_choice(struct arena *arena, const char *const *choices, const char *text,
                         int *field, struct error *err)
{
    for (int i = 0; choices[i]; i++)
        if (strcasecmp(text, choices[i]) == 0) {
            *field = i;
            return true;
        }
    struct strings names = strings_from(arena, choices);
    return FAIL(err, ERR_INVALID, "expected one of %s", strings_join(arena, &names, ", "));
}

static bool parse_flags(struct arena *arena, const char *const *choices, const char *text,
                        unsigned *field, struct error *err)
{
    struct strings items = settings_list(arena, text);
    unsigned flags = 0;
    EACH (item, &items) {
        int index = 0;
        if (!parse_choice(arena, choices, *item, &index, err))
            return false;
        flags |= 1U << index;
    }
    *field = flags;
    return true;
}

const char *config_value_flags(struct arena *arena, const char *const *choices, unsigned flags)
{
    struct strings names = {0};
    for (unsigned i = 0; choices[i]; i++)
        if (flags & 1U << i)
            strings_push(arena, &names, choices[i]);
    return strings_join(arena, &names, ", ");
}

static const char *expand_home(struct arena *arena, const char *text)
{
    const char *home = getenv("HOME"), *below = text_after(text, "~/");
    return home && below ? path_join(arena, home, below) : text;
}

bool config_value_parse(struct arena *arena, const struct setting *setting, const char *text,
                        void *field, struct error *err)
{
    const char **string = field;
    double share = 0;
    switch (setting->type) {
    case SETTING_TEXT:
        *string = *text ? text : NULL;
        return true;
    case SETTING_PATH:
        *string = *text ? expand_home(arena, text) : NULL;
        return true;
    case SETTING_URL:
        if (*text)
            return url_parse(arena, text, string, err);
        *string = NULL;
        return true;
    case SETTING_BOOL:
        if (!is_among(text, "true yes y on 1 false no n off 0"))
            return FAIL(err, ERR_INVALID, "expected true or false");
        *(bool *)field = is_among(text, "true yes y on 1");
        return true;
    case SETTING_CHOICE:
        return parse_choice(arena, setting->choices, text, field, err);
    case SETTING_FLAGS:
        return parse_flags(arena, setting->choices, text, field, err);
    case SETTING_COUNT:
        if (!*text || text[strspn(text, "0123456789")] || strlen(text) > 18)
            return FAIL(err, ERR_INVALID, "expected a whole number");
        *(uint64_t *)field = strtoull(text, NULL, 10);
        return true;
    case SETTING_SIZE:
        return parse_amount(text, size_units, field) ||
               FAIL(err, ERR_INVALID, "expected a size, such as 500M or 10 GiB");
    case SETTING_DURATION:
        return parse_amount(text, time_units, field) ||
               FAIL(err, ERR_INVALID, "expected a duration, such as 30s or 10 min");
    case SETTING_SHARE:
        if (!parse_quantity(text, share_units, &share) || share > 1)
            return FAIL(err, ERR_INVALID, "expected a share from 0 to 1, such as 0.05 or 5%%");
        *(double *)field = share;
        return true;
    }
    return FAIL(err, ERR_INVALID, "unknown type of setting");
}
