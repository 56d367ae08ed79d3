#include "client/explain/comparison.h"

#include "common/text.h"

#include <string.h>

enum {
    MOST_NAMED = 4,
    LONGEST_NAMED = 200,
};

const char *comparison_show(const struct comparison *comparison, ProtobufCBinaryData field)
{
    return roots_show(&comparison->plan->roots,
                      arena_copy(comparison->plan->arena, field.data, field.len));
}

const char *comparison_list(struct arena *arena, struct strings names)
{
    AUTO(buf) text = {0};
    for (size_t i = 0; i < names.count && i < MOST_NAMED; i++)
        buf_printf(&text, "%s%.*s%s", i ? ", " : "", LONGEST_NAMED, names.items[i],
                   strlen(names.items[i]) > LONGEST_NAMED ? "..." : "");
    if (names.count > MOST_NAMED)
        buf_printf(&text, " and %zu more", names.count - MOST_NAMED);
    return arena_strdup(arena, buf_text(&text));
}

void comparison_blame_each(const struct comparison *comparison, enum cause cause,
                           const struct strings *names, const char *what)
{
    EACH (name, names)
        explanation_blame(comparison->why, cause,
                          arena_printf(comparison->plan->arena, "%s %s", *name, what));
}
