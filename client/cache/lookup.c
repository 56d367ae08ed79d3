#include "client/cache/lookup.h"

#include "client/cache/result.h"
#include "client/keys/note_key.h"

enum {
    MOST_POINTERS = 8
};

void entry_log_append(struct arena *arena, struct entry_log *log, const struct entry_log *more)
{
    EACH (put, &more->puts)
        PUSH(arena, &log->puts, *put);
    log->has_new |= more->has_new;

    struct verification *sum = &log->verification;
    sum->steps += more->verification.steps;
    sum->whole |= more->verification.whole;
    sum->differed |= more->verification.differed;
    sum->by_chance |= more->verification.by_chance;
    sum->whole_by_chance |= more->verification.whole_by_chance;
    if (more->verification.report)
        sum->report = more->verification.report;
}

ProtobufCBinaryData entry_log_related(const struct plan *plan, const struct entry_log *log)
{
    AUTO(buf) keys = {0};
    EACH (put, &log->puts)
        buf_add(&keys, (*put)->key.data, (*put)->key.len);
    struct digest notes[] = {peaks_key(plan), record_key(plan, true), record_key(plan, false)};
    for (size_t i = 0; i < COUNT(notes); i++)
        buf_add(&keys, notes[i].hash, HASH_SIZE);
    return field_of(arena_take(plan->arena, &keys));
}

static bool advance(struct lookup *lookup, const struct dependencies *more)
{
    size_t covered = lookup->met.count;
    EACH (dependency, more)
        PUSH(lookup->plan->arena, &lookup->met, *dependency);
    if (dependencies_key(lookup->plan, lookup->step, &lookup->met, covered, &lookup->key))
        return true;
    lookup->met.count = covered;
    return false;
}

static bool read_pointer(struct arena *arena, const Local__Entry *entry, struct dependencies *list)
{
    const Entry__Pointer *pointer =
        message_unpack(arena, &entry__pointer__descriptor, field_bytes(entry->body), NULL);
    if (!pointer || pointer->version != ENTRY_VERSION)
        return false;
    for (size_t i = 0; i < pointer->n_dependencies; i++) {
        const Entry__Pointer__Dependency *stored = pointer->dependencies[i];
        const char *name = stored->name.len ? field_text(arena, stored->name) : NULL;
        bool named = stored->kind == DEPENDS_ON_FILE || stored->kind == DEPENDS_ON_UNIT_FILE;
        if (stored->kind >= DEPENDENCY_KINDS || named != (name != NULL))
            return false;
        PUSH(arena, list, (struct dependency){stored->kind, name, stored->how & ACCESS_INPUT});
    }
    return true;
}

Local__Entry *lookup_find(struct lookup *lookup)
{
    struct arena *arena = lookup->plan->arena;
    if (lookup->plan->call->settings.require)
        return NULL;
    for (int pointers = 0; pointers < MOST_POINTERS; pointers++) {
        Local__Entry *entry = daemon_get(lookup->daemon, &lookup->key.digest, true);
        /* A compile record has no provenance and cannot be withdrawn, so it never passes for a
         * result. */
        if (!entry || entry->kind == LOCAL__KIND__KIND_NOTE)
            return NULL;
        bool is_result = entry->kind != LOCAL__KIND__KIND_POINTER;
        if (is_result && (lookup->expected = lookup->verifies))
            return NULL;
        PUSH(arena, &lookup->log.puts, daemon_put_message(arena, &lookup->key.digest, entry));
        if (is_result) {
            ancestry_add(arena, &lookup->ancestry, entry->sources, entry->n_sources);
            return entry;
        }
        struct dependencies listed = {0};
        if (!read_pointer(arena, entry, &listed) || !advance(lookup, &listed))
            break;
    }
    lookup->stuck = true;
    return NULL;
}

static Local__Entry *pointer_entry(struct arena *arena, const struct dependencies *list)
{
    Entry__Pointer pointer = ENTRY__POINTER__INIT;
    pointer.version = ENTRY_VERSION;
    EACH (dependency, list) {
        Entry__Pointer__Dependency *stored =
            message_new(arena, &entry__pointer__dependency__descriptor);
        stored->kind = dependency->kind;
        stored->name = field_of_text(dependency->name);
        stored->how = dependency->how;
        MESSAGE_ADD(arena, &pointer, dependencies, stored);
    }
    return daemon_entry(arena, LOCAL__KIND__KIND_POINTER, message_bytes(arena, &pointer.base));
}

static bool put(struct lookup *lookup, Local__Put *message, struct error *err)
{
    struct arena *arena = lookup->plan->arena;
    Local__Request request = LOCAL__REQUEST__INIT;
    Local__Reply *reply = NULL;
    request.call_case = LOCAL__REQUEST__CALL_PUT;
    request.put = message;
    message->deferred = true;
    /* Under `require`, no entry is read, so none is written. */
    if (lookup->plan->call->settings.require)
        return true;
    if (!daemon_ask(lookup->daemon, &request, -1, &reply, err))
        return false;
    if (message->entry->kind != LOCAL__KIND__KIND_POINTER)
        ancestry_add(arena, &lookup->ancestry, reply->sources, reply->n_sources);
    PUSH(arena, &lookup->log.puts, message);
    lookup->log.has_new |= !message->verify || reply->differed;
    if (message->verify)
        lookup->log.verification =
            (struct verification){.steps = lookup->step != NULL,
                                  .whole = !lookup->step,
                                  .differed = reply->differed,
                                  .by_chance = reply->by_chance,
                                  .whole_by_chance = reply->by_chance && !lookup->step,
                                  .report = reply->report};
    return true;
}

bool lookup_store(struct lookup *lookup, const struct dependencies *dependencies,
                  Local__Entry *entry, struct error *err)
{
    struct arena *arena = lookup->plan->arena;
    if (lookup->stuck)
        return FAIL(err, ERR_LIMIT, "its entry's list of inputs cannot be followed");
    struct dependencies rest = dependencies_beyond(arena, dependencies, &lookup->met);
    Local__Put *first = daemon_put_message(arena, &lookup->key.digest, entry);
    if (lookup->expected) {
        first->verify = true;
        first->incomplete = rest.count > 0;
        first->varying_keys = lookup->varying_keys.items;
        first->n_varying_keys = lookup->varying_keys.count;
        return put(lookup, first, err) &&
               (!rest.count ||
                FAIL(err, ERR_CORRUPT, "it has inputs that the cached result's key lacks"));
    }
    if (!rest.count)
        return put(lookup, first, err);

    if (!advance(lookup, &rest))
        return FAIL(err, ERR_IO, "an input changed during the compile");
    first->entry = pointer_entry(arena, &rest);
    return put(lookup, daemon_put_message(arena, &lookup->key.digest, entry), err) &&
           put(lookup, first, err);
}
