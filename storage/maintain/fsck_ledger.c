/* Checking and repairing a ledger that is closed. */
#include "storage/maintain/fsck.h"

#include "common/file.h"
#include "common/path.h"
#include "storage/ledger/private.h"

#include <errno.h>
#include <unistd.h>

static bool check_chain(struct fsck *fsck, const char *dir, struct book_name *name,
                        struct error *err)
{
    AUTO(chain) chain = {0};
    AUTO(chain) reopened = {0};
    AUTO(chain_survey) survey = {0};
    bool is_new = !file_exists(path_join(&fsck->arena, dir, "history"));
    if (!chain_survey(&chain, dir, is_new, &survey, err))
        return false;
    *name = chain.name;
    fsck->tally->decisions += chain.places.count;
    if (fsck->repair && (survey.damaged[0] || survey.damaged[1] || survey.head_damaged)) {
        if (!chain_open(&reopened, dir, is_new, err))
            return false;
        *name = reopened.name;
    }
    for (size_t i = 0; i < CHAIN_COPIES; i++)
        if (survey.damaged[i])
            fsck_tell(fsck, path_join(&fsck->arena, dir, CHAIN_COPY_NAMES[i]),
                      "it is damaged or incomplete", fsck->repair);
    if (survey.head_damaged)
        fsck_tell(fsck, path_join(&fsck->arena, dir, "head"), "it is damaged", fsck->repair);
    if (chain.lost)
        fsck_tell(fsck, dir,
                  "the hash chain is broken, so decisions may be lost: restore a back-up, or start "
                  "the server, which revokes all that it held",
                  false);
    return true;
}

static bool check_segment(struct fsck *fsck, const char *path, const struct book_name *name,
                          bool is_last, const char *index, struct error *err)
{
    AUTO(buf) file = {0};
    AUTO(buf) kept = {0};
    struct book_name found;
    struct error cause = {0};
    if (!file_read(path, &file, err))
        return false;
    bool whole = book_read_header(buf_bytes(&file), &found, &cause) || (is_last && !file.size);
    if (cause.code == ERR_UNSUPPORTED)
        return FAIL(err, cause.code, "%s: %s", path, cause.message);
    book_add_header(&kept, name);
    struct book_scan scan = {.file = buf_bytes(&file)};
    for (struct book_frame frame; book_next(&scan, &frame); fsck->tally->events++)
        if (fsck->repair)
            buf_add(&kept, frame.whole.data, frame.whole.size);
    if (whole && !scan.gaps && (is_last ? !book_tail_damaged(&scan) : scan.offset == file.size))
        return true;
    /* The frames move, so the index goes first. */
    if (fsck->repair && unlink(index) != 0 && errno != ENOENT)
        return FAIL_ERRNO(err, "cannot remove %s", index);
    if (fsck->repair && !book_replace(path, buf_bytes(&kept), err))
        return false;
    fsck_tell(fsck, path, whole ? "some of its events are damaged" : cause.message, fsck->repair);
    return true;
}

bool fsck_ledger(struct fsck *fsck, const char *dir, struct error *err)
{
    const char *history = path_join(&fsck->arena, dir, "history");
    const char *index = path_join(&fsck->arena, dir, "index");
    struct segments segments = {0};
    struct book_name name;
    if (!check_chain(fsck, dir, &name, err) ||
        (file_exists(history) && !history_list(&fsck->arena, history, &segments, err)))
        return false;
    for (size_t i = 0; i < segments.count; i++) {
        AUTO_FREE char *path = history_path(history, segments.items[i]);
        fsck_progress(fsck, "ledger", i, segments.count);
        if (!check_segment(fsck, path, &name, i + 1 == segments.count, index, err))
            return false;
    }
    struct error cause = {0};
    if (database_inspect(index, &CATALOG_SCHEMA, NULL, NULL, &cause))
        return true;
    if (cause.code != ERR_CORRUPT)
        return FAIL(err, cause.code, "%s", cause.message);
    fsck_set_aside(fsck, index, cause.message);
    return true;
}
