/* The uploads that wait for one remote: a folder with a file for each. A file appears whole or not
 * at all, and its name has all that is needed to count and order it. Memory holds only the oldest
 * few. docs/storage.md has the format. The caller does the locking. */
#pragma once

#include "proto/wire/message.h"

enum {
    BACKLOG_WINDOW = 1024
};

/* What a file's name says, but for `busy`. */
struct backlog_item {
    uint64_t serial; /* Each new item has a higher one than all before it. */
    uint64_t entries, bytes;
    uint64_t writer; /* For the caller's use, as is the next. */
    uint64_t strikes;
    bool busy;
};

struct backlog_totals {
    uint64_t uploads, entries, bytes;
};

struct backlog {
    int parent_fd; /* Borrowed. */
    struct digest destination;
    struct backlog_totals totals;
    uint64_t last_serial;
    size_t count;
    struct backlog_item oldest[BACKLOG_WINDOW]; /* In order. */
};

/* Whether a folder of this name holds a backlog, and for which destination. */
bool backlog_name_read(const char *name, struct digest *destination);
/* Counts what the folder holds, if it exists. */
void backlog_open(struct backlog *backlog, int parent_fd, const struct digest *destination);
void backlog_close(struct backlog *backlog); /* Removes the folder if it is empty. */

void backlog_pack(const Local__Upload *upload, struct buf *file);
MUST_CHECK bool backlog_add(struct backlog *backlog, struct backlog_item item, struct bytes file,
                            struct error *err);
/* Needs no lock. Fails with ERR_CORRUPT or ERR_NOT_FOUND if the upload is lost for good. */
MUST_CHECK Local__Upload *backlog_read(const struct backlog *backlog,
                                       const struct backlog_item *item, struct arena *arena,
                                       struct error *err);

/* One of the oldest, or NULL. The pointer holds until the backlog changes. */
struct backlog_item *backlog_find(struct backlog *backlog, uint64_t serial);
void backlog_remove(struct backlog *backlog, struct backlog_item *item);
void backlog_move_to_end(struct backlog *backlog, struct backlog_item *item, uint64_t serial,
                         uint64_t strikes);
