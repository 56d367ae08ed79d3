/* Blobs that are uploaded together, as patches if the remote is a Cubby server. A blob's hint names
 * its role, such as one pass of one unit. The store keeps the last blob that was sent in each role,
 * as the base for the next. A wrong hint costs bytes and nothing else: the server verifies what a
 * patch gives. */
#pragma once

#include "server/core/memory_budget.h"
#include "server/remote/transfer.h"

struct hinted_blob {
    struct digest digest;
    struct bytes data;
    struct bytes hint, wider_hint; /* The second is tried if the first has no base. */
};

struct upload_batch {
    struct hinted_blob *items;
    size_t count, capacity;
};

/* Borrows the message's data and hints. */
MUST_CHECK bool hinted_blob_read(const Local__Blob *message, struct hinted_blob *blob,
                                 struct error *err);

/* What cannot travel as a patch, or is refused as one, travels whole. */
MUST_CHECK bool upload_batch_send(const struct transfer *via, const struct upload_batch *batch,
                                  struct error *err);
MUST_CHECK bool upload_one(const struct transfer *via, struct hinted_blob blob, struct error *err);

enum {
    HINT_LOCKS = 64
};

/* What all uploads of files share. A zeroed one is ready for use. */
struct file_uploads {
    struct memory_budget budget;
    pthread_mutex_t hint_locks[HINT_LOCKS];
};

/* For a blob whose data is in a file. */
MUST_CHECK bool upload_file(struct file_uploads *uploads, const struct transfer *via,
                            struct hinted_blob blob, int fd, struct error *err);
