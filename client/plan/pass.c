#include "client/plan/pass.h"

struct preprocessed *observations_of(const struct observations *observations,
                                     const struct pass *pass)
{
    EACH (text, observations)
        if ((*text)->pass == pass)
            return *text;
    return NULL;
}

struct preprocessed *observations_add(struct arena *arena, struct observations *observations,
                                      const struct pass *pass)
{
    struct preprocessed *text = NEW(arena, struct preprocessed);
    text->pass = pass;
    PUSH(arena, observations, text);
    return text;
}
