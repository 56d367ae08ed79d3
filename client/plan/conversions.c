#include "client/plan/conversions.h"

#include "client/plan/builtins.h"
#include "common/text.h"

#include <string.h>

static bool is_in_word(char byte)
{
    return text_is_word_char(byte) || byte == '$' || byte == '\\' || (unsigned char)byte > 127;
}

/* A number may have quotes between its digits. */
static struct bytes word_at(const char *at)
{
    bool is_number = *at >= '0' && *at <= '9';
    size_t size = 1;
    while (
        is_in_word(at[size]) ||
        (is_number && (at[size] == '.' || (at[size] == '\'' && text_is_word_char(at[size + 1])))))
        size++;
    return (struct bytes){at, size};
}

/* As builtins_skip_literal(). */
static const char *skip_raw_string(const char *at)
{
    AUTO_FREE char *end = xprintf(")%.*s\"", (int)strcspn(at + 1, "(\n"), at + 1);
    const char *found = strstr(at + strlen(end) - 1, end);
    return found ? found + strlen(end) : NULL;
}

static bool starts_sign(const char *at)
{
    at += strspn(at, " ");
    return (*at && strchr("+-*/%^&|~!=,(\"<>", *at)) || text_starts(at, "[]");
}

bool conversions_may_ask_name(const struct buf *text)
{
    const char *start = buf_text(text), *at = start;
    long depth = 0, conversion = -1; /* The depth at which one has begun. */
    while (at && *at) {
        if (is_in_word(*at)) {
            struct bytes word = word_at(at);
            at += word.size;
            if (conversion >= 0 &&
                bytes_equal_any(word, LIST("__func__", "__FUNCTION__", "L__FUNCTION__")))
                return true;
            if (conversion < 0 && bytes_equal_any(word, LIST("operator")) && !starts_sign(at))
                conversion = depth;
            if (*at == '"' && bytes_equal_any(word, LIST("R", "LR", "uR", "UR", "u8R")))
                at = skip_raw_string(at);
        } else if (*at == '"' || *at == '\'') {
            at = builtins_skip_literal(at);
        } else if (*at == '#') {
            at += strcspn(at, "\n"); /* Only a line marker or a pragma still has that. */
        } else if (text_starts(at, "<%") || text_starts(at, "%>")) {
            return true;
        } else {
            depth += (*at == '{') - (*at == '}');
            if (depth < conversion || (depth == conversion && *at == ';'))
                conversion = -1;
            at++;
        }
    }
    return at != start + text->size || depth != 0;
}
