#include "client/ctl/catalog.h"

#include "client/ctl/print.h"
#include "common/text.h"
#include "proto/entry/compiles.h"
#include "proto/entry/entry_form.h"
#include "proto/entry/result_id.h"
#include "proto/entry/selection.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    THREADS = 32,
    USUAL_ENVELOPE = 32 << 10,
    MAX_LABEL = 256,
};

struct crew {
    const struct catalog *catalog;
    const struct listed_entries *entries;
    listed_work_fn *work;
    atomic_size_t next;
    atomic_bool failed;
    struct error *err;
};

static void work_through(void *context)
{
    struct crew *crew = context;
    for (size_t i; !crew->failed && (i = crew->next++) < crew->entries->count;) {
        struct error err = {0};
        if (!crew->work(crew->catalog, crew->entries->items[i], &err) &&
            err.code != ERR_NOT_FOUND && !atomic_exchange(&crew->failed, true))
            error_set(crew->err, err.code, "%s: %s", crew->entries->items[i]->name, err.message);
    }
}

bool catalog_each(const struct catalog *catalog, const struct listed_entries *entries,
                  listed_work_fn *work, struct error *err)
{
    struct crew crew = {catalog, entries, work, .err = err};
    struct thread_group threads = {0};
    for (size_t i = 1; i < THREADS && i < entries->count; i++)
        if (!thread_group_start(&threads, work_through, &crew, NULL))
            break;
    work_through(&crew);
    thread_group_join(&threads);
    return !crew.failed;
}

static char *label(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strnlen(text, MAX_LABEL));
}

static Cubby__Write *describe(struct arena *arena, const struct signed_entry *entry)
{
    AUTO(arena) scratch = {0};
    const Cubby__Claims *claims = entry->statement->claims;
    struct digest key;
    bool keyed = digest_parse(&key, bytes_of(claims->key), 0, NULL);
    struct entry_action form =
        keyed ? entry_action_of(&scratch, key.hash) : (struct entry_action){0};
    keyed = keyed && digest_equal(&form.digest, &entry->action);
    Cubby__Write *write =
        result_describe(arena, &entry->action, keyed ? key.hash : NULL, entry->result);
    write->action_size = entry->action.size;
    write->peer = label(arena, entry->statement->author);
    write->made_by = maker_name(MADE_BY_CLIENT);
    write->tool = label(arena, claims->tool);
    write->arch = label(arena, claims->arch);
    write->repeatable = label(arena, claims->repeatable);
    if (*claims->tool && result_kind_of(write->kind) == KIND_MANIFEST)
        write->kind = result_kind_name(KIND_STEP);
    for (size_t i = 0; i < claims->n_parents; i++)
        MESSAGE_ADD(arena, write, parents, arena_strdup(arena, claims->parents[i]));
    return write;
}

/* The scratch arena's statement may be large, so only what is needed later is copied. */
static struct standing_query lasting_query(struct arena *arena, const struct signed_entry *entry)
{
    struct standing_query query = standing_query_of(arena, entry);
    EACH (key, &query.signers) {
        key->text = arena_strdup(arena, key->text);
        key->name = arena_strdup(arena, key->name);
    }
    ProtobufCBinaryData *hashes = arena_alloc(arena, query.made_after_count * sizeof *hashes);
    for (size_t i = 0; i < query.made_after_count; i++)
        hashes[i] = field_of(arena_bytes(arena, field_bytes(query.made_after[i])));
    query.made_after = hashes;
    return query;
}

static const char *digits_of(const struct catalog *catalog)
{
    return *catalog->selection->target ? catalog->selection->target : catalog->selection->digest;
}

static void fill(const struct catalog *catalog, struct listed *listed,
                 const struct signed_entry *entry, struct arena *scratch)
{
    struct arena *arena = catalog->arena;
    const struct signed_bucket *bucket = catalog->bucket;
    struct error refusal = {0};
    listed->action = entry->action;
    listed->query = lasting_query(arena, entry);
    listed->placed = text_equal(listed->name, entry_object_name(scratch, &entry->action));
    listed->accepted =
        signed_entry_check(entry, &bucket->keyring, bucket->namespace_name, &refusal);
    if (!listed->placed && text_starts(listed->name, "entries/"))
        listed->accepted =
            FAIL(&refusal, ERR_DENIED, "it lies under another key, as %s", listed->name);

    Cubby__Entry *view = listed->view = message_new(arena, &cubby__entry__descriptor);
    Cubby__Write *write = view->write = describe(arena, entry);
    view->time_ms = entry->statement->time_ms;
    /* Writes of one millisecond are told apart as far as three digits can. */
    struct digest name =
        digest_of(bytes_of(arena_printf(scratch, "%s %s", write->id, entry->signer.text)));
    view->serial = (uint64_t)view->time_ms * 1000 + (name.hash[0] * 256U + name.hash[1]) % 1000;
    view->signer = (char *)listed->query.signers.items[0].text;
    view->refused_because = arena_strdup(arena, refusal.message);
    view->repeatable = write->repeatable;
    write->placed = placement_name(listed->placed ? PLACED_SHARED : PLACED_RIVAL);
    /* Anyone can give a key any name. */
    bool named =
        keyring_accepts(&bucket->keyring, view->signer) || text_equal(view->signer, UNSIGNED);
    write->writer = arena_printf(arena, "%s%s", named ? "" : "untrusted:", entry->signer.name);

    Cubby__Origin *origin = message_unpack(scratch, &cubby__origin__descriptor,
                                           field_bytes(entry->statement->origin), NULL);
    write->source = label(arena, origin ? origin->source : "");
    listed->has_part =
        origin && *catalog->selection->part && origin_has_part(origin, catalog->selection->part);
    if (!origin || !entry->statement->origin.len)
        return;
    listed->origin_has_digest =
        *digits_of(catalog) && origin_has_digest(origin, digits_of(catalog));
    origin->n_inputs = 0; /* As in a pointer's copy. */
    write->origin = arena_strdup(arena, digest_hex_of(message_bytes(scratch, &origin->base)).text);
}

static bool get(const struct catalog *catalog, const char *name, uint64_t size,
                struct object *object, struct error *err)
{
    const struct signed_bucket *bucket = catalog->bucket;
    object_release(object);
    return bucket->kind->get(&(struct bucket_op){bucket->state, catalog->wait, err},
                             &(struct object_get){name, size, true, NULL}, object);
}

/* One that cannot be read gets no view, and loses its name unless it is damaged. */
static bool read_statement(const struct catalog *catalog, struct listed *listed, struct error *err)
{
    AUTO(arena) scratch = {0};
    AUTO(object) object = {0};
    struct signed_entry entry;
    bool read = get(catalog, listed->name, USUAL_ENVELOPE, &object, err);
    uint64_t size = envelope_size(&signed_entry_type, buf_bytes(&object.data));
    if (read && size > object.data.size && size <= SIGNED_ENTRY_MAX_SIZE)
        read = get(catalog, listed->name, size, &object, err);
    if (!read && err->code != ERR_CORRUPT && err->code != ERR_LIMIT) {
        listed->name = err->code == ERR_NOT_FOUND ? "" : listed->name;
        return false;
    }
    if (!read || !signed_entry_open(&scratch, buf_bytes(&object.data), NULL, &entry, NULL))
        return true;
    if (entry_kind_of(entry.result) == LOCAL__KIND__KIND_NOTE)
        listed->name = "";
    else
        fill(catalog, listed, &entry, &scratch);
    return true;
}

bool listed_read(const struct catalog *catalog, const struct listed *listed, struct object *object,
                 struct arena *arena, struct signed_entry *entry, struct error *err)
{
    return get(catalog, listed->name, SIGNED_ENTRY_MAX_SIZE, object, err) &&
           ((signed_entry_open(arena, buf_bytes(&object->data), NULL, entry, NULL) &&
             digest_equal(&entry->id, listed->query.ids.items) &&
             text_equal(entry->signer.text, listed->view->signer)) ||
            FAIL(err, ERR_NOT_FOUND, "%s has just been replaced", listed->name));
}

static bool find_names(const struct catalog *catalog, struct strings *names, struct error *err)
{
    const struct signed_bucket *bucket = catalog->bucket;
    struct arena *arena = catalog->arena;
    struct bucket_op op = {bucket->state, catalog->wait, err};
    if (bucket->kind->list)
        return bucket->kind->list(&op, "entries", arena, names) &&
               bucket->kind->list(&op, "evidence", arena, names);
    struct digest key;
    if (!digest_parse(&key, bytes_of(digits_of(catalog)), 0, NULL))
        return true;
    const struct digest actions[] = {entry_action_of(arena, key.hash).digest, key};
    for (size_t i = 0; i < COUNT(actions); i++) {
        strings_push(arena, names, entry_object_name(arena, &actions[i]));
        for (unsigned slot = 1; slot <= EVIDENCE_SLOTS; slot++)
            strings_push(arena, names, evidence_slot_name(arena, &actions[i], slot));
    }
    return true;
}

static int newest_first(const void *left, const void *right)
{
    uint64_t first = (*(struct listed *const *)left)->view->serial,
             second = (*(struct listed *const *)right)->view->serial;
    return (first < second) - (first > second);
}

void listed_show_state(struct listed *listed, const struct decisions *decisions)
{
    enum result_state state = decisions_state(decisions, &listed->query);
    bool served = listed->placed && listed->accepted;
    listed->view->state =
        result_state_name(state != STATE_SERVED || served ? state : STATE_UNSERVED);
}

/* An entry that is in its place may also have a copy among the evidence. */
static void keep_readable(struct catalog *catalog, const struct listed_entries *read)
{
    AUTO(table) seen = {0};
    size_t damaged = 0;
    EACH (item, read) {
        struct listed *listed = *item;
        damaged += !listed->view && text_starts(listed->name, "entries/");
        if (!listed->view)
            continue;
        struct bytes write =
            bytes_of(arena_printf(catalog->arena, "%s %s %d", listed->view->write->id,
                                  listed->view->signer, listed->accepted));
        if (table_get(&seen, write) && !text_starts(listed->name, "entries/"))
            continue;
        table_put(&seen, write, listed);
        listed_show_state(listed, &catalog->bucket->decisions.set);
        PUSH(catalog->arena, &catalog->all, listed);
    }
    if (catalog->all.count)
        qsort(catalog->all.items, catalog->all.count, sizeof *catalog->all.items, newest_first);
    if (damaged)
        print_warning("%s damaged or wrongly signed, and never served",
                      text_count(catalog->arena, damaged, "entry is", "entries are"));
}

bool catalog_read(struct catalog *catalog, struct ctl *ctl, const Cubby__Selection *selection,
                  struct error *err)
{
    *catalog = (struct catalog){remote_bucket(ctl->remote), &ctl->wait, ctl->arena, selection, {0}};
    struct strings names = {0};
    struct listed_entries read = {0};
    if (!selection_check(selection, err))
        return false;
    if (!signed_bucket_read_decisions(catalog->bucket, catalog->wait, err)) {
        if (err->detail != DECISIONS_NOT_FOLLOWED)
            return false;
        print_warning("readers with these settings take nothing from the bucket: %s", err->message);
    }
    if (!find_names(catalog, &names, err))
        return false;
    EACH (name, &names) {
        struct listed *listed = NEW(ctl->arena, struct listed);
        listed->name = *name;
        PUSH(ctl->arena, &read, listed);
    }
    if (!catalog_each(catalog, &read, read_statement, err))
        return false;
    keep_readable(catalog, &read);
    return true;
}

static const char *digest_with(const Cubby__Write *write, const char *digits)
{
    return text_equal(write->action, digits) ? write->action : write_digest_with(write, digits);
}

static bool passes(const struct listed *listed, const Cubby__Selection *selection)
{
    const Cubby__Entry *view = listed->view;
    return (!*selection->writer || text_equal(view->write->writer, selection->writer)) &&
           (!*selection->part || listed->has_part) &&
           (!*selection->state || text_equal(view->state, selection->state)) &&
           selection_names_source(selection->source, view->write->source) &&
           (!selection->since_ms || view->time_ms >= selection->since_ms) &&
           (!selection->until_ms || view->time_ms <= selection->until_ms);
}

static bool fail_to_find(const struct catalog *catalog, struct error *err)
{
    const Cubby__Selection *selection = catalog->selection;
    bool whole = strlen(digits_of(catalog)) == HASH_HEX_SIZE;
    if (!catalog->bucket->kind->list)
        return FAIL(err, whole ? ERR_NOT_FOUND : ERR_UNSUPPORTED,
                    "%san HTTP cache cannot be searched: give all 64 digits of a key, as the "
                    "client's log has them, or revoke a whole writer",
                    whole ? "there is no such key, and " : "");
    if (selection->serial)
        return FAIL(err, ERR_NOT_FOUND, "the bucket has no write %" PRIu64, selection->serial);
    return !*selection->target ||
           FAIL(err, ERR_NOT_FOUND,
                "the bucket has no key, id or file %s. If it has been deleted, only "
                "'revoke --writer' reaches the copies in local stores",
                selection->target);
}

static bool select_entries(const struct catalog *catalog, bool of_one,
                           struct listed_entries *chosen, struct error *err)
{
    const Cubby__Selection *selection = catalog->selection;
    const char *digits = digits_of(catalog), *found = NULL;
    bool in_origin = !of_one && *digits;
    EACH (item, &catalog->all)
        in_origin = in_origin && !digest_with((*item)->view->write, digits);
    EACH (item, &catalog->all) {
        const Cubby__Entry *view = (*item)->view;
        const char *whole = selection->serial ? view->write->id : digest_with(view->write, digits);
        if (selection->serial ? view->serial != selection->serial
                              : !whole && !(in_origin && (*item)->origin_has_digest))
            continue;
        if (of_one && found && !text_equal(found, whole))
            return selection->serial
                       ? FAIL(err, ERR_INVALID, "several writes have that number: give an id")
                       : FAIL(err, ERR_INVALID, "several keys, ids or files start with %s", digits);
        found = whole ? whole : digits;
        if (passes(*item, selection))
            PUSH(catalog->arena, chosen, *item);
    }
    return found || fail_to_find(catalog, err);
}

bool catalog_select(const struct catalog *catalog, struct listed_entries *chosen, struct error *err)
{
    return select_entries(catalog, *catalog->selection->target || catalog->selection->serial,
                          chosen, err);
}

bool catalog_search(const struct catalog *catalog, struct listed_entries *chosen, struct error *err)
{
    return select_entries(catalog, false, chosen, err);
}

struct listed_entries catalog_compile_of(const struct catalog *catalog, struct listed *member)
{
    struct listed_entries compile = {0};
    EACH (item, &catalog->all)
        if (*item == member || writes_share_compile((*item)->view->write, member->view->write))
            PUSH(catalog->arena, &compile, *item);
    return compile;
}
