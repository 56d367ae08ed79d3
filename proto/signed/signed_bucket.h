/* Trust without a server: a bucket of signed entries, under an admin's signed decisions. Whatever
 * it holds is checked before it is believed, so whoever can write it but holds no accepted key can
 * cause only misses. Threads may share one. Its objects are:
 *
 *     entries/ACTION    the entry that is served for an action
 *     evidence/HASH     a rival, or an entry that was replaced or withdrawn
 *     decisions         the list of all decisions
 *     probe             what a writer has written to see that it can
 */
#pragma once

#include "common/sync.h"
#include "proto/bucket/bucket.h"
#include "proto/signed/decisions.h"
#include "proto/wire/existence_cache.h"

#include <stdatomic.h>

enum {
    DECISIONS_POLL_MS = 15 * 1000,
    /* Lifecycle rules count whole days from an object's last write. */
    TOUCH_AFTER_MS = 12 * 60 * 60 * 1000,
    DECISIONS_NOT_FOLLOWED = 1, /* An error's detail. */
    EVIDENCE_SLOTS = 8,         /* For one action, in a bucket that cannot be listed. */
};

struct decision_files {
    const char *dir; /* Keeps those that have been seen. May be NULL. */
    pthread_mutex_t lock;
    struct decisions set;
    struct strings merged; /* The names of the files that are in the set. */
    struct buf whole;      /* Their lists, one after another. */
    char *version;         /* Of the bucket's file, if that has all of the set. */
    const char *stranger;  /* An admin's key that was followed only for lack of trust_keys. */
    struct error damage;   /* Why the bucket's file counted as none, when it was last read. */
    int64_t read_ms;       /* When the bucket's file was last read with success; 0 if not. */
};

struct touch_queue {
    pthread_mutex_t lock;
    struct touch *first;
    size_t count, threads;
    struct thread_group group;
    int64_t timeout_ms;
    _Atomic int64_t end_ms; /* When to give up, once the bucket is closing. */
    atomic_bool refused;
};

struct signed_bucket {
    struct arena arena;
    const struct bucket_kind *kind;
    void *state;
    const char *namespace_name;
    struct keyring keyring;
    bool read_only;
    struct decision_files decisions;
    struct touch_queue touches;
    struct existence_cache damaged; /* Blobs, and the envelopes of entries, that proved wrong. */
};

/* Does not connect yet. */
MUST_CHECK struct signed_bucket *signed_bucket_open(const struct bucket_kind *kind,
                                                    const struct remote_config *config,
                                                    struct error *err);
void signed_bucket_close(struct signed_bucket *bucket);
MUST_CHECK bool signed_bucket_writes(struct signed_bucket *bucket, const struct wait_limit *wait,
                                     bool *writes, struct error *err);

/* Writes a small object, and reads it back. Fails with ERR_CORRUPT if something else comes. */
MUST_CHECK bool signed_bucket_try_writing(struct signed_bucket *bucket,
                                          const struct wait_limit *wait, struct error *err);
/* Fails if the key that signs its entries has been revoked. */
MUST_CHECK bool signed_bucket_check_key(struct signed_bucket *bucket, struct error *err);

/* Gives the blobs that lie in the entry to the sink. Fails with ERR_NOT_FOUND if there is none or
 * it is withdrawn, with ERR_DENIED if it is not accepted, and with ERR_CORRUPT. */
MUST_CHECK bool signed_bucket_get(struct signed_bucket *bucket, const struct wait_limit *wait,
                                  const struct digest *action, const struct blob_sink *sink,
                                  struct arena *arena, struct signed_entry *entry,
                                  struct error *err);
MUST_CHECK bool signed_bucket_get_blob(struct signed_bucket *bucket, const struct wait_limit *wait,
                                       const struct digest *blob, const struct blob_sink *sink,
                                       struct error *err);
/* By the decisions that have been read so far. */
enum result_state signed_bucket_state(struct signed_bucket *bucket,
                                      const struct standing_query *query);
/* Whether one of those, or of the folder's copies, holds this id in quarantine. */
bool signed_bucket_quarantines(struct signed_bucket *bucket, const struct digest *id);
/* Whether one of those names this id, which may be a writer's. */
bool signed_bucket_has_decided(struct signed_bucket *bucket, const uint8_t *id);
/* Its state, and whether it is accepted as the entry for `action`. */
MUST_CHECK bool signed_bucket_judge(struct signed_bucket *bucket, const struct signed_entry *entry,
                                    const struct digest *action, struct error *err);
const char *entry_object_name(struct arena *arena, const struct digest *action);

/* bucket_put.c */

/* The first entry for an action stays while it can be served, and a different one is evidence. An
 * entry that has been withdrawn is left out, unless the cursor in its claims shows that it was made
 * after that. */
MUST_CHECK bool signed_bucket_put(struct signed_bucket *bucket, const struct wait_limit *wait,
                                  const struct outgoing_entry *entry,
                                  const struct blob_source *source, struct error *err);
/* Notes in the statement the revocations that the writer knew of. False if the entry is withdrawn
 * all the same. */
bool signed_bucket_may_share(struct signed_bucket *bucket, const struct outgoing_entry *entry,
                             Cubby__Statement *statement, struct arena *arena);
/* `entry` was opened from the whole of `file`. */
MUST_CHECK bool evidence_put(struct signed_bucket *bucket, const struct wait_limit *wait,
                             const struct signed_entry *entry, struct bytes file,
                             struct error *err);
const char *evidence_slot_name(struct arena *arena, const struct digest *action, unsigned slot);

/* decision_files.c */

/* Reads the decisions, and puts them back if the bucket has lost any. Fails with ERR_DENIED and
 * DECISIONS_NOT_FOLLOWED if an admin whom the keyring does not accept has signed them: they might
 * withdraw anything. */
MUST_CHECK bool signed_bucket_read_decisions(struct signed_bucket *bucket,
                                             const struct wait_limit *wait, struct error *err);
/* The same, but within a minute of the last reading it looks only at the copies in the folder. */
MUST_CHECK bool signed_bucket_need_decisions(struct signed_bucket *bucket,
                                             const struct wait_limit *wait, struct error *err);
/* Fails if the last reading found something that is no admin's file, and left it there. */
MUST_CHECK bool signed_bucket_check_decisions(struct signed_bucket *bucket, struct error *err);
Cubby__SyncResponse *signed_bucket_withdrawn(struct signed_bucket *bucket,
                                             const Cubby__SyncRequest *request,
                                             struct arena *arena);
/* Numbers, signs and adds a decision. If that replaces a file that was not accepted, `warning` says
 * so. */
MUST_CHECK bool signed_bucket_decide(struct signed_bucket *bucket, const struct wait_limit *wait,
                                     Cubby__BucketDecision *decision, struct error *warning,
                                     struct error *err);
void decision_files_release(struct decision_files *files);

/* touch_queue.c */

/* In the background, lets an entry that is in use grow young again, after its blobs. */
void touch_queue_add(struct signed_bucket *bucket, const struct wait_limit *wait,
                     const struct signed_entry *entry, const struct object *object);
void touch_queue_release(struct touch_queue *queue); /* Gives what is left a moment. */
