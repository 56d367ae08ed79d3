#include "server/trust/exposure.h"

#include "common/text.h"
#include "server/trust/provenance.h"
#include "server/trust/selection.h"

static bool is_confirmed(struct trust *trust, const char *id)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *event = ledger_latest(trust->ledger, AUDITS_BY_ID, id, &arena);
    return event && audit_outcome_of(event->audit->outcome) == AUDIT_CONFIRMED;
}

void exposure_add_write(struct result_set *set, struct trust *trust, const Cubby__Event *event)
{
    AUTO(arena) arena = {0};
    AUTO(result_set) line = {0};
    result_set_add_write(set, event);
    if (result_kind_of(event->write->kind) == KIND_POINTER)
        event = compile_head(trust, event, &arena);
    result_set_add_write(set, event);
    result_set_add_write(&line, event);
    result_set_add_ancestors(&line, trust, 0);
    EACH (ref, &line.members)
        if (!is_confirmed(trust, ref->id) || provenance_is_disproved(trust, ref->id, ref->owner))
            result_set_add(set, *ref);
}

/* The files that make a result what it is. Its messages, or one file of several such as a list of
 * dependencies, may be those of many others. */
struct bytes_search {
    struct result_set *set;
    VEC(const Cubby__File *) files;
};

static bool has_file(const Cubby__Write *write, const Cubby__File *file)
{
    for (size_t i = 0; i < write->n_outputs; i++)
        if (text_equal(write->outputs[i]->hash, file->hash))
            return true;
    return false;
}

static bool add_if_same(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct bytes_search *search = context;
    EACH (file, &search->files)
        if (!has_file(event->write, *file))
            return true;
    result_set_add_write(search->set, event);
    return true;
}

struct searched {
    struct arena arena;
    struct table files;
};

static void searched_release(struct searched *searched)
{
    table_release(&searched->files);
    arena_release(&searched->arena);
}

static void add_same_bytes(struct result_set *set, struct trust *trust, const Cubby__Write *write,
                           struct searched *searched)
{
    AUTO(arena) arena = {0};
    struct bytes_search search = {.set = set};
    enum result_kind kind = result_kind_of(write->kind);
    size_t first = kind != KIND_ACTION;
    size_t end = kind == KIND_MANIFEST && write->n_outputs > first ? first + 1 : write->n_outputs;
    const Cubby__File *largest = NULL;
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t i = first; i < end; i++) {
        const Cubby__File *file = write->outputs[i];
        if (!file->size)
            continue;
        PUSH(&arena, &search.files, file);
        hasher_add(&hasher, file->hash, strlen(file->hash));
        largest = largest && largest->size >= file->size ? largest : file;
    }
    struct digest name = hasher_finish(&hasher);
    if (!largest || table_get(&searched->files, BYTES_IN(name.hash)))
        return;
    table_put(&searched->files, arena_bytes(&searched->arena, BYTES_IN(name.hash)), searched);
    ledger_walk(trust->ledger,
                &(struct ledger_query){WRITES_BY_OUTPUT, largest->hash, .before = set->before,
                                       .oldest_first = true},
                add_if_same, &search);
}

void exposure_complete(struct result_set *set, struct trust *trust)
{
    AUTO(searched) searched = {0};
    set->before = write_newest_serial(trust) + 1;
    for (size_t i = 0, given = set->members.count; i < set->members.count; i++) {
        AUTO(arena) arena = {0};
        const struct result_ref ref = set->members.items[i];
        /* A contributor's claim of a parent must not draw in the readers of any file it likes. */
        const Cubby__Event *event =
            i < given || !*ref.owner ? ledger_get(trust->ledger, ref.serial, &arena) : NULL;
        if (event)
            add_same_bytes(set, trust, event->write, &searched);
        result_set_add_children(set, trust, ref);
    }
}

struct owner_filter {
    const char *owner;
    ledger_visit_fn *visit;
    void *context;
};

static bool visit_if_owners(void *context, const Cubby__Event *event, struct bytes packed)
{
    const struct owner_filter *filter = context;
    const char *name =
        event->what_case == CUBBY__EVENT__WHAT_FETCH ? event->fetch->reader : event->write->writer;
    return (*filter->owner && !text_equal(filter->owner, name)) ||
           filter->visit(filter->context, event, packed);
}

void exposure_walk(const struct result_set *set, struct trust *trust, struct ledger_query query,
                   ledger_visit_fn *visit, void *context)
{
    EACH (ref, &set->members) {
        query.term = ref->id;
        if (!*ref->owner || !result_set_find(set, ref->id, ""))
            ledger_walk(trust->ledger, &query, visit_if_owners,
                        &(struct owner_filter){ref->owner, visit, context});
    }
}
