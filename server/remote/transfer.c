#include "server/remote/transfer.h"

#include "common/text.h"
#include "proto/entry/entry_form.h"

#include <stdlib.h>

static void close_reader(void *reader)
{
    store_reader_release(reader);
    free(reader);
}

static void *open_reader(void *store, const struct digest *digest, bool zstd, struct error *err)
{
    struct store_reader *reader = xcalloc(1, sizeof *reader);
    if (store_reader_start(reader, store, digest, zstd ? ENCODING_ZSTD : ENCODING_PLAIN, err))
        return reader;
    close_reader(reader);
    return NULL;
}

static bool read_piece(void *reader, char *out, size_t room, size_t *got, struct error *err)
{
    return store_reader_read(reader, out, room, got, err);
}

struct blob_source store_as_source(struct store *store)
{
    return (struct blob_source){open_reader, read_piece, close_reader, store};
}

bool transfer_up(const struct transfer *via, const struct digests *blobs, struct error *err)
{
    struct blob_source source = store_as_source(via->store);
    return remote_put_blobs(via->remote, &via->wait, blobs, &source, err);
}

bool transfer_offer(const struct transfer *via, const struct digests *blobs, struct error *err)
{
    AUTO(arena) arena = {0};
    struct digests missing;
    return remote_find_missing(via->remote, &via->wait, blobs, &arena, &missing, err) &&
           transfer_up(via, &missing, err);
}

static bool close_writer(void *writer, bool all_written, struct error *err)
{
    bool kept = all_written && store_writer_commit(writer, err);
    store_writer_release(writer);
    free(writer);
    return kept;
}

static void *open_writer(void *store, const struct digest *digest, bool zstd, struct error *err)
{
    struct store_writer *writer = xcalloc(1, sizeof *writer);
    if (store_writer_start(writer, store, digest, zstd ? ENCODING_ZSTD : ENCODING_PLAIN, err))
        return writer;
    close_writer(writer, false, NULL);
    return NULL;
}

static bool write_piece(void *writer, struct bytes piece, struct error *err)
{
    return store_writer_add(writer, piece, err);
}

struct blob_sink store_as_sink(struct store *store)
{
    return (struct blob_sink){open_writer, write_piece, close_writer, store, .takes_zstd = true};
}

bool transfer_down(const struct transfer *via, const struct digests *blobs, struct error *err)
{
    AUTO(arena) arena = {0};
    struct digests absent = {0};
    EACH (digest, blobs)
        if (!store_has(via->store, digest))
            PUSH(&arena, &absent, *digest);
    if (!absent.count)
        return true;
    if (!via->remote)
        return FAIL(err, ERR_NOT_FOUND, "the blob %s is not in the store",
                    digest_text(&arena, absent.items));
    struct blob_sink sink = store_as_sink(via->store);
    return remote_get_blobs(via->remote, &via->wait, &absent, &sink, err);
}

static bool list(struct arena *arena, struct digests *blobs, const Reapi__Digest *message,
                 struct error *err)
{
    struct digest digest;
    if (!reapi_digest_read(message, &digest, err))
        return false;
    PUSH(arena, blobs, digest);
    return true;
}

static bool list_inlined(struct store *store, struct arena *arena, struct digests *blobs,
                         const Reapi__Digest *message, ProtobufCBinaryData data, struct error *err)
{
    return list(arena, blobs, message, err) &&
           (!data.len || store_add(store, &blobs->items[blobs->count - 1], ENCODING_PLAIN,
                                   field_bytes(data), err));
}

static bool list_files(struct arena *arena, struct digests *blobs, const Reapi__Directory *folder,
                       struct error *err)
{
    for (size_t i = 0; folder && i < folder->n_files; i++)
        if (!list(arena, blobs, folder->files[i]->digest, err))
            return false;
    return true;
}

static bool list_tree(const struct transfer *via, struct arena *arena, struct digests *blobs,
                      const Reapi__Digest *message, struct error *err)
{
    if (!list(arena, blobs, message, err))
        return false;
    struct digest digest = blobs->items[blobs->count - 1];
    if (digest.size > MAX_TREE_MESSAGE)
        return FAIL(err, ERR_LIMIT, "an output folder's listing is larger than %d bytes",
                    MAX_TREE_MESSAGE);
    AUTO(arena) scratch = {0};
    struct digests one = digests_one(&digest);
    struct bytes packed;
    if (!transfer_down(via, &one, err) ||
        !store_read(via->store, &digest, ENCODING_PLAIN, &scratch, &packed, err))
        return false;
    const Reapi__Tree *tree = message_unpack(&scratch, &reapi__tree__descriptor, packed, err);
    if (!tree || !list_files(arena, blobs, tree->root, err))
        return false;
    for (size_t i = 0; i < tree->n_children; i++)
        if (!list_files(arena, blobs, tree->children[i], err))
            return false;
    return true;
}

bool transfer_result_down(const struct transfer *via, Reapi__ActionResult *result,
                          struct arena *arena, struct digests *blobs, struct error *err)
{
    *blobs = (struct digests){0};
    for (size_t i = 0; i < result->n_output_files; i++) {
        Reapi__OutputFile *file = result->output_files[i];
        if (!list_inlined(via->store, arena, blobs, file->digest, file->contents, err))
            return false;
        file->contents = (ProtobufCBinaryData){0};
    }
    for (size_t i = 0; i < result->n_output_directories; i++) {
        /* Its Directory messages are not kept with the entry, so the result must not offer them. */
        result->output_directories[i]->root_directory_digest = NULL;
        if (!list_tree(via, arena, blobs, result->output_directories[i]->tree_digest, err))
            return false;
    }
    if ((result->stdout_digest &&
         !list_inlined(via->store, arena, blobs, result->stdout_digest, result->stdout_raw, err)) ||
        (result->stderr_digest &&
         !list_inlined(via->store, arena, blobs, result->stderr_digest, result->stderr_raw, err)))
        return false;
    digests_unique(blobs);
    return transfer_down(via, blobs, err);
}

Reapi__ActionResult *transfer_get_entry(const struct transfer *via, const struct digest *action,
                                        struct arena *arena, struct signed_entry *found,
                                        struct error *err)
{
    struct blob_sink sink = store_as_sink(via->store);
    *found = (struct signed_entry){0};
    if (remote_bucket(via->remote))
        return remote_get_signed(via->remote, &via->wait, action, &sink, arena, found, err)
                   ? found->result
                   : NULL;
    return remote_get_entry(via->remote, &via->wait, action,
                            LIST(ENTRY_NOTE_PATH, ENTRY_POINTER_PATH, ENTRY_RESULT_PATH), arena,
                            err);
}

bool transfer_put_entry(const struct transfer *via, const struct outgoing_entry *entry,
                        struct error *err)
{
    struct remote_features features;
    if (!remote_features(via->remote, &via->wait, &features, err))
        return false;
    if (!features.accepts_results)
        return true;
    struct blob_source source = store_as_source(via->store);
    if (remote_bucket(via->remote))
        return remote_put_signed(via->remote, &via->wait, entry, &source, err);
    /* These are small and probably new, so they go without asking. */
    AUTO(arena) arena = {0};
    VEC(struct bytes) small = {0};
    if (entry->body.size)
        PUSH(&arena, &small, entry->body);
    if (entry->key && features.wants_actions) {
        struct entry_action form = entry_action_of(&arena, entry->key);
        if (digest_equal(&form.digest, &entry->action)) {
            PUSH(&arena, &small, form.command);
            PUSH(&arena, &small, form.action);
        }
    }
    return transfer_offer(via, &entry->blobs, err) &&
           remote_put_bytes(via->remote, &via->wait, small.items, small.count, err) &&
           remote_put_entry(via->remote, &via->wait, &entry->action, entry->result, err);
}
