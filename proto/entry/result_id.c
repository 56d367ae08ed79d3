#include "proto/entry/result_id.h"

#include "proto/entry/entry_form.h"

#include <endian.h>

enum {
    MAX_NAME_LISTED = 256
};

static void add_field(struct hasher *hasher, char kind, struct bytes value)
{
    uint64_t size = htole64(value.size);
    hasher_add(hasher, &kind, 1);
    hasher_add(hasher, &size, sizeof size);
    hasher_add(hasher, value.data, value.size);
}

static void add_blob(struct hasher *hasher, char kind, ProtobufCBinaryData path,
                     const Reapi__Digest *message)
{
    struct digest digest = {0};
    (void)!reapi_digest_read(message, &digest, NULL);
    add_field(hasher, kind, field_bytes(path));
    add_field(hasher, '#', (struct bytes){(const char *)digest.hash, HASH_SIZE});
}

static void add_links(struct hasher *hasher, Reapi__OutputSymlink *const *links, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        add_field(hasher, 'l', field_bytes(links[i]->path));
        add_field(hasher, '>', field_bytes(links[i]->target));
    }
}

/* A stream may come inline, by digest, or not at all if it is empty. */
static struct digest stream_digest(const Reapi__Digest *message, ProtobufCBinaryData raw)
{
    struct digest digest;
    return !raw.len && reapi_digest_read(message, &digest, NULL) ? digest
                                                                 : digest_of(field_bytes(raw));
}

struct digest result_id(const struct digest *action, const Reapi__ActionResult *result)
{
    struct hasher hasher;
    uint32_t exit_code = htole32((uint32_t)result->exit_code);
    struct digest out = stream_digest(result->stdout_digest, result->stdout_raw),
                  err = stream_digest(result->stderr_digest, result->stderr_raw);
    hasher_start(&hasher);
    add_field(&hasher, 1, (struct bytes){(const char *)action->hash, HASH_SIZE});
    add_field(&hasher, 'x', (struct bytes){(const char *)&exit_code, sizeof exit_code});
    add_field(&hasher, 'o', (struct bytes){(const char *)out.hash, HASH_SIZE});
    add_field(&hasher, 'e', (struct bytes){(const char *)err.hash, HASH_SIZE});
    for (size_t i = 0; i < result->n_output_files; i++) {
        const Reapi__OutputFile *file = result->output_files[i];
        add_blob(&hasher, file->is_executable ? 'p' : 'f', file->path, file->digest);
    }
    for (size_t i = 0; i < result->n_output_directories; i++)
        add_blob(&hasher, 'd', result->output_directories[i]->path,
                 result->output_directories[i]->tree_digest);
    add_links(&hasher, result->output_symlinks, result->n_output_symlinks);
    add_links(&hasher, result->output_file_symlinks, result->n_output_file_symlinks);
    add_links(&hasher, result->output_directory_symlinks, result->n_output_directory_symlinks);
    struct digest id = hasher_finish(&hasher);
    id.size = 0;
    return id;
}

static void list_output(struct arena *arena, Cubby__Write *write, ProtobufCBinaryData path,
                        const Reapi__Digest *message)
{
    struct digest digest;
    size_t cut = path.len > MAX_NAME_LISTED ? path.len - MAX_NAME_LISTED : 0;
    if (write->n_outputs < MAX_OUTPUTS_LISTED && reapi_digest_read(message, &digest, NULL))
        MESSAGE_ADD(arena, write, outputs,
                    file_message(
                        arena, arena_copy(arena, cut ? path.data + cut : path.data, path.len - cut),
                        &digest));
}

Cubby__Write *result_describe(struct arena *arena, const struct digest *action, const uint8_t *key,
                              const Reapi__ActionResult *result)
{
    Cubby__Write *write = message_new(arena, &cubby__write__descriptor);
    Local__Kind kind = entry_kind_of(result);
    struct digest id = result_id(action, result);
    write->id = hex_of(arena, id.hash);
    write->action = hex_of(arena, action->hash);
    write->key = key ? hex_of(arena, key) : write->action;
    write->kind = result_kind_name(kind == LOCAL__KIND__KIND_POINTER  ? KIND_POINTER
                                   : kind == LOCAL__KIND__KIND_RESULT ? KIND_MANIFEST
                                                                      : KIND_ACTION);
    for (size_t i = 0; i < result->n_output_files; i++)
        list_output(arena, write, result->output_files[i]->path, result->output_files[i]->digest);
    for (size_t i = 0; i < result->n_output_directories; i++)
        list_output(arena, write, result->output_directories[i]->path,
                    result->output_directories[i]->tree_digest);
    if (result->stdout_digest && result->stdout_digest->size_bytes)
        list_output(arena, write, field_of_text("(standard output)"), result->stdout_digest);
    if (result->stderr_digest && result->stderr_digest->size_bytes)
        list_output(arena, write, field_of_text("(standard error)"), result->stderr_digest);
    return write;
}

const Cubby__File *result_main_file(const Cubby__Write *write)
{
    size_t first = result_kind_of(write->kind) != KIND_ACTION; /* An entry starts with its body. */
    return first < write->n_outputs ? write->outputs[first] : NULL;
}
