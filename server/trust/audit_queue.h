/* The results that wait for a worker to rebuild them. It lives in memory: after a restart, only the
 * audits that open reports wait for are queued again.  */
#pragma once

#include "common/arena.h"
#include "common/sync.h"

struct trust;

struct audit_request {
    struct trust *trust;
    uint64_t write;   /* Its serial. */
    uint64_t compile; /* Samples of one compile are one request. */
    uint64_t report;
    bool urgent;  /* Somebody asked, so it does not wait for idle workers. */
    bool install; /* The rebuilt result is to take the place of one that differs. */
    int64_t due_ms;
    bool running;
};

struct audit_queue {
    bool served;     /* This server can run audits. */
    uint64_t secret; /* No writer can tell which of its compiles will be chosen. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct audit_request *items; /* The oldest first. */
    size_t count;
};

void audit_queue_start(struct audit_queue *queue, struct arena *arena);

/* False if the queue is full or not served. */
bool audit_queue_add(struct audit_queue *queue, const struct audit_request *request);
/* The same for an urgent audit of that write. `report` may be 0. */
bool audit_queue_ask(struct trust *trust, uint64_t write, uint64_t report);
/* Queues the write with the probability audit_share. All writes of one compile are chosen alike. */
void audit_queue_sample(struct trust *trust, uint64_t write, const char *compile);

/* Waits a moment for a request of that kind. After true, call audit_queue_done(). */
bool audit_queue_take(struct audit_queue *queue, bool urgent, struct audit_request *request);
void audit_queue_done(struct audit_queue *queue, const struct audit_request *request);
void audit_queue_wake(struct audit_queue *queue);          /* Ends those waits. */
size_t audit_queue_length(struct audit_queue *queue);      /* With those that are running. */
bool audit_queue_has(struct trust *trust, uint64_t write); /* Likewise. */
