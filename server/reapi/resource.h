/* The names under which ByteStream knows REAPI's blobs. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

struct resource {
    const char *instance;
    struct digest digest;
    bool zstd;
};

/* Reads [INSTANCE/]blobs/HASH/SIZE or [INSTANCE/]compressed-blobs/zstd/HASH/SIZE. An upload's name
 * has uploads/UUID/ after the instance, and may have anything after the size. */
MUST_CHECK bool resource_parse(struct resource *resource, struct arena *arena, struct bytes name,
                               bool upload, struct error *err);
