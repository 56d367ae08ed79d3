#include "client/ctl/arguments.h"

#include "common/text.h"

#include <string.h>

bool arguments_read(struct arguments *arguments, const char *const *words, const char *const *known,
                    struct error *err)
{
    struct arena *arena = arguments->arena;
    struct strings options = strings_from(arena, known);
    for (bool plain = false; *words; words++) {
        if (plain || !text_starts(*words, "--")) {
            strings_push(arena, &arguments->words, *words);
            continue;
        }
        if ((plain = text_equal(*words, "--")))
            continue;
        const char *equals = strchrnul(*words, '=');
        struct argument argument = {arena_copy(arena, *words, (size_t)(equals - *words)), ""};
        if (strings_have(&options, arena_printf(arena, "%s=", argument.option))) {
            if (!(argument.value = *equals ? equals + 1 : *++words))
                return FAIL(err, ERR_INVALID, "%s needs a value", argument.option);
        } else if (!strings_have(&options, *words)) {
            return FAIL(err, ERR_INVALID, "unknown option '%s'", *words);
        }
        PUSH(arena, &arguments->options, argument);
    }
    return true;
}

struct strings arguments_all(const struct arguments *arguments, const char *option)
{
    struct strings values = {0};
    EACH (argument, &arguments->options)
        if (text_equal(argument->option, option))
            strings_push(arguments->arena, &values, argument->value);
    return values;
}

const char *arguments_get(const struct arguments *arguments, const char *option)
{
    struct strings values = arguments_all(arguments, option);
    return values.count ? values.items[values.count - 1] : NULL;
}
