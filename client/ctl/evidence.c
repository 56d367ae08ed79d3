#include "client/ctl/evidence.h"

#include "client/ctl/entry_view.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

enum {
    MAX_NAME = 100
};

/* A file's name is its writer's choice, and the writer is under suspicion. */
static const char *safe_name(struct arena *arena, const char *claimed)
{
    char *name = arena_printf(arena, "%.*s", MAX_NAME, shown_or(path_base(claimed), "file"));
    for (char *at = name; *at; at++)
        if (!text_is_word_char(*at) && (at == name || !strchr(".-+", *at)))
            *at = '_';
    return name;
}

static bool download(struct trust *trust, const Cubby__File *file, const char *path,
                     struct error *err)
{
    AUTO(atomic_file) draft = {0};
    Cubby__EvidenceRequest request = CUBBY__EVIDENCE_REQUEST__INIT;
    struct hasher hasher;
    request.hash = file->hash;
    hasher_start(&hasher);
    if (!atomic_file_open(&draft, path, 0666, err))
        return false;
    while (request.offset < file->size) {
        AUTO(arena) scratch = {0};
        trust->replies = &scratch;
        const Cubby__EvidenceResponse *piece = trust_call(
            trust, "Evidence", &request.base, &cubby__evidence_response__descriptor, err);
        trust->replies = NULL;
        if (!piece || !fd_write_all(draft.fd, field_bytes(piece->data), err))
            return false;
        if (!piece->data.len)
            break;
        hasher_add(&hasher, piece->data.data, piece->data.len);
        request.offset += piece->data.len;
    }
    struct digest digest = hasher_finish(&hasher);
    if (!text_equal(digest_hex(&digest).text, file->hash))
        return FAIL(err, ERR_CORRUPT, "what the server sent for %s does not have the SHA-256 %s",
                    path, file->hash);
    return atomic_file_commit(&draft, err);
}

static bool is_pinned(const Cubby__ReportDetails *details, const char *hash)
{
    for (size_t i = 0; i < details->n_pinned; i++)
        if (text_equal(details->pinned[i], hash))
            return true;
    return false;
}

bool evidence_save(struct trust *trust, const Cubby__ReportDetails *details, const char *dir,
                   struct strings *saved, struct error *err)
{
    struct arena *arena = trust->arguments->arena;
    if (!*dir)
        return FAIL(err, ERR_INVALID, "--save needs a folder");
    for (size_t side = 0; side < details->n_sides; side++) {
        const Cubby__Write *write = entry_write(arena, details->sides[side]);
        const char *folder = path_join(arena, dir, arena_printf(arena, "side%zu", side + 1));
        for (size_t i = 0; i < write->n_outputs; i++) {
            const Cubby__File *file = write->outputs[i];
            if (!is_pinned(details, file->hash))
                continue;
            const char *path =
                path_join(arena, folder, safe_name(arena, shown_file_name(arena, file->name)));
            if (strings_have(saved, path))
                path = arena_printf(arena, "%s~%zu", path, i + 1);
            if (!dir_make(folder, 0777, err) || !download(trust, file, path, err))
                return false;
            strings_push(arena, saved, path);
        }
    }
    return saved->count || FAIL(err, ERR_NOT_FOUND, "the server keeps no file for this report");
}
