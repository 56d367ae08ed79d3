#include "client/plan/builtins.h"

#include "common/text.h"

#include <string.h>

/* The words of the pragmas that the standard libraries and most kernels use. */
static const char *const *const pragma_words = LIST(
    "GCC", "clang", "STDC", "diagnostic", "push", "pop", "ignored", "warning", "error", "message",
    "visibility", "default", "hidden", "protected", "target", "optimize", "push_options",
    "pop_options", "system_header", "once", "pack", "unroll", "nounroll", "ivdep", "loop",
    "vectorize", "interleave", "enable", "disable", "full", "fp", "contract", "fast", "on", "off",
    "FP_CONTRACT", "FENV_ACCESS", "ON", "OFF", "force_cuda_host_device", "begin", "end");

const char *builtins_skip_literal(const char *at)
{
    char quote = *at;
    for (at++; *at && *at != quote && *at != '\n'; at++)
        at += *at == '\\' && at[1];
    return *at == quote ? at + 1 : NULL;
}

static const char *skip_string(const char *at)
{
    return *at == '"' ? builtins_skip_literal(at) : NULL;
}

static bool is_pragma_word(struct bytes word)
{
    return bytes_equal_any(word, pragma_words) || (word.data[0] >= '0' && word.data[0] <= '9');
}

static unsigned read_pragma(const char *at)
{
    at += strspn(at, " \t");
    struct bytes line = {at, strcspn(at, "\n")};
    if (text_starts(at, "omp ")) /* These are expanded. */
        return bytes_contain_any(line, LIST("target", "error")) ? ASKS_OFFLOAD : 0;
    if (text_starts(at, "acc "))
        return ASKS_OFFLOAD;
    while (at && at < line.data + line.size) {
        struct bytes word = {at, 0};
        while (text_is_word_char(at[word.size]))
            word.size++;
        if (word.size ? !is_pragma_word(word) : *at == '$' || (unsigned char)*at > 127)
            return ASKS_IN_PRAGMA;
        at = word.size ? at + word.size : *at == '"' ? skip_string(at) : at + 1;
    }
    return at ? 0 : ASKS_IN_PRAGMA;
}

/* assert() hands the function's name straight to the C library, so no constant can be computed from
 * it. If it holds a path, the object shows that. Returns the end of such a call, or NULL. */
static const char *skip_assert(const char *at)
{
    at = text_after(at, "__assert_fail (");
    for (int strings = 0; at && strings < 2; strings++)
        at = (at = skip_string(at)) ? text_after(at, ", ") : NULL;
    return at ? text_after(at + strspn(at, "0123456789"), ", __extension__ __PRETTY_FUNCTION__)")
              : NULL;
}

static bool starts_with_any(const char *at, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (text_starts(at, *prefixes))
            return true;
    return false;
}

/* Whether the last line marker before `at` is that of a system header. */
static bool is_in_system_header(const char *text, const char *at)
{
    while ((at = memrchr(text, '\n', (size_t)(at - text))) && !text_starts(at, "\n# ")) {
    }
    const char *flags = at ? memrchr(at, '"', 1 + strcspn(at + 1, "\n")) : NULL;
    return flags && memchr(flags, '3', strcspn(flags, "\n"));
}

/* A project's own __assert_fail() may be inlined, and compute anything from the name. */
static bool declares_own_assert(const char *text)
{
    for (const char *at = text; (at = strstr(at, "__assert_fail")); at++)
        if (!text_starts(at, "__assert_fail (\"") && !is_in_system_header(text, at))
            return true;
    return false;
}

static unsigned asks_of_name(const char *at)
{
    if (text_starts(at, "__builtin_source_location"))
        return ASKS_NAME | ASKS_TYPE_NAME;
    if (starts_with_any(at, LIST("__builtin_FILE", "__FILE__", "__BASE_FILE__")))
        return ASKS_NAME;
    if (starts_with_any(at, LIST("__PRETTY_FUNCTION__", "__FUNCSIG__", "__builtin_FUNC",
                                 "__builtin_dump_struct", "__builtin_infer_alloc_token")))
        return ASKS_TYPE_NAME;
    return starts_with_any(at, LIST("__func__", "__FUNCTION__")) ? ASKS_FUNCTION_NAME : 0;
}

static unsigned read_builtins(const char *text)
{
    unsigned asks = 0;
    bool asserts = false;
    for (const char *at = text; (at = strstr(at, "__")); at++) {
        if (!at[2] || !strchr("abBfFP", at[2]))
            continue;
        const char *after_assert = skip_assert(at);
        asserts |= after_assert != NULL;
        if (after_assert)
            at = after_assert - 1;
        else
            asks |= asks_of_name(at);
    }
    return !asserts ? asks : asks | (declares_own_assert(text) ? ASKS_TYPE_NAME : ASKS_IN_ASSERT);
}

unsigned builtins_find(const struct buf *text)
{
    unsigned asks = 0;
    /* strstr() is several times as fast as memmem(), but a string may hold a NUL. */
    for (const char *part = buf_text(text); part < buf_text(text) + text->size;
         part += strlen(part) + 1) {
        asks |= read_builtins(part);
        for (const char *at = part; (at = strstr(at, "#pragma ")); at++)
            asks |= read_pragma(at + strlen("#pragma "));
        if (strstr(part, "omp::") || strstr(part, "using omp"))
            asks |= ASKS_OFFLOAD;
    }
    return asks;
}
