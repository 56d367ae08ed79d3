/* The toolchain fingerprint. Each part has a version for people and a digest of contents for
 * keys. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

#include <ledger.pb-c.h>

#define PART_ARCHITECTURES "architectures"

struct member {
    const char *path;
    struct digest digest;
};

struct part {
    const char *name, *version;
    struct digest digest;
    VEC(struct member) members;
    bool of_programs;
};

struct fingerprint {
    VEC(struct part) parts;
    struct digest shared; /* Of all parts but the architectures, of which a step has its own. */
    struct digest whole;
};

Cubby__Part *part_describe(struct arena *arena, const struct part *part);
/* For the fleet's statistics: the parts but the architectures, each with its programs' names. */
Cubby__Part **fingerprint_describe(struct arena *arena, const struct fingerprint *fingerprint,
                                   size_t *count);
