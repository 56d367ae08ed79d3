/* The callers whose settings can carry one backlog's uploads, and when each may try again. The
 * upload queue's lock guards all of this. `flushing` says that the queue is being flushed. */
#pragma once

#include "server/agent/remote_pool.h"

enum {
    MAX_SENDERS = 4,
    MAX_WRITERS = 2 * MAX_SENDERS,
};

/* One caller's way to a destination, and how it has fared. */
struct writer {
    struct pooled_remote *remote; /* NULL in a free place. It counts as a user. */
    int64_t timeout_ms;
    uint64_t tag; /* Marks the uploads that it added. A later writer has a higher one. */
    unsigned sending;
    unsigned failures;   /* In a row. */
    unsigned tries_left; /* During a flush. */
    int64_t due_ms;
    bool succeeded, refused, only_reads; /* At its last try. */
};

struct writers {
    struct writer items[MAX_WRITERS];
};

/* A new writer takes the place of the oldest that is not sending, and the next serial as its tag.
 */
struct writer *writers_enrol(struct writers *writers, struct pooled_remote *remote,
                             int64_t timeout_ms, uint64_t *last_serial);
/* An upload goes under the name of the caller who made it, while that one's settings are at hand
 * and may work. Otherwise the writer that is due first stands in, or the latest of those. NULL if
 * there is none. */
struct writer *writers_choose(struct writers *writers, uint64_t maker_tag, bool flushing);
bool writers_are_sending(const struct writers *writers, bool with_retries);
void writers_end_pauses(struct writers *writers);
void writers_release(struct writers *writers);

/* INT64_MAX if it must wait for something other than time. After a failure, one sender finds out
 * for all. */
int64_t writer_due_ms(const struct writer *writer, bool flushing);
void writer_note_answer(struct writer *writer, bool accepted);
void writer_note_failure(struct writer *writer, enum error_code code, bool reached);
/* After a failure in a flush. That mends a connection that was cut, but does not keep waiting for a
 * silent remote. */
void writer_spend_try(struct writer *writer, bool silent);
