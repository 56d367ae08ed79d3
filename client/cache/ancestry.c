#include "client/cache/ancestry.h"

void ancestry_add(struct arena *arena, struct ancestry *ancestry, Local__Source *const *more,
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Local__Source **known = NULL;
        EACH (source, ancestry)
            if (bytes_equal(field_bytes((*source)->id), field_bytes(more[i]->id)))
                known = source;
        if (!known)
            PUSH(arena, ancestry, more[i]);
        else if (more[i]->epoch < (*known)->epoch)
            *known = more[i];
    }
}

void ancestry_give(const struct ancestry *ancestry, Local__Entry *entry)
{
    entry->sources = ancestry->items;
    entry->n_sources = ancestry->count;
}
