#include "server/diff/results.h"

#include "common/text.h"
#include "proto/entry/entry_form.h"
#include "proto/wire/launch.h"
#include "server/diff/ptx.h"

#include <entry.pb-c.h>
#include <string.h>

enum {
    MAX_TEXT_SIZE = 16 << 20,
    MAX_PTX_SIZE = 256 << 20
};

static bool read_text(struct store *store, const Cubby__File *file, uint64_t most,
                      struct arena *arena, struct bytes *text)
{
    struct digest digest;
    return file->size <= most && file_digest(file, &digest, NULL) &&
           store_read(store, &digest, ENCODING_PLAIN, arena, text, NULL);
}

static bool read_unwrapped(struct store *store, const Cubby__File *file, struct buf *out)
{
    AUTO(arena) arena = {0};
    struct bytes text;
    if (!read_text(store, file, MAX_TEXT_SIZE, &arena, &text))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        bool breaks = text.data[i] == '\\' && i + 1 < text.size && text.data[i + 1] == '\n';
        i += breaks;
        if (!breaks && text.data[i] != ' ')
            buf_add_char(out, text.data[i]);
        else if (out->size && out->data[out->size - 1] != ' ')
            buf_add_char(out, ' ');
    }
    return true;
}

/* `ptxas -v` says how long it took. */
static void drop_timings(ProtobufCBinaryData *messages)
{
    static const char label[] = "Compile time = ";
    uint8_t *text = messages->data;
    size_t kept = 0, length = sizeof label - 1;
    for (size_t i = 0; i < messages->len; i++)
        if (!((text[i] >= '0' && text[i] <= '9') || text[i] == '.') || kept < length ||
            memcmp(text + kept - length, label, length) != 0)
            text[kept++] = text[i];
    messages->len = kept;
}

static Entry__Result *read_body(struct store *store, const Cubby__File *body, struct arena *arena)
{
    struct bytes packed;
    return read_text(store, body, MAX_TEXT_SIZE, arena, &packed)
               ? message_unpack(arena, &entry__result__descriptor, packed, NULL)
               : NULL;
}

uint32_t result_key_version(struct store *store, const Cubby__Write *write)
{
    AUTO(arena) arena = {0};
    const Entry__Result *body =
        write->n_outputs && text_equal(write->outputs[0]->name, ENTRY_RESULT_PATH)
            ? read_body(store, write->outputs[0], &arena)
            : NULL;
    return !body ? 0 : body->key_version ? body->key_version : 1;
}

static bool read_untimed(struct store *store, const Cubby__File *body, struct buf *out)
{
    AUTO(arena) arena = {0};
    Entry__Result *result = read_body(store, body, &arena);
    if (!result)
        return false;
    drop_timings(&result->out);
    drop_timings(&result->err);
    message_pack(&result->base, out);
    return true;
}

static bool files_agree(struct store *store, const Cubby__File *left, const Cubby__File *right)
{
    AUTO(buf) first = {0};
    AUTO(buf) second = {0};
    bool (*read)(struct store *, const Cubby__File *, struct buf *) =
        text_equal(left->name, ENTRY_RESULT_PATH)    ? read_untimed
        : text_ends(left->name, DEPENDENCIES_SUFFIX) ? read_unwrapped
                                                     : NULL;
    return text_equal(left->name, right->name) &&
           (text_equal(left->hash, right->hash) ||
            (read && read(store, left, &first) && read(store, right, &second) &&
             bytes_equal(buf_bytes(&first), buf_bytes(&second))));
}

bool results_agree(struct store *store, const Cubby__Write *left, const Cubby__Write *right)
{
    if (text_equal(left->id, right->id))
        return true;
    bool agree = result_kind_of(left->kind) != KIND_ACTION && left->n_outputs == right->n_outputs &&
                 left->n_outputs < MAX_OUTPUTS_LISTED;
    for (size_t i = 0; agree && i < left->n_outputs; i++)
        agree = files_agree(store, left->outputs[i], right->outputs[i]);
    return agree;
}

static struct digests read_ptx(struct store *store, const Cubby__File *file, struct arena *arena)
{
    AUTO(arena) scratch = {0};
    struct bytes text;
    return read_text(store, file, MAX_PTX_SIZE, &scratch, &text) ? ptx_digests(arena, text)
                                                                 : (struct digests){0};
}

static bool have_same_part(const struct digests *left, const struct digests *right, size_t index)
{
    return left->count == right->count && digest_equal(&left->items[index], &right->items[index]);
}

static bool hold_same_program(struct store *store, const Cubby__File *left,
                              const Cubby__File *right)
{
    AUTO(arena) arena = {0};
    struct digests first = read_ptx(store, left, &arena),
                   second = first.count ? read_ptx(store, right, &arena) : first;
    bool same = first.count && text_equal(left->name, right->name);
    for (size_t i = 0; same && i < first.count; i++)
        same = have_same_part(&first, &second, i);
    return same;
}

bool results_are_alike(struct store *store, const Cubby__Write *left, const Cubby__Write *right)
{
    bool alike = left->n_outputs == right->n_outputs && left->n_outputs < MAX_OUTPUTS_LISTED,
         by_form = false;
    for (size_t i = 0; alike && i < left->n_outputs; i++)
        if (!files_agree(store, left->outputs[i], right->outputs[i]))
            alike = by_form = hold_same_program(store, left->outputs[i], right->outputs[i]);
    return (alike && by_form) || results_agree(store, left, right);
}

static bool file_stands_apart(struct store *store, const Cubby__Write *write,
                              const Cubby__Write *const *others, size_t count, size_t index)
{
    AUTO(arena) arena = {0};
    const Cubby__File *first = others[0]->outputs[index];
    struct digests *parts = arena_alloc(&arena, count * sizeof *parts);
    bool agree = true;
    if (files_agree(store, write->outputs[index], first))
        return false;
    for (size_t i = 0; i < count; i++) {
        agree &= files_agree(store, first, others[i]->outputs[index]);
        parts[i] = read_ptx(store, others[i]->outputs[index], &arena);
    }
    struct digests own = read_ptx(store, write->outputs[index], &arena);
    for (size_t part = 0; part < parts[0].count; part++) {
        bool steady = true;
        for (size_t i = 1; i < count; i++)
            steady &= have_same_part(&parts[0], &parts[i], part);
        if (steady && !have_same_part(&parts[0], &own, part))
            return true;
    }
    return agree && !parts[0].count;
}

bool result_stands_apart(struct store *store, const Cubby__Write *write,
                         const Cubby__Write *const *others, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (others[i]->n_outputs != others[0]->n_outputs)
            return false;
    bool apart = write->n_outputs != others[0]->n_outputs;
    for (size_t i = 0; !apart && i < write->n_outputs; i++)
        apart = file_stands_apart(store, write, others, count, i);
    return apart;
}

bool result_is_whole(struct store *store, const Cubby__Write *write)
{
    struct digest digest;
    for (size_t i = 0; i < write->n_outputs; i++)
        if (!file_digest(write->outputs[i], &digest, NULL) || !store_has(store, &digest))
            return false;
    return true;
}
