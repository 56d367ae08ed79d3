#include "client/cache/lookup.h"

#include "client/cache/verify.h"
#include "common/sync.h"

enum {
    MOST_POINTERS = 8
};

static bool advance(struct lookup *lookup, const struct needs *needs)
{
    struct key key;
    key_start(&key, "needs");
    key_add_digest(&key, "after", &lookup->key);
    EACH (need, needs) {
        if (!need_add_state(lookup->build, lookup->step, need, &key))
            return false;
        PUSH(lookup->build->arena, &lookup->met, *need);
    }
    needs_add_twins(lookup->build, lookup->step, &lookup->met, &key);
    lookup->key = key_finish(&key);
    return true;
}

static bool read_pointer(struct arena *arena, const Local__Entry *entry, struct needs *needs)
{
    const Entry__Pointer *pointer =
        message_unpack(arena, &entry__pointer__descriptor, field_bytes(entry->body), NULL);
    if (!pointer || pointer->version != ENTRY_VERSION)
        return false;
    for (size_t i = 0; i < pointer->n_needs; i++) {
        const Entry__Pointer__Need *need = pointer->needs[i];
        const char *name = need->name.len ? field_text(arena, need->name) : NULL;
        bool named = need->kind == NEED_FILE || need->kind == NEED_UNIT_FILE;
        if (need->kind >= NEED_KINDS || named != (name != NULL))
            return false;
        PUSH(arena, needs, (struct need){need->kind, name, need->how & ACCESS_INPUT});
    }
    return true;
}

static void note_entry(struct build *build, Local__Put *put, bool made)
{
    HOLD(&build->lock);
    PUSH(build->arena, &build->entries, put);
    build->made_entries |= made;
}

static Local__Entry *found(struct lookup *lookup, Local__Entry *entry)
{
    struct build *build = lookup->build;
    if (!entry || (lookup->expected = build->check.on))
        return NULL;
    note_entry(build, daemon_put_message(build->arena, &lookup->key, entry), false);
    ancestry_add(build->arena, &lookup->ancestry, entry->sources, entry->n_sources);
    return entry;
}

Local__Entry *lookup_find(struct lookup *lookup)
{
    if (lookup->build->call->settings.require)
        return NULL;
    for (int pointers = 0; pointers < MOST_POINTERS; pointers++) {
        Local__Entry *entry = daemon_get(&lookup->build->daemon, &lookup->key, true);
        /* A note has no provenance and cannot be withdrawn, so it never passes for a result. */
        if (entry && entry->kind == LOCAL__KIND__KIND_NOTE)
            return NULL;
        if (!entry || entry->kind != LOCAL__KIND__KIND_POINTER)
            return found(lookup, entry);
        note_entry(lookup->build, daemon_put_message(lookup->build->arena, &lookup->key, entry),
                   false);
        struct needs needs = {0};
        if (!read_pointer(lookup->build->arena, entry, &needs) || !advance(lookup, &needs))
            break;
    }
    lookup->stuck = true;
    return NULL;
}

static Local__Entry *pointer_entry(struct arena *arena, const struct needs *needs)
{
    Entry__Pointer pointer = ENTRY__POINTER__INIT;
    pointer.version = ENTRY_VERSION;
    EACH (need, needs) {
        Entry__Pointer__Need *message = message_new(arena, &entry__pointer__need__descriptor);
        message->kind = need->kind;
        message->name = field_of_text(need->name);
        message->how = need->how;
        MESSAGE_ADD(arena, &pointer, needs, message);
    }
    return daemon_entry(arena, LOCAL__KIND__KIND_POINTER, message_bytes(arena, &pointer.base));
}

static bool put(struct lookup *lookup, Local__Put *message, struct error *err)
{
    struct build *build = lookup->build;
    Local__Request request = LOCAL__REQUEST__INIT;
    Local__Reply *reply = NULL;
    request.call_case = LOCAL__REQUEST__CALL_PUT;
    request.put = message;
    message->deferred = true;
    /* Under `require`, no entry is read, so none is written. */
    if (build->call->settings.require)
        return true;
    if (!daemon_ask(&build->daemon, &request, -1, &reply, err))
        return false;
    if (message->entry->kind != LOCAL__KIND__KIND_POINTER)
        ancestry_add(build->arena, &lookup->ancestry, reply->sources, reply->n_sources);
    note_entry(build, message, !message->verify || reply->differed);
    lookup->by_chance = reply->by_chance;
    HOLD(&build->lock);
    build->check.by_chance |= reply->by_chance;
    build->check.compared += message->verify && lookup->step;
    build->check.differed |= reply->differed;
    build->check.report = reply->report ? reply->report : build->check.report;
    return true;
}

bool lookup_store(struct lookup *lookup, const struct needs *needs, Local__Entry *entry,
                  struct error *err)
{
    struct arena *arena = lookup->build->arena;
    if (lookup->stuck)
        return FAIL(err, ERR_LIMIT, "its entry's list of inputs cannot be followed");
    struct needs rest = needs_beyond(arena, needs, &lookup->met);
    Local__Put *first = daemon_put_message(arena, &lookup->key, entry);
    first->verify = lookup->expected;
    first->incomplete = lookup->expected && rest.count;
    if (first->verify && !lookup->step)
        verify_name_varying(lookup->build, first);
    if (!rest.count || lookup->expected)
        return put(lookup, first, err) &&
               (!rest.count ||
                FAIL(err, ERR_CORRUPT, "it has inputs that the cached result's key lacks"));

    if (!advance(lookup, &rest))
        return FAIL(err, ERR_IO, "an input changed during the compile");
    first->entry = pointer_entry(arena, &rest);
    return put(lookup, daemon_put_message(arena, &lookup->key, entry), err) &&
           put(lookup, first, err);
}
