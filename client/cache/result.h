/* A result is the files and messages of a step or of a whole compile, as an entry holds them. */
#pragma once

#include "client/daemon/daemon.h"
#include "client/plan/plan.h"

#include <entry.pb-c.h>

enum {
    ENTRY_VERSION = 1
};

struct result {
    Entry__Result *message;
    Local__Entry *entry; /* Has one file for each of the message's outputs. */
};

struct result result_new(struct arena *arena);
void result_add_output(struct arena *arena, struct result *result,
                       const Entry__Result__Output *output, Local__Blob *blob);
void result_add_step(struct arena *arena, struct result *result, const struct step *step);
void result_seal(struct arena *arena,
                 struct result *result); /* Packs the message into the entry. */
/* `message` is NULL if the entry's body is the message. False for a result that does not fit. */
bool result_open(struct arena *arena, Local__Entry *entry, Entry__Result *message,
                 struct result *result);

/* Fails with ERR_LIMIT if the messages are too long for an entry. */
bool result_check_printed(struct printed printed, struct error *err);

/* Where one output goes. `show` puts the reader's paths into relocated contents. */
struct destination {
    const char *path;
    void (*show)(const void *context, struct bytes text, struct buf *out);
    const void *context;
};

/* Writes all outputs beside their paths and then moves them there, the first one last. */
MUST_CHECK bool result_restore(struct daemon *daemon, const struct result *result,
                               const struct destination *destinations, struct error *err);
/* The path of a side file, or NULL. An entry that may come from another machine gets only the
 * kinds of file that compilers write, and only beside the object or in the directory. */
const char *result_side_path(const struct plan *plan, const struct result *result,
                             const Entry__Result__Output *output);
bool result_may_share_side_file(const struct plan *plan, const char *path);
