#include "client/explain/record_find.h"

#include "client/explain/latest_call.h"
#include "client/explain/record.h"
#include "client/keys/note_key.h"
#include "common/text.h"

static struct digest key_of_call(const char *local_key)
{
    struct key key;
    key_start_lasting(&key, "record of a call");
    key_add_text(&key, "local key", local_key);
    return key_finish(&key);
}

static void put(const struct planner *planner, struct digest key, Local__Entry *entry, bool uploads)
{
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_PUT;
    request.put = daemon_put_message(planner->arena, &key, entry);
    request.put->deferred = !uploads;
    (void)!daemon_ask(planner->daemon, &request, -1, NULL, NULL);
}

void record_store(const struct planner *planner, const struct compilation *done,
                  const Entry__CompileRecord *record)
{
    struct bytes body = message_bytes(planner->arena, &record->base);
    put(planner, key_of_call(digest_hex(&done->output.local_key).text),
        daemon_entry(planner->arena, LOCAL__KIND__KIND_LOCAL, body), false);
    /* After a hit the remote has a record already. */
    for (int exact = 0; exact <= 1; exact++)
        put(planner, record_key(&planner->plan, exact),
            daemon_entry(planner->arena, LOCAL__KIND__KIND_NOTE, body), done->outcome != CALL_HIT);
}

static const Entry__CompileRecord *get(const struct planner *planner, struct digest key,
                                       bool shared)
{
    Local__Entry *entry = daemon_get(planner->daemon, &key, shared);
    const Entry__CompileRecord *record =
        entry ? message_unpack(planner->arena, &entry__compile_record__descriptor,
                               field_bytes(entry->body), NULL)
              : NULL;
    return record && record->version == ENTRY_VERSION ? record : NULL;
}

/* Of the call that last made this object from this source, however it was found. After one that was
 * passed through, as with an error, it is that of the last call with this very command. */
static const Entry__CompileRecord *of_same_object(const struct planner *planner,
                                                  const struct compilation *done)
{
    const struct call *call = planner->call;
    const char *output = latest_call_output(call, done);
    json_t *line = output ? latest_call_find(planner->daemon, output) : NULL,
           *source = text_json(latest_call_source(call, done));
    if (!line && call->copy_of)
        line = latest_call_find(planner->daemon, call->copy_of);
    const char *local_key = json_string_value(json_object_get(line, "local_key"));
    const Entry__CompileRecord *record =
        local_key && json_equal(json_object_get(line, "source"), source)
            ? get(planner, key_of_call(local_key), false)
            : NULL;
    json_decref(source);
    json_decref(line);
    return record ? record
                  : get(planner, key_of_call(digest_hex(&done->output.local_key).text), false);
}

/* Whether they have the same source, or else half of the project's headers. Two projects may well
 * have a few in common, such as those of a library that both have copied. */
static bool has_same_files(const Entry__CompileRecord *own, const Entry__CompileRecord *other)
{
    AUTO(table) others = {0};
    record_index(other->files, other->n_files, &others);
    size_t in_project = 0, same = 0;
    for (size_t i = 0; i < own->n_files; i++) {
        struct bytes name = field_bytes(own->files[i]->name);
        const Entry__CompileRecord__Item *theirs = table_get(&others, name);
        bool is_same = theirs && !record_fields_differ(theirs->hash, own->files[i]->hash);
        if (is_same && bytes_equal(name, field_bytes(own->source)))
            return true;
        in_project += name.data[0] == PLACEHOLDER;
        same += name.data[0] == PLACEHOLDER && is_same;
    }
    return same && 2 * same >= in_project;
}

/* Containers give every project the same path, so different repositories outweigh that. Forks may
 * have other names, so the same files outweigh those. */
static bool is_of_this_project(const struct plan *plan, const Entry__CompileRecord *own,
                               const Entry__CompileRecord *other)
{
    bool by_name = own->repository.len && other->repository.len
                       ? !record_fields_differ(own->repository, other->repository)
                       : text_equal(record_root(plan->arena, other), plan->roots.project);
    return by_name || has_same_files(own, other);
}

static void add(const struct plan *plan, const Entry__CompileRecord *record, bool shared,
                struct earlier_compiles *found)
{
    const char *root = record_root(plan->arena, record),
               *directory = record_directory(plan->arena, record);
    const char *name = shared ? "the shared entry"
                       : !text_equal(root, plan->roots.project)
                           ? arena_printf(plan->arena, "the previous compile (under %s)", root)
                       : !text_equal(directory, plan->call->pwd)
                           ? arena_printf(plan->arena, "the previous compile (in %s)", directory)
                           : "the previous compile";
    PUSH(plan->arena, found, (struct earlier_compile){record, name});
}

struct earlier_compiles record_find(const struct planner *planner, const struct compilation *done,
                                    const Entry__CompileRecord *own)
{
    const struct plan *plan = &planner->plan;
    struct earlier_compiles found = {0};
    const Entry__CompileRecord *record = of_same_object(planner, done);
    if (record && (plan->call->copy_of || is_of_this_project(plan, own, record)))
        add(plan, record, false, &found);
    for (int shared = 0; shared <= (plan->call->settings.remote && !found.count); shared++)
        for (int exact = 1; exact >= 0; exact--) {
            record = get(planner, record_key(plan, exact), shared);
            if (record && is_of_this_project(plan, own, record)) {
                add(plan, record, shared, &found);
                return found;
            }
        }
    return found;
}
