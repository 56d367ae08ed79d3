#include "proto/entry/entry_form.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/rpc/status.h"

static const char *const body_paths[] = {
    [LOCAL__KIND__KIND_RESULT] = ENTRY_RESULT_PATH,
    [LOCAL__KIND__KIND_POINTER] = ENTRY_POINTER_PATH,
    [LOCAL__KIND__KIND_NOTE] = ENTRY_NOTE_PATH,
};

static Reapi__Digest *digest_message(struct arena *arena, struct bytes data)
{
    struct digest digest = digest_of(data);
    return reapi_digest_of(arena, &digest);
}

struct entry_action entry_action_of(struct arena *arena, const uint8_t *key)
{
    Reapi__Command command = REAPI__COMMAND__INIT;
    MESSAGE_ADD(arena, &command, arguments, field_of_text("./cubby-entry-1"));
    MESSAGE_ADD(arena, &command, arguments, field_of_text(hex_of(arena, key)));
    struct entry_action form = {.command = message_bytes(arena, &command.base)};

    Reapi__Action action = REAPI__ACTION__INIT;
    action.command_digest = digest_message(arena, form.command);
    action.input_root_digest = digest_message(arena, bytes_of(""));
    form.action = message_bytes(arena, &action.base);
    form.digest = digest_of(form.action);
    return form;
}

static Local__Kind kind_of_path(ProtobufCBinaryData path)
{
    for (size_t kind = LOCAL__KIND__KIND_RESULT; kind < COUNT(body_paths); kind++)
        if (bytes_equal(field_bytes(path), bytes_of(body_paths[kind])))
            return (Local__Kind)kind;
    return LOCAL__KIND__KIND_LOCAL;
}

Local__Kind entry_kind_of(const Reapi__ActionResult *result)
{
    return result->n_output_files ? kind_of_path(result->output_files[0]->path)
                                  : LOCAL__KIND__KIND_LOCAL;
}

static void add_file(struct arena *arena, Reapi__ActionResult *result, const char *path,
                     Reapi__Digest *digest)
{
    Reapi__OutputFile *file = message_new(arena, &reapi__output_file__descriptor);
    file->path = field_of_text(path);
    file->digest = digest;
    MESSAGE_ADD(arena, result, output_files, file);
}

Reapi__ActionResult *entry_to_result(struct arena *arena, const Local__Entry *entry)
{
    Reapi__ActionResult *result = message_new(arena, &reapi__action_result__descriptor);
    add_file(arena, result, body_paths[entry->kind],
             digest_message(arena, field_bytes(entry->body)));
    /* The numbers make REAPI's sorted order the entry's own. */
    for (size_t i = 0; i < entry->n_files; i++) {
        struct digest digest;
        if (local_blob_read(entry->files[i]->blob, &digest, NULL))
            add_file(arena, result, arena_printf(arena, "file.%06zu.%s", i, entry->files[i]->name),
                     reapi_digest_of(arena, &digest));
    }
    Reapi__Time *cost = message_new(arena, &reapi__time__descriptor);
    cost->seconds = (int64_t)(entry->cost_ms / 1000);
    cost->nanos = (int32_t)(entry->cost_ms % 1000 * NS_PER_MS);
    result->execution_metadata = message_new(arena, &reapi__executed_action_metadata__descriptor);
    result->execution_metadata->virtual_execution_duration = cost;
    return result;
}

void entry_add_claims(struct arena *arena, Reapi__ActionResult *result, const Cubby__Claims *claims)
{
    MESSAGE_ADD(arena, result->execution_metadata, auxiliary_metadata,
                rpc_any_new(arena, CLAIMS_TYPE, &claims->base));
}

Local__Entry *entry_from_result(struct arena *arena, const Reapi__ActionResult *result,
                                const Reapi__OutputFile **body, struct error *err)
{
    Local__Entry *entry = message_new(arena, &local__entry__descriptor);
    entry->kind = entry_kind_of(result);
    bool formed = entry->kind != LOCAL__KIND__KIND_LOCAL && !result->exit_code;
    for (size_t i = 1; formed && i < result->n_output_files; i++) {
        const char *path = field_text(arena, result->output_files[i]->path);
        const char *name =
            path ? text_after(path, arena_printf(arena, "file.%06zu.", i - 1)) : NULL;
        struct digest digest;
        if (!(formed = name && reapi_digest_read(result->output_files[i]->digest, &digest, NULL)))
            break;
        Local__File *file = message_new(arena, &local__file__descriptor);
        file->name = (char *)name;
        file->blob = local_blob_of(arena, &digest);
        MESSAGE_ADD(arena, entry, files, file);
    }
    if (!formed) {
        error_set(err, ERR_CORRUPT, "the remote holds a result that is not a Cubby entry");
        return NULL;
    }
    const Reapi__Time *cost =
        result->execution_metadata ? result->execution_metadata->virtual_execution_duration : NULL;
    if (cost && cost->seconds >= 0 && cost->nanos >= 0)
        entry->cost_ms = (uint64_t)cost->seconds * 1000 + (uint64_t)(cost->nanos / NS_PER_MS);
    *body = result->output_files[0];
    return entry;
}
