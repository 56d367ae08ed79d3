/* Quarantines, releases and revocations on a bucket. The signed decision is what counts. Entries
 * are then also moved to or from the evidence, so that losing the decisions brings none back. */
#include "client/ctl/catalog.h"

#include "client/ctl/print.h"
#include "common/clock.h"
#include "common/text.h"
#include "proto/entry/selection.h"

enum {
    MAX_LISTED = 100
};

static bool check_key(const struct signed_bucket *bucket, struct error *err)
{
    const struct private_key *own = bucket->keyring.own;
    if (bucket->read_only)
        return FAIL(err, ERR_DENIED, "read_only is set");
    if (!own || !own->public.admin)
        return FAIL(
            err, ERR_DENIED,
            "only an admin's key signs decisions, and %s. Set CUBBY_SIGN_KEY to a file from "
            "'cubbyctl key new NAME --admin'",
            own ? "this is a writer's" : "none is given");
    if (!keyring_accepts(&bucket->keyring, own->public.text))
        print_warning("this key is not in trust_keys. Readers who lack it will take nothing from "
                      "the bucket: %s",
                      own->public.text);
    return true;
}

static bool is_whole_writer(const Cubby__Selection *selection)
{
    return *selection->writer && !selection_has_target(selection) && !*selection->part &&
           !*selection->source && !*selection->state && !selection->since_ms &&
           !selection->until_ms;
}

static void cover_key(const struct public_key *key, Cubby__BucketDecision *decision, bool *known)
{
    if (!text_equal(key->name, decision->writer))
        return;
    *known = true;
    if (key->made_ms > decision->keys_until_ms)
        decision->keys_until_ms = key->made_ms;
}

/* It covers the keys that are known, even if the clock that made one was ahead of this one. */
static bool name_writer(const struct catalog *catalog, Cubby__BucketDecision *decision,
                        struct error *err)
{
    const struct keyring *keyring = &catalog->bucket->keyring;
    bool known = !catalog->bucket->kind->list && !keyring->trusted.count;
    decision->writer = catalog->selection->writer;
    decision->keys_until_ms = clock_wall_ms();
    EACH (key, &keyring->trusted)
        cover_key(key, decision, &known);
    EACH (listed, &catalog->all)
        EACH (key, &(*listed)->query.signers)
            if ((*listed)->accepted)
                cover_key(key, decision, &known);
            else
                known |= text_equal(key->name, decision->writer);
    return known || FAIL(err, ERR_NOT_FOUND,
                         "neither trust_keys nor any entry in the bucket has a key named '%s'. If "
                         "you have taken it out of trust_keys, put it back for this command",
                         decision->writer);
}

/* A team server lists writers among an entry's parents. */
static bool is_a_writer(const struct keyring *keyring, const struct digest *id)
{
    EACH (key, &keyring->trusted) {
        struct digest writer = writer_id(key->name);
        if (digest_equal(&writer, id))
            return true;
    }
    return false;
}

static bool has_written(const struct catalog *catalog, const char *writer, const struct digest *id)
{
    EACH (listed, &catalog->all)
        if (digest_equal((*listed)->query.ids.items, id) &&
            text_equal((*listed)->view->write->writer, writer))
            return true;
    return false;
}

static void add_ends(const struct catalog *catalog, const struct digests *ids,
                     Cubby__BucketDecision *decision)
{
    struct known_decisions quarantines = {0};
    struct digests hashes = {0};
    EACH (id, ids)
        decisions_on(&catalog->bucket->decisions.set, id, VERB_QUARANTINE, catalog->arena,
                     &quarantines);
    EACH (quarantine, &quarantines)
        PUSH(catalog->arena, &hashes, (*quarantine)->hash);
    digests_unique(&hashes);
    EACH (hash, &hashes)
        MESSAGE_ADD(catalog->arena, decision, ends, field_of(BYTES_IN(hash->hash)));
}

static bool is_pointer(const struct listed *listed)
{
    return result_kind_of(listed->view->write->kind) == KIND_POINTER;
}

/* A pointer stands for its compile. It is quarantined only if it is named, and is released with
 * that compile. */
static bool add_compiles(const struct catalog *catalog, enum verb verb,
                         struct listed_entries *chosen, struct error *err)
{
    for (size_t i = 0, count = chosen->count; i < count; i++) {
        if (!is_pointer(chosen->items[i]) && verb != VERB_RELEASE)
            continue;
        struct listed_entries compile = catalog_compile_of(catalog, chosen->items[i]);
        EACH (member, &compile)
            if (is_pointer(*member) ? verb == VERB_RELEASE : is_pointer(chosen->items[i]))
                PUSH(catalog->arena, chosen, *member);
    }
    bool has_object = !chosen->count;
    EACH (listed, chosen)
        has_object |= !is_pointer(*listed);
    return has_object || verb != VERB_QUARANTINE || FAIL(err, ERR_INVALID, LONE_POINTER);
}

/* A target takes along the steps that it was made from, which would only give it again. A release
 * frees those only from the quarantines that name the target too. */
static bool name_results(const struct catalog *catalog, enum verb verb,
                         Cubby__BucketDecision *decision, struct error *err)
{
    const Cubby__Selection *selection = catalog->selection;
    struct listed_entries chosen = {0};
    struct digests named = {0}, ids = {0};
    bool has_target = selection_has_target(selection);
    if (!catalog_select(catalog, &chosen, err) ||
        (has_target && !add_compiles(catalog, verb, &chosen, err)))
        return false;
    EACH (listed, &chosen) {
        const struct digests *own = &(*listed)->query.ids;
        if (!(*listed)->accepted && !has_target)
            continue;
        PUSH(catalog->arena, &named, own->items[0]);
        size_t count = has_target && (*listed)->accepted ? own->count : 1;
        for (size_t i = 0; i < count; i++)
            if (!is_a_writer(&catalog->bucket->keyring, &own->items[i]) &&
                (!i || !*selection->writer ||
                 has_written(catalog, selection->writer, &own->items[i])))
                PUSH(catalog->arena, &ids, own->items[i]);
    }
    digests_unique(&ids);
    if (verb != VERB_QUARANTINE)
        add_ends(catalog, verb == VERB_RELEASE ? &named : &ids, decision);
    EACH (id, &ids)
        if (verb != VERB_RELEASE || decision->n_ends)
            MESSAGE_ADD(catalog->arena, decision, ids, field_of(BYTES_IN(id->hash)));
    return true;
}

static bool is_named(const struct listed *listed, const Cubby__BucketDecision *decision,
                     const struct table *ids)
{
    return *decision->writer ? text_equal(listed->query.signers.items[0].name, decision->writer)
                             : table_get(ids, BYTES_IN(listed->query.ids.items[0].hash)) != NULL;
}

/* Finds what the decision changes, by trying it on a copy of the set. */
static void preview(const struct catalog *catalog, const Cubby__BucketDecision *decision,
                    struct listed_entries *changed, Cubby__ActResponse *reply)
{
    AUTO(decisions) trial = {0};
    AUTO(table) ids = {0};
    struct arena *arena = catalog->arena;
    const struct decisions *now = &catalog->bucket->decisions.set;
    Cubby__DecisionList *list = decisions_list(arena, now);
    MESSAGE_ADD(arena, list, decisions, field_of(message_bytes(arena, &decision->base)));
    decisions_add(&trial, list, NULL);
    struct hasher hasher;
    hasher_start(&hasher);
    preview_add(&hasher, decision->verb);
    preview_add(&hasher, decision->writer);
    for (size_t i = 0; i < decision->n_ids; i++)
        table_put(&ids, field_bytes(decision->ids[i]), &ids);

    EACH (item, &catalog->all) {
        struct listed *listed = *item;
        if (decisions_state(now, &listed->query) == decisions_state(&trial, &listed->query))
            continue;
        PUSH(arena, changed, listed);
        preview_add(&hasher, listed->view->write->id);
        if (!reply->dry_run)
            listed_show_state(listed, &trial);
        ++*(is_named(listed, decision, &ids) ? &reply->count : &reply->derived);
        if (reply->n_entries < MAX_LISTED)
            MESSAGE_ADD(arena, reply, entries, listed->view);
    }
    reply->preview = preview_finish(&hasher, arena);
}

static bool move_to_evidence(const struct catalog *catalog, struct listed *listed,
                             struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(object) object = {0};
    struct signed_bucket *bucket = catalog->bucket;
    struct signed_entry entry;
    return !listed->placed ||
           (listed_read(catalog, listed, &object, &arena, &entry, err) &&
            evidence_put(bucket, catalog->wait, &entry, buf_bytes(&object.data), err) &&
            bucket->kind->remove(&(struct bucket_op){bucket->state, catalog->wait, err},
                                 listed->name));
}

static bool move_back(const struct catalog *catalog, struct listed *listed, struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(object) object = {0};
    const struct signed_bucket *bucket = catalog->bucket;
    struct signed_entry entry;
    if (!listed_read(catalog, listed, &object, &arena, &entry, err))
        return false;
    struct object_put put = {entry_object_name(&arena, &entry.action), buf_bytes(&object.data),
                             true, NULL, &entry.apart};
    if (!bucket->kind->put(&(struct bucket_op){bucket->state, catalog->wait, err}, &put))
        return err->code == ERR_CONFLICT;
    listed->view->state = result_state_name(STATE_SERVED);
    return true;
}

/* For each place that is free, the oldest: that is the one which was served. */
static struct listed_entries to_move_back(const struct catalog *catalog,
                                          const struct listed_entries *changed)
{
    AUTO(table) taken = {0};
    struct listed_entries chosen = {0};
    EACH (listed, &catalog->all)
        if ((*listed)->placed)
            table_put(&taken, digest_key(&(*listed)->action), *listed);
    for (size_t i = changed->count; i--;) {
        struct listed *listed = changed->items[i];
        if (!listed->accepted || table_get(&taken, digest_key(&listed->action)) ||
            signed_bucket_state(catalog->bucket, &listed->query) != STATE_SERVED)
            continue;
        table_put(&taken, digest_key(&listed->action), listed);
        PUSH(catalog->arena, &chosen, listed);
    }
    return chosen;
}

static bool carry_out(const struct catalog *catalog, Cubby__BucketDecision *decision,
                      const struct listed_entries *changed, struct error *err)
{
    struct error warning = {0}, cause = {0};
    bool decided = signed_bucket_decide(catalog->bucket, catalog->wait, decision, &warning, err);
    if (warning.code)
        print_warning("%s", warning.message);
    if (!decided)
        return false;
    bool releases = verb_of(decision->verb) == VERB_RELEASE;
    struct listed_entries moved = releases ? to_move_back(catalog, changed) : *changed;
    if (!catalog_each(catalog, &moved, releases ? move_back : move_to_evidence, &cause))
        print_warning("the decision holds, but its entries could not be moved %s the evidence: %s",
                      releases ? "back from" : "to", cause.message);
    return true;
}

bool bucket_act(struct ctl *ctl, const Cubby__ActRequest *request, Cubby__ActResponse *reply,
                struct error *err)
{
    enum verb verb = verb_of(request->verb);
    const Cubby__Selection *selection = request->selection;
    struct catalog catalog;
    if (verb != VERB_QUARANTINE && verb != VERB_RELEASE && verb != VERB_REVOKE)
        return FAIL(err, ERR_UNSUPPORTED, NEEDS_SERVER);
    if ((!request->dry_run && !check_key(remote_bucket(ctl->remote), err)) ||
        !catalog_read(&catalog, ctl, selection, err))
        return false;
    if (verb == VERB_RELEASE && !request->dry_run && !signed_bucket_check_key(catalog.bucket, err))
        return false;

    Cubby__BucketDecision decision = CUBBY__BUCKET_DECISION__INIT;
    decision.verb = request->verb;
    decision.note = request->note;
    decision.subject = (char *)selection_text(ctl->arena, selection);
    if (!(is_whole_writer(selection) ? name_writer(&catalog, &decision, err)
                                     : name_results(&catalog, verb, &decision, err)))
        return false;
    struct listed_entries changed = {0};
    reply->dry_run = request->dry_run;
    reply->readers_unknown = true;
    preview(&catalog, &decision, &changed, reply);
    decision.changed = changed.count;
    if (*request->confirm && !request->dry_run && !text_equal(request->confirm, reply->preview))
        return preview_fail(changed.count, err);
    if (!catalog.bucket->kind->list)
        print_warning("an HTTP cache cannot be listed, so this also covers entries that are not "
                      "counted here");
    return request->dry_run || !(decision.n_ids || *decision.writer) ||
           carry_out(&catalog, &decision, &changed, err);
}
