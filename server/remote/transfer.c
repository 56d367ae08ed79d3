#include "server/remote/transfer.h"

enum {
    PIECE_SIZE = 256 << 10
};

static bool send_stored(void *store, struct blob_out *out, struct error *err)
{
    AUTO(store_reader) reader = {0};
    if (!store_reader_start(&reader, store, &out->digest,
                            out->zstd ? ENCODING_ZSTD : ENCODING_PLAIN, err))
        return false;
    size_t room = out->digest.size < PIECE_SIZE ? out->digest.size + 256 : PIECE_SIZE;
    AUTO_FREE char *piece = xmalloc(room);
    for (size_t got = room; got == room;)
        if (!store_reader_read(&reader, piece, room, &got, err) ||
            !out->write(out, (struct bytes){piece, got}, err))
            return false;
    return true;
}

bool transfer_up(const struct transfer *via, const struct digests *blobs, struct error *err)
{
    return remote_upload(via->remote, &via->wait, blobs, send_stored, via->store, err);
}

bool transfer_offer(const struct transfer *via, const struct digests *blobs, struct error *err)
{
    AUTO(arena) arena = {0};
    struct digests missing;
    return remote_find_missing(via->remote, &via->wait, blobs, &arena, &missing, err) &&
           transfer_up(via, &missing, err);
}

static bool receive_into_store(void *store, struct blob_in *in, struct error *err)
{
    AUTO(store_writer) writer = {0};
    if (!store_writer_start(&writer, store, &in->digest, in->zstd ? ENCODING_ZSTD : ENCODING_PLAIN,
                            err))
        return false;
    for (struct bytes piece; in->read(in, &piece, err);) {
        if (!piece.size)
            return store_writer_commit(&writer, err);
        if (!store_writer_add(&writer, piece, err))
            break;
    }
    return false;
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
    return remote_download(via->remote, &via->wait, &absent, receive_into_store, via->store, err);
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
