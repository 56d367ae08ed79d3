#include "client/drivers/words.h"

#include "common/process.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>

static void finish_word(struct arena *arena, struct buf *word, struct strings *words)
{
    strings_push(arena, words, arena_strdup(arena, buf_text(word)));
    buf_clear(word);
}

static struct strings split_file(struct arena *arena, const char *text, const char *quotes)
{
    struct strings words = {0};
    AUTO(buf) word = {0};
    while (*text) {
        if (isspace((unsigned char)*text)) {
            text++;
            continue;
        }
        for (char quote = 0; *text && (quote || !isspace((unsigned char)*text)); text++) {
            if (*text == '\\' && text[1])
                buf_add_char(&word, *++text);
            else if (*text == quote)
                quote = 0;
            else if (!quote && strchr(quotes, *text))
                quote = *text;
            else
                buf_add_char(&word, *text);
        }
        finish_word(arena, &word, &words);
    }
    return words;
}

struct strings words_of_response(struct arena *arena, const char *text)
{
    return split_file(arena, text, "\"'");
}

struct strings words_of_nvcc_file(struct arena *arena, const char *text)
{
    return split_file(arena, text, "\"");
}

struct strings words_of_nvcc_variable(struct arena *arena, const char *text)
{
    struct strings words = {0};
    while (*(text += strspn(text, " \t"))) {
        const char *start = text;
        for (bool quoted = false; *text && (quoted || !strchr(" \t", *text)); text++)
            quoted ^= *text == '"' && (text == start || text[-1] != '\\');
        strings_push(arena, &words, arena_copy(arena, start, (size_t)(text - start)));
    }
    return words;
}

/* Each of these takes the text after its opening character, and returns the rest, or NULL. */
static const char *take_variable(struct arena *arena, const char *at, const struct strings *env,
                                 struct buf *word)
{
    const char *end = at;
    while (text_is_word_char(*end))
        end++;
    if (end == at || isdigit((unsigned char)*at))
        return NULL;
    const char *value = env_get(env, arena_copy(arena, at, (size_t)(end - at)));
    if (value)
        buf_add_text(word, value);
    return value ? end : NULL;
}

static const char *take_double_quoted(struct arena *arena, const char *at,
                                      const struct strings *env, struct buf *word)
{
    while (at && *at != '"') {
        if (!*at || (*at == '`' && env))
            return NULL;
        if (*at == '$' && env) {
            at = take_variable(arena, at + 1, env, word);
            continue;
        }
        if (*at == '\\' && at[1] && strchr("\"\\$`", at[1]))
            at++;
        buf_add_char(word, *at++);
    }
    return at ? at + 1 : NULL;
}

static const char *take_single_quoted(const char *at, struct buf *word)
{
    const char *end = strchr(at, '\'');
    if (end)
        buf_add(word, at, (size_t)(end - at));
    return end ? end + 1 : NULL;
}

static const char *take_word(struct arena *arena, const char *at, const struct strings *env,
                             struct buf *word)
{
    if (*at == '~' || *at == '#')
        return NULL;
    while (at && *at && *at != ' ' && *at != '\t') {
        if (*at == '"') {
            at = take_double_quoted(arena, at + 1, env, word);
        } else if (*at == '\'') {
            at = take_single_quoted(at + 1, word);
        } else if (strchr("|&;<>()$`*?[{\n", *at) || (*at == '\\' && !*++at)) {
            return NULL;
        } else {
            buf_add_char(word, *at++);
        }
    }
    return at;
}

bool words_of_shell(struct arena *arena, const char *line, const struct strings *env,
                    struct strings *words, struct error *err)
{
    AUTO(buf) word = {0};
    *words = (struct strings){0};
    for (const char *at = line; *(at += strspn(at, " \t"));) {
        if (!(at = take_word(arena, at, env, &word)))
            return FAIL(err, ERR_UNSUPPORTED, "a line of the plan needs a shell: %.200s", line);
        finish_word(arena, &word, words);
    }
    return words->count || FAIL(err, ERR_UNSUPPORTED, "a line of the plan is empty");
}
