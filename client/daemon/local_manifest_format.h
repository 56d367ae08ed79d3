/* A local manifest's body, in this machine's byte order: a header, the value, then facts. Each part
 * is padded to 8 bytes, so the body is used in place. */
#pragma once

#include "client/observe/snapshot.h"

enum {
    LOCAL_MANIFEST_VERSION = 2
};

struct local_manifest_header {
    uint8_t version;
    uint8_t by_contents; /* No stamp was trusted in making it. */
    uint8_t unused[2];
    uint32_t value_size;
    uint64_t boot; /* Of its stamps; see local_manifest_boot(). */
};

/* Followed by `struct fact_state` if `has_state`, then by the path with its NUL. */
struct fact {
    uint32_t size;
    /* Of a folder: the bytes of absent paths that follow, which hold while its stamp does. */
    uint32_t guarded;
    uint16_t how;
    uint8_t type;
    uint8_t lasts; /* An equal stamp proves it. */
    uint8_t ambient, has_state;
    /* How many facts from this one on lie in its folder, if opening that folder pays. Else 0. */
    uint16_t siblings;
};

struct fact_state {
    struct stamp stamp;
    struct digest digest;
    uint64_t target; /* See fact_target(). */
};

/* A hash of where a link points, and of where a program really lies. 0 for neither. */
uint64_t fact_target(struct snapshot *snapshot, struct seen *seen, unsigned how);
struct fact_state *fact_state(struct fact *fact);
const char *fact_path(struct fact *fact);
struct fact *fact_at(char *at, const char *end); /* NULL at the end, and if it does not fit. */
/* Gives a guard its folder's present stamp, which lasts if it proves the guard's paths absent. */
void fact_stamp_guard(struct snapshot *snapshot, struct fact *guard);

/* Names this boot, since the numbers of mounts and devices start again with each. 0 if unknown. */
uint64_t local_manifest_boot(void);
size_t local_manifest_padded(size_t size);
