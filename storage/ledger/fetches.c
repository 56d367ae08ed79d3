/* Opening the runs, and appending to the newest. */
#include "storage/ledger/fetches.h"

#include "common/path.h"
#include "common/sync.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

char *fetch_file_path(const char *dir, uint64_t first, uint64_t last)
{
    return last ? xprintf("%s/%016" PRIu64 "-%016" PRIu64, dir, first, last)
                : xprintf("%s/%016" PRIu64, dir, first);
}

bool fetch_files_list(struct arena *arena, const char *dir, struct fetch_files *files,
                      struct error *err)
{
    struct strings names = {0};
    if (file_exists(dir) && !dir_list(arena, dir, &names, err))
        return false;
    uint64_t covered = 0;
    EACH (name, &names) {
        char *end = NULL;
        struct fetch_file file = {*name, .first = strtoull(*name, &end, 10)};
        file.last = *end == '-' ? strtoull(end + 1, NULL, 10) : 0;
        AUTO_FREE char *path = fetch_file_path("", file.first, file.last);
        if (!file.first || !text_equal(path + 1, *name))
            continue;
        /* Of files with the same first serial, the widest is listed last. */
        bool widens = files->count && files->items[files->count - 1].first == file.first;
        if (widens)
            files->items[files->count - 1].superseded = true;
        file.superseded = (file.last ? file.last : file.first) <= covered;
        covered = file.last > covered ? file.last : covered;
        PUSH(arena, files, file);
    }
    return true;
}

void fetch_run_drop(struct fetch_run *run)
{
    if (--run->users)
        return;
    if (run->log)
        fetch_log_release(run->log);
    if (run->table)
        fetch_table_release(run->table);
    free(run->log);
    free(run->table);
    free(run);
}

static struct fetch_run *run_new(uint64_t first, uint64_t last)
{
    struct fetch_run *run = xmalloc(sizeof *run);
    *run = (struct fetch_run){1, first, .last = last ? last : first};
    if (last)
        run->table = xcalloc(1, sizeof *run->table);
    else
        run->log = xcalloc(1, sizeof *run->log);
    return run;
}

struct fetch_run *fetch_run_open(const char *path, uint64_t first, uint64_t last, struct error *err)
{
    struct fetch_run *run = run_new(first, last);
    if (!(last ? fetch_table_open(run->table, path, err) : fetch_log_load(run->log, path, err))) {
        fetch_run_drop(run);
        return NULL;
    }
    if (run->log && run->log->fetches.count)
        run->last = run->log->fetches.items[run->log->fetches.count - 1].posting.serial;
    return run;
}

/* Where a file cannot be written without a name, a kill leaves its draft. */
static void remove_drafts(const char *dir)
{
    AUTO(arena) arena = {0};
    struct strings names;
    if (dir_list(&arena, dir, &names, NULL))
        EACH (name, &names)
            if (text_starts(*name, ".cubby-"))
                unlink(path_join(&arena, dir, *name));
}

bool fetches_open(struct fetches *fetches, const char *dir, const struct ledger_name *name,
                  struct timeline *timeline, struct error *err)
{
    AUTO(arena) arena = {0};
    struct fetch_files files = {0};
    fetches->dir = arena_strdup(&fetches->arena, dir);
    fetches->name = *name;
    fetches->timeline = timeline;
    if (!dir_make(dir, 0700, err) || !fetch_files_list(&arena, dir, &files, err))
        return false;
    remove_drafts(dir);
    EACH (file, &files) {
        const char *path = path_join(&arena, dir, file->name);
        if (file->superseded) {
            unlink(path);
            continue;
        }
        struct fetch_run *run = fetch_run_open(path, file->first, file->last, err);
        if (!run)
            return false;
        PUSH(&fetches->arena, &fetches->runs, run);
        timeline_note_serial(timeline, run->last);
    }
    return true;
}

void fetches_release(struct fetches *fetches)
{
    EACH (run, &fetches->runs)
        fetch_run_drop(*run);
    arena_release(&fetches->arena);
}

static bool start_log(struct fetches *fetches, uint64_t serial, struct error *err)
{
    AUTO_FREE char *path = fetch_file_path(fetches->dir, serial, 0);
    struct fetch_run *run = run_new(serial, 0);
    if (!fetch_log_create(run->log, path, &fetches->name, err)) {
        fetch_run_drop(run);
        return false;
    }
    PUSH(&fetches->arena, &fetches->runs, fetches->open = run);
    return true;
}

bool fetches_append(struct fetches *fetches, const Cubby__Event *event, uint64_t *serial,
                    struct error *err)
{
    AUTO(prepared_fetch) fetch = {0};
    if (!fetch_prepare(&fetch, event, err))
        return false;
    HOLD(&fetches->lock);
    *serial = timeline_next(fetches->timeline);
    if ((!fetches->open && !start_log(fetches, *serial, err)) ||
        !fetch_log_append(fetches->open->log, &fetch, *serial, err))
        return false;
    fetches->open->last = *serial;
    return true;
}

void fetches_snapshot(struct fetches *fetches, struct range range, struct fetch_snapshot *snapshot)
{
    HOLD(&fetches->lock);
    EACH (run, &fetches->runs)
        if ((*run)->last > range.after && (*run)->first < range.before) {
            (*run)->users++;
            PUSH(&snapshot->arena, &snapshot->runs, *run);
        }
}

void fetch_snapshot_release(struct fetch_snapshot *snapshot)
{
    EACH (run, &snapshot->runs)
        fetch_run_drop(*run);
    arena_release(&snapshot->arena);
}

static uint64_t written_of(struct fetches *fetches, const struct fetch_run *run)
{
    HOLD(&fetches->lock);
    return run->log ? run->log->size : 0;
}

bool fetches_sync(struct fetches *fetches, struct error *err)
{
    AUTO(fetch_snapshot) snapshot = {0};
    fetches_snapshot(fetches, (struct range){.before = UINT64_MAX}, &snapshot);
    EACH (item, &snapshot.runs) {
        struct fetch_run *run = *item;
        uint64_t written = written_of(fetches, run);
        if (written == run->synced)
            continue;
        if (fdatasync(run->log->fd) != 0)
            return FAIL_ERRNO(err, "cannot sync %s", run->log->path);
        if (!run->synced && !dir_sync(fetches->dir, err))
            return false;
        run->synced = written;
    }
    return true;
}
