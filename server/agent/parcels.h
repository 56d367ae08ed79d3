/* Uploads that travel as patches where they can. A blob's hint names its role, such as one pass of
 * one unit. The store keeps the last blob that was sent in each role, as the base for the next. A
 * wrong hint costs bytes and nothing else: the server verifies what a patch gives. */
#pragma once

#include "server/core/memory_budget.h"
#include "server/remote/transfer.h"

enum {
    KIN_LOCKS = 64
};

/* What a daemon's uploads share. A zeroed one is ready for use. */
struct depot {
    struct memory_budget budget;
    pthread_mutex_t kin_locks[KIN_LOCKS];
};

struct parcel {
    struct digest digest;
    struct bytes data;
    struct bytes hint, kin; /* As in cubby.local.Blob. */
};

struct parcels {
    struct parcel *items;
    size_t count, capacity;
};

struct parcel parcel_of(struct bytes data, const char *hint);

/* `patches` says whether the remote is Cubby. If it is not, or refuses, blobs travel whole. */
MUST_CHECK bool parcels_send(const struct transfer *via, bool patches,
                             const struct parcels *parcels, struct error *err);
/* The same for one whose data is in a file. */
MUST_CHECK bool parcel_send_file(struct depot *depot, const struct transfer *via,
                                 struct parcel parcel, int fd, struct error *err);
