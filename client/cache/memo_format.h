/* A memo's body, in this machine's byte order: a header, the value, then facts. Each part is padded
 * to 8 bytes, so the body is used in place. */
#pragma once

#include "client/observe/snapshot.h"

enum {
    MEMO_VERSION = 1
};

struct memo_header {
    uint8_t version, by_stamp, unused[2];
    uint32_t value_size;
};

/* Followed by `struct fact_state` if `has_state`, then by the path with its NUL. */
struct fact {
    uint32_t size;
    /* Of a folder: the bytes of absent paths that follow, which hold while its stamp does. */
    uint32_t guarded;
    uint16_t how;
    uint8_t type, settled, ambient, has_state;
    /* How many facts from this one on lie in its folder, if opening that folder pays. Else 0. */
    uint16_t siblings;
};

struct fact_state {
    struct stamp stamp;
    struct digest digest;
    uint64_t target; /* See fact_target(). */
};

/* A hash of where a link points, or else of where a program really lies. 0 for neither. */
uint64_t fact_target(const char *path, unsigned how);
size_t memo_padded(size_t size);
