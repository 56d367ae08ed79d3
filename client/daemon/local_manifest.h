/* A local manifest is an entry that counts only while the files behind it are as they were. It
 * lists them with their stamps, so checking costs one stat() for each, and one for each folder of
 * absent paths. A file is compared by contents if its stamp has moved, is from another boot or
 * cannot tell its mount, and always under `check = contents`. */
#pragma once

#include "client/daemon/daemon.h"
#include "client/observe/trace.h"

struct local_manifest {
    Local__Entry *entry; /* Its files are the caller's. */
    struct bytes value;
};

/* True if it exists and holds. `facts`, if given, gets what it rests on. */
bool local_manifest_get(struct daemon *daemon, const struct digest *key, struct trace *facts,
                        struct local_manifest *known);
/* An entry for daemon_put(), or NULL if the facts are in doubt. A file with ACCESS_STAMP no longer
 * holds once it was touched or replaced, and a folder once it was replaced. */
Local__Entry *local_manifest_entry(const struct trace *facts, struct bytes value);

/* The same for a value that is a digest. A failure to store is ignored. */
bool local_manifest_get_digest(struct daemon *daemon, const struct digest *key, struct trace *facts,
                               struct digest *value);
void local_manifest_put_digest(struct daemon *daemon, const struct digest *key,
                               const struct trace *facts, const struct digest *value);
/* Lets the snapshot remember the digests of large files, or under `check = contents` tells it to
 * trust no stamp. */
void local_manifest_serve_digests(struct snapshot *snapshot, struct daemon *daemon);
