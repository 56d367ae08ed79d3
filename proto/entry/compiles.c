#include "proto/entry/compiles.h"

#include "common/table.h"
#include "common/text.h"
#include "proto/entry/ledger_enums.h"

bool writes_share_compile(const Cubby__Write *left, const Cubby__Write *right)
{
    return *left->origin && text_equal(left->origin, right->origin) &&
           text_equal(left->writer, right->writer);
}

int write_rank_in_compile(const Cubby__Write *write)
{
    enum result_kind kind = result_kind_of(write->kind);
    return kind == KIND_POINTER ? 0 : kind == KIND_MANIFEST ? 2 : 1;
}

struct members {
    Cubby__Entry **items;
    size_t count, capacity;
};

static Cubby__Entry *fold(struct arena *arena, const struct members *members)
{
    const Cubby__Entry *head = members->items[0];
    for (size_t i = 1; i < members->count; i++)
        if (write_rank_in_compile(members->items[i]->write) > write_rank_in_compile(head->write))
            head = members->items[i];
    if (members->count == 1)
        return members->items[0];
    Cubby__Entry *compile = NEW(arena, Cubby__Entry);
    *compile = *head;
    compile->steps = NULL;
    compile->n_steps = 0;
    EACH (member, members)
        if (*member != head)
            MESSAGE_ADD(arena, compile, steps, *member);
    return compile;
}

Cubby__Entry **compiles_fold(struct arena *arena, Cubby__Entry *const *entries, size_t count,
                             size_t *folded)
{
    AUTO(table) by_name = {0};
    VEC(struct members *) all = {0};
    for (size_t i = 0; i < count; i++) {
        const Cubby__Write *write = entries[i]->write;
        struct bytes name =
            write && *write->origin
                ? bytes_of(arena_printf(arena, "%s %s", write->origin, write->writer))
                : (struct bytes){(const char *)&entries[i], sizeof(void *)};
        struct members *members = table_get(&by_name, name);
        if (!members) {
            table_put(&by_name, name, members = NEW(arena, struct members));
            PUSH(arena, &all, members);
        }
        PUSH(arena, members, entries[i]);
    }
    Cubby__Entry **compiles = arena_alloc(arena, all.count * sizeof *compiles);
    for (*folded = 0; *folded < all.count; ++*folded)
        compiles[*folded] = fold(arena, all.items[*folded]);
    return compiles;
}

uint64_t compile_serial(const Cubby__Entry *compile)
{
    return compile->n_steps && compile->steps[0]->serial > compile->serial
               ? compile->steps[0]->serial
               : compile->serial;
}
