#include "client/plan/directives.h"

#include "common/text.h"

#include <string.h>

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (text_is_word_char(at[length]))
        length++;
    return length;
}

static bool is_literal_and_relative(const char *operand)
{
    operand = skip_blanks(operand);
    return (*operand == '"' || *operand == '<') && operand[1] != '/';
}

/* `line` follows the sign that starts a directive. */
static bool is_plain_directive(struct arena *arena, const char *line)
{
    line = skip_blanks(line);
    const char *name = arena_copy(arena, line, word_length(line));
    if (text_matches(name, LIST("include", "include_next", "import", "embed")))
        return is_literal_and_relative(line + strlen(name));
    return *line != '/'; /* A comment may stand before the name. */
}

/* The operators are __has_include, __has_include_next and __has_embed. Without an operand, a line
 * asks whether there is one, unless it defines another name for it. */
static bool are_plain_queries(const char *line)
{
    for (const char *const *name = LIST("__has_include", "__has_embed"); *name; name++)
        for (const char *at = line; (at = strstr(at, *name)); at++) {
            const char *rest = skip_blanks(at + word_length(at));
            if (*rest == '(' ? !is_literal_and_relative(rest + 1) : strstr(line, "define ") != NULL)
                return false;
        }
    return true;
}

/* A directive's sign comes first in its line, or after a comment. */
static bool is_plain_line(struct arena *arena, const char *line)
{
    for (const char *at = text_starts(line, "\xEF\xBB\xBF") ? line + 3 : line; at;
         at = strstr(at, "*/") ? strstr(at, "*/") + 2 : NULL) {
        at += strspn(at, " \t\f\v");
        size_t sign = *at == '#' ? 1 : text_starts(at, "%:") ? 2 : text_starts(at, "?\?=") ? 3 : 0;
        if (sign && !(is_plain_directive(arena, at + sign) && are_plain_queries(at)))
            return false;
    }
    return true;
}

/* The word is common in comments. The pragma has it after its namespace, or comes from a macro. */
static bool may_compare_times(struct bytes source)
{
    static const char word[] = "dependency";
    const char *end = source.data + source.size;
    for (const char *at = source.data; (at = memmem(at, (size_t)(end - at), word, strlen(word)));
         at++) {
        const char *newline = memrchr(source.data, '\n', (size_t)(at - source.data)),
                   *start = newline ? newline + 1 : source.data, *after = at + strlen(word);
        struct bytes before = {start, (size_t)(at - start)};
        if ((at > start && text_is_word_char(at[-1])) || (after < end && text_is_word_char(*after)))
            continue;
        if (bytes_contain_any(before, LIST("pragma", "Pragma", "PRAGMA", "GCC ", "clang ")) ||
            (bytes_contain(before, "#") && bytes_contain(before, "define") &&
             !bytes_contain_any(before, LIST("//", "/*"))))
            return true;
    }
    return false;
}

/* A project's files are few enough to be read line by line, as the preprocessor joins them. */
static unsigned read_lines(struct bytes source)
{
    AUTO(arena) arena = {0};
    if (memchr(source.data, '\0', source.size))
        return DIRECTIVES_MAY_SPELL_ROOT | DIRECTIVES_MAKE_PRAGMAS;
    const char *text = arena_copy(&arena, source.data, source.size);
    text = text_replace(&arena, text_replace(&arena, text, "\r\n", "\n"), "\r", "\n");
    char *rest = text_replace(&arena, text, "\\\n", "");
    unsigned found = (strstr(rest, "_Pragma") ? DIRECTIVES_MAKE_PRAGMAS : 0U) |
                     (may_compare_times(bytes_of(rest)) ? DIRECTIVES_COMPARE_TIMES : 0U);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (!is_plain_line(&arena, line))
            return found | DIRECTIVES_MAY_SPELL_ROOT;
    return found;
}

unsigned directives_read(const struct roots *roots, struct bytes source, bool in_project)
{
    if (!source.size)
        return 0;
    return (roots_are_named(roots, source) ? DIRECTIVES_SPELL_ROOT : 0U) |
           (in_project ? read_lines(source) : 0U) |
           (may_compare_times(source) ? DIRECTIVES_COMPARE_TIMES : 0U);
}
