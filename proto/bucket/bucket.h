/* A bucket is any storage that only keeps objects under names: S3, an HTTP cache, or a folder. It
 * knows nothing of what they mean. proto/remote/bucket.c makes a remote of it.
 *
 * A kind is one file with a table of functions, which several threads may call at once. Each
 * namespace has objects of its own. Any object may vanish at any time, and whoever can write the
 * bucket may have changed it. ERR_UNAVAILABLE says that the bucket cannot be reached, ERR_DENIED
 * that the caller may not do this, and ERR_NOT_FOUND that there is no such object. */
#pragma once

#include "proto/wire/blobs.h"
#include "proto/wire/remote_config.h"
#include "proto/wire/wait.h"

enum {
    /* The detail of an ERR_DENIED that blames the address or the credentials, and not their rights.
     */
    BUCKET_SETTINGS_WRONG = 2
};

struct bucket_op {
    void *state; /* What open() returned. */
    const struct wait_limit *wait;
    struct error *err;
};

/* A small object, in memory. Its name is "WORD" or "WORD/HEX". */
struct object {
    struct buf data;
    int64_t modified_ms; /* Since 1970; 0 if the bucket does not say. */
    char *version;       /* Such as its ETag; NULL if the bucket does not say. */
};

void object_release(struct object *object); /* Safe on a zeroed object. */

struct object_get {
    const char *name;
    uint64_t max_size;  /* A larger object fails with ERR_LIMIT, */
    bool truncates;     /* unless only its start is wanted. */
    const char *unless; /* A version. If the object still has it, `data` may be left empty. */
};

/* If a condition does not hold, the put fails with ERR_CONFLICT. A bucket that cannot check
 * conditions writes anyway. */
struct object_put {
    const char *name;
    struct bytes data;
    bool if_absent;
    const char *if_version;
    const struct digests *blobs; /* Those in the bucket that it needs, or NULL. */
};

struct bucket_kind {
    void *(*open)(const struct remote_config *config, struct error *err); /* Without connecting. */
    void (*close)(void *state);
    /* Whether it has the means to write, as an anonymous reader of S3 has not. */
    bool (*writes)(const struct bucket_op *op, bool *writes);

    bool (*get)(const struct bucket_op *op, const struct object_get *get, struct object *object);
    bool (*put)(const struct bucket_op *op,
                const struct object_put *put);                    /* Whole, or not at all. */
    bool (*remove)(const struct bucket_op *op, const char *name); /* It need not exist. */

    /* Blobs may be of any size, and pass in pieces. */
    bool (*get_blob)(const struct bucket_op *op, const struct digest *blob,
                     const struct blob_sink *sink);
    bool (*put_blob)(const struct bucket_op *op, const struct digest *blob,
                     const struct blob_source *source);
    /* Fails with ERR_NOT_FOUND if it is absent. With `touch`, its age starts again. */
    bool (*find_blob)(const struct bucket_op *op, const struct digest *blob, bool touch);

    /* Each of these may be NULL. */

    /* Lets an object's age start again, if it still has that version. */
    bool (*touch)(const struct bucket_op *op, const char *name, const char *version);
    /* Adds the whole name of each object "WORD/HEX" of that word, in no order. */
    bool (*list)(const struct bucket_op *op, const char *word, struct arena *arena,
                 struct strings *names);
};

extern const struct bucket_kind folder_bucket, http_bucket, s3_bucket;
