#include "storage/ledger/chain.h"

#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/random.h"
#include "common/text.h"
#include "proto/wire/message.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

const char *const CHAIN_COPY_NAMES[CHAIN_COPIES] = {"decisions", "decisions.copy"};

static void track(struct chain *chain, const Cubby__Event *event, struct bytes packed,
                  size_t framed)
{
    if (strcmp(event->previous, chain->link.text) != 0)
        chain->lost = true;
    if (event->what_case == CUBBY__EVENT__WHAT_DECISION &&
        text_equal(event->decision->verb, "revoke_all"))
        chain->lost = false;
    PUSH(&chain->arena, &chain->locations, (struct location){event->serial, chain->size});
    chain->size += framed;
    chain->serial = event->serial;
    chain->link = digest_hex_of(packed);
}

/* A file that is absent or damaged is no failure. One that is there and cannot be read is. */
static bool load(struct chain *chain, const char *name, struct buf *file, bool *damaged,
                 struct error *err)
{
    const char *path = path_join(&chain->arena, chain->dir, name);
    struct error cause = {0};
    struct ledger_name found;
    *damaged = !file_read(path, file, &cause) ||
               !segment_read_header(buf_bytes(file), SEGMENT_EVENTS, &found, &cause);
    if (*damaged && cause.code != ERR_NOT_FOUND && cause.code != ERR_CORRUPT)
        return FAIL(err, cause.code, "%s", cause.message);
    if (!*damaged && !*chain->name.text)
        chain->name = found;
    return true;
}

static void merge(struct chain *chain, struct chain_files *files, struct segment_scan *scans)
{
    struct segment_frame frames[CHAIN_COPIES];
    bool more[CHAIN_COPIES];
    for (size_t i = 0; i < CHAIN_COPIES; i++)
        more[i] = segment_next(&scans[i], &frames[i]);
    segment_add_header(&files->merged, SEGMENT_EVENTS, &chain->name);
    chain->size = files->merged.size;
    while (more[0] || more[1]) {
        struct segment_frame next =
            frames[!more[0] || (more[1] && frames[1].serial < frames[0].serial)];
        AUTO(arena) arena = {0};
        struct bytes packed;
        const Cubby__Event *event = segment_event(&next, &arena, &packed);
        if (event) {
            track(chain, event, packed, next.whole.size);
            buf_add(&files->merged, next.whole.data, next.whole.size);
        }
        for (size_t i = 0; i < CHAIN_COPIES; i++)
            if (more[i] && frames[i].serial == next.serial)
                more[i] = segment_next(&scans[i], &frames[i]);
    }
}

/* The next event will link to the one that is lost, which keeps the loss in the chain for good. */
static void lose_end(struct chain *chain, uint64_t serial, struct bytes link)
{
    chain->lost = true;
    chain->serial = serial;
    memcpy(chain->link.text, link.data, HASH_HEX_SIZE);
}

bool chain_inspect(struct chain *chain, const char *dir, bool is_new, struct chain_files *files,
                   struct error *err)
{
    AUTO(buf) head = {0};
    chain->dir = arena_strdup(&chain->arena, dir);
    struct segment_scan scans[CHAIN_COPIES];
    for (size_t i = 0; i < CHAIN_COPIES; i++) {
        if (!load(chain, CHAIN_COPY_NAMES[i], &files->copies[i], &files->damaged[i], err))
            return false;
        scans[i] = (struct segment_scan){.file = buf_bytes(&files->copies[i])};
    }
    if (!load(chain, "head", &head, &files->head_damaged, err))
        return false;
    if (!*chain->name.text)
        memcpy(chain->name.text, random_hex(&chain->arena, LEDGER_NAME_SIZE / 2), LEDGER_NAME_SIZE);
    merge(chain, files, scans);

    struct segment_scan head_scan = {.file = buf_bytes(&head)};
    struct segment_frame newest;
    bool has_head = segment_next(&head_scan, &newest) && newest.payload.size == HASH_HEX_SIZE;
    bool names_event = has_head && newest.serial > 1, ends_agree = true;
    for (size_t i = 0; i < CHAIN_COPIES; i++) {
        ends_agree &= scans[i].offset == scans[i].file.size && scans[i].serial == chain->serial;
        files->damaged[i] |=
            scans[i].gaps || segment_tail_damaged(&scans[i]) ||
            (names_event && scans[i].serial < newest.serial && scans[i].serial < chain->serial);
    }
    files->head_damaged |= !has_head;
    if (is_new && !chain->locations.count && !names_event)
        files->head_damaged = files->damaged[0] = files->damaged[1] = false;
    else if (names_event && newest.serial > chain->serial)
        lose_end(chain, newest.serial, newest.payload);
    else if (!has_head && !ends_agree)
        lose_end(chain, chain->serial + 2, bytes_of(digest_hex_of(bytes_of("lost")).text));
    return true;
}

void chain_files_release(struct chain_files *files)
{
    buf_release(&files->merged);
    for (size_t i = 0; i < CHAIN_COPIES; i++)
        buf_release(&files->copies[i]);
}

/* The head always has the same size, so it can be written in place on a full disk. That of an empty
 * chain has the serial 1. */
static bool write_head(struct chain *chain, struct error *err)
{
    AUTO(buf) file = {0};
    segment_add_header(&file, SEGMENT_EVENTS, &chain->name);
    segment_add_frame(&file, chain->serial ? chain->serial : 1,
                      (struct bytes){chain->link.text, HASH_HEX_SIZE});
    return (pwrite(chain->head, file.data, file.size, 0) == (ssize_t)file.size &&
            fdatasync(chain->head) == 0) ||
           FAIL_ERRNO(err, "cannot write %s/head", chain->dir);
}

static bool open_copy(struct chain *chain, const struct chain_files *files, size_t copy,
                      struct error *err)
{
    const char *path = path_join(&chain->arena, chain->dir, CHAIN_COPY_NAMES[copy]);
    struct bytes file = buf_bytes(&files->copies[copy]), merged = buf_bytes(&files->merged);
    if (files->damaged[copy])
        LOG_WARN("ledger_damaged", "path", path);
    bool has_all = file.size >= merged.size && memcmp(file.data, merged.data, merged.size) == 0;
    if (!has_all && !file_write_synced(path, merged, 0600, err))
        return false;
    int fd = chain->copies[copy] = open(path, O_RDWR | O_CLOEXEC);
    return (fd >= 0 && ftruncate(fd, (off_t)merged.size) == 0 && fdatasync(fd) == 0) ||
           FAIL_ERRNO(err, "cannot open %s", path);
}

bool chain_open(struct chain *chain, const char *dir, bool is_new, struct error *err)
{
    AUTO(chain_files) files = {0};
    if (!chain_inspect(chain, dir, is_new, &files, err))
        return false;
    if (chain->lost)
        LOG_ERROR("decisions_lost", "dir", dir);
    chain->open = true;
    chain->copies[0] = chain->copies[1] = -1;
    chain->head = open(path_join(&chain->arena, dir, "head"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (chain->head < 0)
        return FAIL_ERRNO(err, "cannot open %s/head", dir);
    /* A loss is put on record before the repair hides it. */
    return (!chain->lost || write_head(chain, err)) && open_copy(chain, &files, 0, err) &&
           open_copy(chain, &files, 1, err) && write_head(chain, err);
}

void chain_release(struct chain *chain)
{
    if (chain->open) {
        close_at(&chain->head);
        for (size_t i = 0; i < CHAIN_COPIES; i++)
            close_at(&chain->copies[i]);
    }
    arena_release(&chain->arena);
}

static bool write_copies(struct chain *chain, struct bytes frame, struct error *err)
{
    bool written = true;
    for (size_t i = 0; i < CHAIN_COPIES && written; i++)
        written = segment_write(chain->copies[i], chain->size, frame, err) &&
                  (fdatasync(chain->copies[i]) == 0 || FAIL_ERRNO(err, "cannot sync"));
    for (size_t i = 0; i < CHAIN_COPIES && !written; i++)
        if (ftruncate(chain->copies[i], (off_t)chain->size) != 0)
            error_prefix(err, "the decision may yet stand");
    return written || FAIL_IN(err, "the ledger in %s", chain->dir);
}

bool chain_append(struct chain *chain, Cubby__Event *event, struct error *err)
{
    AUTO(buf) packed = {0};
    AUTO(buf) frame = {0};
    /* The caller's event points at this, so it lasts as long as the ledger. */
    event->previous = arena_strdup(&chain->arena, chain->link.text);
    message_pack(&event->base, &packed);
    if (!segment_frame_start(&frame, buf_bytes(&packed), err))
        return false;
    segment_frame_finish(&frame, event->serial);
    if (!write_copies(chain, buf_bytes(&frame), err))
        return false;
    track(chain, event, buf_bytes(&packed), frame.size);
    struct error cause = {0};
    if (!write_head(chain, &cause))
        LOG_WARN("ledger_not_written", "cause", cause.message);
    return true;
}

static size_t count_up_to(const struct chain *chain, uint64_t serial)
{
    size_t low = 0;
    BISECT(low, chain->locations.count, middle, chain->locations.items[middle].serial <= serial);
    return low;
}

void chain_find(const struct chain *chain, struct range range, struct locations *found)
{
    size_t low = count_up_to(chain, range.after), high = count_up_to(chain, range.before - 1);
    for (found->count = 0; low < high && found->count < found->limit;)
        found->items[found->count++] = chain->locations.items[range.oldest_first ? low++ : --high];
}

bool chain_read(const struct chain *chain, struct location location, struct arena *arena,
                struct segment_frame *frame)
{
    return segment_read(chain->copies[0], location, arena, frame) ||
           segment_read(chain->copies[1], location, arena, frame);
}
