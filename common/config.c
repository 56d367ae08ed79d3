#include "common/config.h"

#include "common/config_value.h"
#include "common/file.h"
#include "common/text.h"
#include "common/url.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

#define DEFAULT_PLACE "default"

enum {
    NEAR = 3 /* Up to so many edits, an unknown name is taken for a misspelling. */
};

static char *plain_name(struct arena *arena, const char *typed)
{
    char *name = arena_strdup(arena, typed);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' || *at == ' ' ? '_' : tolower((unsigned char)*at));
    return name + (text_starts(name, "cubby_") ? strlen("cubby_") : 0);
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

static size_t edit_distance(const char *from, const char *to)
{
    size_t length = strlen(to);
    AUTO_FREE size_t *row = xcalloc(length + 1, sizeof *row);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*from != to[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static const struct setting *nearest(const struct config *config, const char *name,
                                     size_t *distance)
{
    for (size_t i = 0; i < config->count; i++)
        if (text_equal(name, config->table[i].name)) {
            *distance = 0;
            return &config->table[i];
        }
    const struct setting *best = config->table;
    *distance = SIZE_MAX;
    for (size_t i = 0; i < config->count; i++) {
        const char *known = config->table[i].name;
        size_t edits = edit_distance(name, known);
        /* "cache_dir" is nearer to "dir" than its edits suggest. */
        if (strlen(name) > 2 && (strstr(name, known) || strstr(known, name)))
            edits = smaller(edits, NEAR);
        if (edits < *distance) {
            *distance = edits;
            best = &config->table[i];
        }
    }
    return best;
}

static char *trimmed(struct arena *arena, const char *text, size_t length)
{
    while (length && isspace((unsigned char)*text)) {
        text++;
        length--;
    }
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return arena_copy(arena, text, length);
}

/* Takes off surrounding quotes, and in a file a comment after the value. */
static const char *unquoted(struct arena *arena, const char *typed, bool comments)
{
    static const char *const pairs[][2] = {{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}};
    typed = text_unmarked(typed); /* As from "$(cat FILE)". */
    const char *text = trimmed(arena, typed, strlen(typed));
    for (size_t i = 0; i < COUNT(pairs); i++) {
        const char *inside = text_after(text, pairs[i][0]);
        const char *end = inside ? strstr(inside, pairs[i][1]) : NULL;
        if (!end)
            continue;
        const char *rest = end + strlen(pairs[i][1]);
        rest += strspn(rest, " \t");
        if (!*rest || (comments && strchr("#;", *rest)))
            return arena_copy(arena, inside, (size_t)(end - inside));
    }
    size_t length = 0;
    while (text[length] && !(comments && strchr("#;", text[length]) &&
                             (!length || isspace((unsigned char)text[length - 1]))))
        length++;
    return trimmed(arena, text, length);
}

void config_start(struct config *config, struct arena *arena, const struct setting *table,
                  size_t count, void *values)
{
    *config = (struct config){.arena = arena,
                              .table = table,
                              .count = count,
                              .values = values,
                              .origins = arena_alloc(arena, count * sizeof *config->origins)};
    for (size_t i = 0; i < count; i++) {
        const char *value = table[i].fallback ? table[i].fallback : "";
        if (config_value_parse(arena, &table[i], value, (char *)values + table[i].offset, NULL))
            config->origins[i] = (struct config_origin){value, DEFAULT_PLACE, false};
    }
}

/* With NULL, the mistake could have been meant for any setting. */
static void note_mistake(struct config *config, const struct setting *meant)
{
    for (size_t i = 0; i < config->count; i++)
        config->origins[i].maybe_meant |= !meant || meant == &config->table[i];
}

/* Cubby's own or PEM, as it is or in base64, which is how CI systems hold them. */
static bool holds_private_key(const char *value)
{
    return text_matches(value, LIST("*cubby-private-key-[0-9]:*", "*PRIVATE KEY-----*",
                                    "Y3ViYnktcHJpdmF0ZS1rZXkt*", "LS0tLS1CRUdJTi*"));
}

bool config_set(struct config *config, const char *name, const char *value, const char *place,
                struct error *err)
{
    size_t distance = 0;
    const struct setting *setting = nearest(config, plain_name(config->arena, name), &distance);
    if (distance) {
        note_mistake(config, distance <= NEAR ? setting : NULL);
        return FAIL(err, ERR_INVALID, "%s: unknown setting '%s'; the nearest is '%s'", place, name,
                    setting->name);
    }
    /* The stand-in makes whatever needs this setting fail, and not go on without it. */
    bool is_key = !setting->secret && holds_private_key(value);
    value = is_key ? "(private-key)" : arena_strdup(config->arena, value);
    const char *shown = setting->type == SETTING_URL ? url_shown(config->arena, value) : value;
    if (!config_value_parse(config->arena, setting, value, (char *)config->values + setting->offset,
                            err))
        return FAIL_IN(err, "%s: bad value '%s' for '%s'", place, setting->secret ? "..." : shown,
                       setting->name);
    config->origins[setting - config->table] =
        (struct config_origin){value, arena_strdup(config->arena, place), false};
    return !is_key ||
           FAIL(err, ERR_INVALID, "%s: the value of '%s' is a private key; %s", place,
                setting->name,
                setting->type == SETTING_PATH ? "write it to a file, and give that file's path"
                                              : "give the public one");
}

static void add_problem(struct config *config, const char *message)
{
    strings_push(config->arena, &config->problems, arena_strdup(config->arena, message));
}

static void add_unreadable(struct config *config, const char *message)
{
    note_mistake(config, NULL);
    add_problem(config, message);
}

static void set_or_complain(struct config *config, const char *name, const char *value,
                            const char *place)
{
    struct error err = {0};
    if (!config_set(config, name, value, place, &err))
        add_problem(config, err.message);
}

/* An unknown name is let through, for config_set() to name the nearest. */
static bool admit_in_project(struct config *config, const char *name, const char *place)
{
    struct arena *arena = config->arena;
    size_t distance = 0;
    const struct setting *setting = nearest(config, plain_name(arena, name), &distance);
    if (distance || setting->project)
        return true;
    note_mistake(config, setting);
    struct strings allowed = {0};
    for (size_t i = 0; i < config->count; i++)
        if (config->table[i].project)
            strings_push(arena, &allowed, config->table[i].name);
    add_problem(config, arena_printf(arena,
                                     "%s: a project's file cannot set '%s', only %s; put it in "
                                     "your own config file or in a variable",
                                     place, setting->name, strings_join(arena, &allowed, ", ")));
    return false;
}

struct line {
    const char *text;
    size_t head; /* How much of it inih is shown. */
    struct config *config;
    const char *place;
    bool in_project;
};

static int take_pair(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    (void)value;
    const struct line *line = context;
    const char *whole_value = unquoted(line->config->arena, line->text + line->head, true);
    name = unquoted(line->config->arena, name, false);
    if (!line->in_project || admit_in_project(line->config, name, line->place))
        set_or_complain(line->config, name, whole_value, line->place);
    return 1;
}

/* inih gets one line at a time, up to its separator. Its packaged builds cut lines at 200 bytes,
 * read an indented line as a continuation, and report only a file's first error. */
static void read_line(struct config *config, const char *text, const char *place, bool in_project)
{
    const char *exported = text_after(text, "export ");
    struct line line = {exported ? exported : text, 0, config, place, in_project};
    if (!*line.text || strchr("#;", *line.text))
        return;
    line.head = strcspn(line.text, "=:");
    line.head += line.text[line.head] != '\0';
    if (ini_parse_string(arena_copy(config->arena, line.text, line.head), take_pair, &line) != 0)
        add_unreadable(config, arena_printf(config->arena, "%s: expected 'key = value'", place));
}

static void read_file(struct config *config, const char *path, bool required, bool in_project)
{
    AUTO(buf) text = {0};
    struct error err = {0};
    if (!file_read(path, &text, &err)) {
        if (required || (errno != ENOENT && errno != ENOTDIR))
            add_unreadable(config, err.message);
        return;
    }
    if (strlen(text.data) != text.size) {
        add_unreadable(
            config,
            arena_printf(config->arena, "%s:1: not UTF-8 text (UTF-16?); save it as UTF-8", path));
        return;
    }
    const char *at = text_unmarked(text.data);
    at = text_replace(config->arena, at, "\xc2\xa0", " ");
    for (unsigned number = 1; *at; number++) {
        size_t length = strcspn(at, "\r\n");
        read_line(config, trimmed(config->arena, at, length),
                  arena_printf(config->arena, "%s:%u", path, number), in_project);
        at += length + (text_starts(at + length, "\r\n") ? 2 : at[length] != '\0');
    }
}

bool config_is_default(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->count; i++)
        if (text_equal(config->table[i].name, name))
            return text_equal(config->origins[i].place, DEFAULT_PLACE);
    return false;
}

bool config_is_maybe_meant(const struct config *config, const char *name)
{
    return config->origins[nearest(config, name, &(size_t){0}) - config->table].maybe_meant;
}

void config_read_file(struct config *config, const char *path, bool required)
{
    read_file(config, path, required, false);
}

/* Every line is checked, whether or not it applies. Then the user's own values are put back. */
void config_read_project(struct config *config, const char *path)
{
    size_t size = config->count * sizeof *config->origins;
    struct config_origin *own = memcpy(arena_alloc(config->arena, size), config->origins, size);
    read_file(config, path, true, true);
    for (size_t i = 0; i < config->count; i++)
        if (config->table[i].project && !text_equal(own[i].place, DEFAULT_PLACE))
            set_or_complain(config, config->table[i].name, own[i].value, own[i].place);
}

void config_read_env(struct config *config, const struct strings *env)
{
    EACH (assignment, env) {
        const char *equals = text_starts(*assignment, "CUBBY_") ? strchr(*assignment, '=') : NULL;
        if (!equals)
            continue;
        const char *variable =
            arena_copy(config->arena, *assignment, (size_t)(equals - *assignment));
        const char *name = plain_name(config->arena, variable);
        const char *value = unquoted(config->arena, equals + 1, false);
        size_t distance = 0;
        const struct setting *setting = nearest(config, name, &distance);
        bool misspelt = distance == 1 || (distance == 2 && strlen(name) > 4);
        /* An empty variable clears a text, and leaves any other setting alone. */
        if ((!distance || misspelt) && (*value || setting->type <= SETTING_URL))
            set_or_complain(config, variable, value, variable);
    }
}

struct strings settings_list(struct arena *arena, const char *value)
{
    struct strings fields = strings_split(arena, value ? value : "", ','), items = {0};
    EACH (field, &fields) {
        const char *item = trimmed(arena, *field, strlen(*field));
        if (*item)
            strings_push(arena, &items, item);
    }
    return items;
}

bool settings_file(struct arena *arena, const char *path, const char **text, struct error *err)
{
    AUTO(buf) contents = {0};
    if (path && !file_read(path, &contents, err))
        return false;
    *text = path ? arena_strdup(arena, buf_text(&contents)) : NULL;
    return true;
}
