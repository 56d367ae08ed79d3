#include "server/trust/evidence.h"

#include "common/file.h"
#include "common/log.h"
#include "common/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_BYTES (UINT64_C(4) << 30)
#define MODEST_BYTES (UINT64_C(64) << 20)

static bool pin(struct trust *trust, const Cubby__File *file, struct error *err)
{
    AUTO_FREE char *path = xprintf("%s/%s", trust->evidence_dir, file->hash);
    AUTO(atomic_file) draft = {0};
    struct digest digest;
    return file_digest(file, &digest, err) &&
           (file_exists(path) ||
            (dir_make(trust->evidence_dir, 0700, err) &&
             atomic_file_open(&draft, path, 0600, err) &&
             store_read_to_fd(trust->ns->store, &digest, draft.fd, err) &&
             (fdatasync(draft.fd) == 0 || FAIL_ERRNO(err, "cannot write %s", path)) &&
             atomic_file_commit(&draft, err)));
}

void evidence_pin(struct trust *trust, const Cubby__Write *write, bool modest)
{
    uint64_t room = modest ? MODEST_BYTES : MOST_BYTES;
    for (size_t i = 0; i < write->n_outputs; i++) {
        struct error err = {0};
        if (write->outputs[i]->size > room)
            continue;
        room -= write->outputs[i]->size;
        if (!pin(trust, write->outputs[i], &err) && err.code != ERR_NOT_FOUND)
            LOG_WARN("evidence_not_pinned", "hash", write->outputs[i]->hash, "cause", err.message);
    }
}

bool evidence_open(const struct trust *trust, const char *hash, int *fd, uint64_t *size,
                   struct error *err)
{
    struct digest digest;
    if (!digest_parse(&digest, bytes_of(hash), 0, err))
        return false;
    AUTO_FREE char *path = xprintf("%s/%s", trust->evidence_dir, hash);
    struct stat status;
    if ((*fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0 && fstat(*fd, &status) == 0) {
        *size = (uint64_t)status.st_size;
        return true;
    }
    return errno == ENOENT ? FAIL(err, ERR_NOT_FOUND, "no report has pinned the file %s", hash)
                           : FAIL_ERRNO(err, "cannot open the file %s", hash);
}

void evidence_prune(struct trust *trust)
{
    AUTO(arena) arena = {0};
    AUTO(table) wanted = {0};
    struct strings names;
    /* A report lists a file before it is pinned, so this order removes nothing that is new. */
    if (!dir_list(&arena, trust->evidence_dir, &names, NULL))
        return;
    for (uint64_t number = reports_count(&trust->reports); number; number--) {
        AUTO(arena) scratch = {0};
        const Cubby__Report *report = reports_get(&trust->reports, number, &scratch);
        if (!report || (!report_is_open(report) && trust_has_expired(trust, report->updated_ms)))
            continue;
        for (size_t i = 0; i < report->n_sides; i++)
            for (size_t j = 0; j < report->sides[i]->write->n_outputs; j++)
                table_put(&wanted,
                          bytes_of(arena_strdup(&arena, report->sides[i]->write->outputs[j]->hash)),
                          trust);
    }
    EACH (name, &names)
        if (digest_parse(&(struct digest){0}, bytes_of(*name), 0, NULL) &&
            !table_get(&wanted, bytes_of(*name)))
            unlink(path_join(&arena, trust->evidence_dir, *name));
}
