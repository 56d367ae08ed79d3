#include "server/agent/backlog.h"

#include "common/file.h"
#include "common/text.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* The version is in the folder's name too, so that a release leaves a later one's alone. */
#define FOLDER_PREFIX "1-"
#define MAGIC "CBU\1\0\0\0"
#define NAME_FORMAT "%" PRIu64 "-%" PRIu64 "-%" PRIu64 "-%" PRIu64 "-%" PRIu64

struct header {
    char magic[sizeof MAGIC];
    uint64_t checksum; /* Of the rest, little-endian. */
};

static char *folder_of(const struct backlog *backlog)
{
    return xprintf(FOLDER_PREFIX "%s", digest_hex(&backlog->destination).text);
}

static char *name_of(const struct backlog_item *item)
{
    return xprintf(NAME_FORMAT, item->serial, item->entries, item->bytes, item->writer,
                   item->strikes);
}

static char *path_of(const struct backlog *backlog, const struct backlog_item *item)
{
    AUTO_FREE char *folder = folder_of(backlog);
    AUTO_FREE char *name = name_of(item);
    return xprintf("%s/%s", folder, name);
}

/* Only a name that name_of() would give is one of ours. */
static bool item_read(const char *name, struct backlog_item *item)
{
    *item = (struct backlog_item){0};
    uint64_t *fields[] = {&item->serial, &item->entries, &item->bytes, &item->writer,
                          &item->strikes};
    char *rest = (char *)name;
    for (size_t i = 0; i < COUNT(fields); i++)
        *fields[i] = strtoull(rest + (*rest == '-'), &rest, 10);
    AUTO_FREE char *again = name_of(item);
    return text_equal(again, name) && item->serial && item->serial < INT64_MAX;
}

bool backlog_name_read(const char *name, struct digest *destination)
{
    const char *hex = text_after(name, FOLDER_PREFIX);
    return hex && digest_parse(destination, bytes_of(hex), 0, NULL);
}

static void count_in(struct backlog *backlog, const struct backlog_item *item)
{
    backlog->totals.uploads++;
    backlog->totals.entries += item->entries;
    backlog->totals.bytes += item->bytes;
    if (item->serial > backlog->last_serial)
        backlog->last_serial = item->serial;
}

/* Keeps the item if it is among the oldest. */
static void insert(struct backlog *backlog, const struct backlog_item *item)
{
    size_t at = backlog->count;
    while (at && backlog->oldest[at - 1].serial > item->serial)
        at--;
    if (at == BACKLOG_WINDOW)
        return;
    backlog->count += backlog->count < BACKLOG_WINDOW;
    memmove(&backlog->oldest[at + 1], &backlog->oldest[at],
            (backlog->count - 1 - at) * sizeof *item);
    backlog->oldest[at] = *item;
}

/* Fills up `oldest`, and counts the rest afresh. What cannot be listed is left to a later daemon.
 */
static void scan(struct backlog *backlog)
{
    uint64_t known = backlog->count ? backlog->oldest[backlog->count - 1].serial : 0;
    backlog->totals = (struct backlog_totals){0};
    for (size_t i = 0; i < backlog->count; i++)
        count_in(backlog, &backlog->oldest[i]);

    AUTO_FREE char *folder = folder_of(backlog);
    int fd = openat(backlog->parent_fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        close_at(&fd);
        return;
    }
    struct backlog_item item;
    for (const struct dirent *file; (file = readdir(listing));)
        if (item_read(file->d_name, &item) && item.serial > known) {
            count_in(backlog, &item);
            insert(backlog, &item);
        }
    closedir(listing);
}

void backlog_open(struct backlog *backlog, int parent_fd, const struct digest *destination)
{
    backlog->parent_fd = parent_fd;
    backlog->destination = *destination;
    backlog->last_serial = backlog->count = 0;
    scan(backlog);
}

void backlog_close(struct backlog *backlog)
{
    AUTO_FREE char *folder = folder_of(backlog);
    AUTO_FREE char *draft = xprintf("%s/draft", folder);
    unlinkat(backlog->parent_fd, draft, 0);
    unlinkat(backlog->parent_fd, folder, AT_REMOVEDIR);
}

void backlog_pack(const Local__Upload *upload, struct buf *file)
{
    struct header header = {MAGIC, 0};
    buf_add(file, &header, sizeof header);
    message_pack(&upload->base, file);
    header.checksum = htole64(XXH3_64bits(file->data + sizeof header, file->size - sizeof header));
    memcpy(file->data, &header, sizeof header);
}

static void append(struct backlog *backlog, const struct backlog_item *item)
{
    if (backlog->count == backlog->totals.uploads)
        insert(backlog, item);
    count_in(backlog, item);
}

bool backlog_add(struct backlog *backlog, struct backlog_item item, struct bytes file,
                 struct error *err)
{
    AUTO_FREE char *folder = folder_of(backlog);
    AUTO_FREE char *draft = xprintf("%s/draft", folder);
    AUTO_FREE char *path = path_of(backlog, &item);
    mkdirat(backlog->parent_fd, folder, 0700);
    AUTO_CLOSE int fd =
        openat(backlog->parent_fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 && !fd_write_all(fd, file, err))
        return FAIL_IN(err, "cannot keep an upload");
    if (fd < 0 || renameat(backlog->parent_fd, draft, backlog->parent_fd, path) != 0)
        return FAIL_ERRNO(err, "cannot keep an upload");
    append(backlog, &item);
    return true;
}

static bool read_whole(const struct backlog *backlog, const char *path, struct buf *file,
                       struct error *err)
{
    AUTO_CLOSE int fd = openat(backlog->parent_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open the upload %s", path);
    struct header header = {0};
    if (fd_read_all(fd, file, NULL) && file->size >= sizeof header)
        memcpy(&header, file->data, sizeof header);
    return (memcmp(header.magic, MAGIC, sizeof MAGIC) == 0 &&
            le64toh(header.checksum) ==
                XXH3_64bits(file->data + sizeof header, file->size - sizeof header)) ||
           FAIL(err, ERR_CORRUPT, "the upload %s is damaged", path);
}

Local__Upload *backlog_read(const struct backlog *backlog, const struct backlog_item *item,
                            struct arena *arena, struct error *err)
{
    AUTO_FREE char *path = path_of(backlog, item);
    AUTO(buf) file = {0};
    if (!read_whole(backlog, path, &file, err))
        return NULL;
    struct bytes packed = {file.data + sizeof(struct header), file.size - sizeof(struct header)};
    Local__Upload *upload = message_unpack(arena, &local__upload__descriptor, packed, NULL);
    if (upload && upload->compile &&
        bytes_equal(field_bytes(upload->destination), BYTES_IN(backlog->destination.hash)))
        return upload;
    error_set(err, ERR_CORRUPT, "the upload %s is not one for this remote", path);
    return NULL;
}

struct backlog_item *backlog_find(struct backlog *backlog, uint64_t serial)
{
    for (size_t i = 0; i < backlog->count; i++)
        if (backlog->oldest[i].serial == serial)
            return &backlog->oldest[i];
    return NULL;
}

static void count_out(struct backlog *backlog, struct backlog_item *item)
{
    backlog->totals.uploads--;
    backlog->totals.entries -= item->entries;
    backlog->totals.bytes -= item->bytes;
    backlog->count--;
    memmove(item, item + 1, (size_t)(backlog->oldest + backlog->count - item) * sizeof *item);
}

static void refill(struct backlog *backlog)
{
    if (backlog->count < BACKLOG_WINDOW / 8 && backlog->count < backlog->totals.uploads)
        scan(backlog);
}

void backlog_remove(struct backlog *backlog, struct backlog_item *item)
{
    AUTO_FREE char *path = path_of(backlog, item);
    /* A file that stays would be found again and again. */
    bool gone = unlinkat(backlog->parent_fd, path, 0) == 0 || errno == ENOENT;
    count_out(backlog, item);
    if (gone)
        refill(backlog);
}

void backlog_move_to_end(struct backlog *backlog, struct backlog_item *item, uint64_t serial,
                         uint64_t strikes)
{
    struct backlog_item moved = {serial, item->entries, item->bytes, item->writer, strikes, false};
    AUTO_FREE char *from = path_of(backlog, item);
    AUTO_FREE char *to = path_of(backlog, &moved);
    if (renameat(backlog->parent_fd, from, backlog->parent_fd, to) != 0)
        return;
    count_out(backlog, item);
    append(backlog, &moved);
    refill(backlog);
}
