#include "proto/bucket/aws_settings.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "common/url.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* inih is shown each line only up to its '='. Its packaged builds cut lines at 200 bytes, and a
 * session token is several times as long. */
struct profile_reader {
    struct aws_settings *settings;
    struct bytes rest;
    bool is_config; /* There, sections are [profile NAME]. */
    bool in_profile, found;
    const char *value;
    size_t indent, parent_indent;
    const char *parent; /* A key without a value, such as "s3", under which others are indented. */
};

static char *trimmed(struct arena *arena, const char *text, size_t size)
{
    for (; size && isspace((unsigned char)*text); size--)
        text++;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return arena_copy(arena, text, size);
}

/* inih cuts a section's name at 50 bytes, and says nothing of an empty section. */
static void enter_section(struct profile_reader *reader, const char *line)
{
    struct arena *arena = reader->settings->arena;
    const char *name = trimmed(arena, line + 1, strcspn(line + 1, "]"));
    const char *marked = reader->is_config ? text_after(name, "profile ") : NULL;
    if (marked)
        name = text_replace(arena, trimmed(arena, marked, strlen(marked)), "\"", "");
    reader->in_profile = text_equal(name, reader->settings->profile) &&
                         (marked || !reader->is_config || text_equal(name, "default"));
    reader->found |= reader->in_profile;
    reader->parent = NULL;
}

static char *next_line(char *out, int room, void *context)
{
    struct profile_reader *reader = context;
    struct arena *arena = reader->settings->arena;
    struct bytes raw;
    if (!bytes_next_line(&reader->rest, &raw))
        return NULL;
    const char *line = trimmed(arena, raw.data, raw.size);
    reader->indent = strspn(raw.data, " \t");
    if (*line == '[')
        enter_section(reader, line);
    size_t head = *line == '[' ? strlen(line) : strcspn(line, "=:");
    head += line[head] != '\0';
    reader->value = trimmed(arena, line + head, strlen(line + head));
    size_t most = (size_t)room - sizeof "\n";
    snprintf(out, (size_t)room, "%.*s\n", (int)(head < most ? head : most), line);
    return out;
}

static int take_key(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    (void)value;
    struct profile_reader *reader = context;
    struct arena *arena = reader->settings->arena;
    char *key = arena_strdup(arena, name);
    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (reader->parent && reader->indent > reader->parent_indent) {
        key = arena_printf(arena, "%s.%s", reader->parent, key);
    } else {
        reader->parent = *reader->value ? NULL : key;
        reader->parent_indent = reader->indent;
    }
    if (reader->in_profile)
        strings_push(arena, &reader->settings->keys,
                     arena_printf(arena, "%s=%s", key, reader->value));
    return 1;
}

static bool read_profile(struct aws_settings *settings, const char *variable, const char *name,
                         bool *found, struct error *err)
{
    const char *path = aws_setting(settings, variable, NULL);
    const char *home = aws_setting(settings, "HOME", NULL);
    if (!path && home)
        path = arena_printf(settings->arena, "%s/.aws/%s", home, name);
    if (!path || !file_exists(path))
        return true;
    AUTO(buf) text = {0};
    if (!file_read_text(path, &text, err))
        return false;
    const char *lines = text_unmarked(buf_text(&text));
    if (!strchr(lines, '\n'))
        lines = text_replace(settings->arena, lines, "\r", "\n");
    struct profile_reader reader = {settings, bytes_of(lines),
                                    .is_config = text_equal(name, "config")};
    int bad_line = ini_parse_stream(next_line, &reader, take_key, &reader);
    *found |= reader.found;
    return !bad_line ||
           FAIL(err, ERR_INVALID, "%s:%d: expected '[profile]' or 'key = value'", path, bad_line);
}

bool aws_settings_read(struct aws_settings *settings, struct arena *arena,
                       const struct strings *env, struct error *err)
{
    const char *named = env_get_first(env, LIST("AWS_PROFILE", "AWS_DEFAULT_PROFILE"));
    named = named ? trimmed(arena, named, strlen(named)) : NULL;
    *settings = (struct aws_settings){arena, env, named ? named : "default", {0}};
    bool found = text_equal(settings->profile, "default");
    return read_profile(settings, "AWS_SHARED_CREDENTIALS_FILE", "credentials", &found, err) &&
           read_profile(settings, "AWS_CONFIG_FILE", "config", &found, err) &&
           (found || FAIL(err, ERR_INVALID,
                          "AWS_PROFILE names '%s', which neither the credentials file nor the "
                          "config file has",
                          named));
}

const char *aws_setting(const struct aws_settings *settings, const char *variable, const char *key)
{
    const char *value = env_get_first(settings->env, LIST(variable));
    /* A file of variables with CRLF line ends leaves a CR on each. */
    return value ? trimmed(settings->arena, value, strlen(value))
                 : env_get_first(&settings->keys, LIST(key));
}

bool aws_is_region(const char *text)
{
    size_t length = 0;
    while (text_is_word_char(text[length]) || text[length] == '-')
        length++;
    return length && length < 64 && !text[length];
}

bool aws_region(const struct aws_settings *settings, const char **region, struct error *err)
{
    *region = aws_setting(settings, "AWS_REGION", NULL);
    if (!*region)
        *region = aws_setting(settings, "AWS_DEFAULT_REGION", "region");
    return !*region || aws_is_region(*region) ||
           FAIL(err, ERR_INVALID, "'%s' is not a region, such as us-east-1", *region);
}

bool aws_url(struct arena *arena, const char *name, const char **url, struct error *err)
{
    if ((strncasecmp(*url, "http://", strlen("http://")) != 0 &&
         strncasecmp(*url, "https://", strlen("https://")) != 0) ||
        strchr(*url, '@'))
        return FAIL(err, ERR_INVALID, "%s must be an http:// or https:// URL without a password",
                    name);
    return url_parse(arena, *url, url, err) || FAIL_IN(err, "%s", name);
}

bool aws_endpoint(const struct aws_settings *settings, const char *service, const char **url,
                  struct error *err)
{
    const char *name = arena_printf(settings->arena, "AWS_ENDPOINT_URL_%s", service);
    if (!aws_setting(settings, name, NULL))
        name = "AWS_ENDPOINT_URL";
    *url = aws_setting(settings, name, "endpoint_url");
    return !*url || aws_url(settings->arena, name, url, err);
}

const char *aws_own_endpoint(struct arena *arena, const char *service, const char *region)
{
    if (!region)
        return arena_printf(arena, "https://%s.amazonaws.com", service);
    return arena_printf(arena, "https://%s.%s.amazonaws.com%s", service, region,
                        text_starts(region, "cn-") ? ".cn" : "");
}
