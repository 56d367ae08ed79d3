/* Uploads on their way to remotes, sent in the background. They wait on the disk, in a backlog for
 * each remote and namespace, and so outlive the daemon. The way to reach a remote does not: a
 * backlog moves only once a caller has brought settings for it.
 *
 * The queue holds at most half of the store's size limit, and the oldest uploads give way. Whatever
 * is given up is counted as "uploads_failed". */
#pragma once

#include "server/agent/backlog.h"
#include "server/agent/upload_send.h"

#include <sys/queue.h>

/* A caller's settings. */
struct upload_settings {
    struct digest destination;
    struct pooled_remote *remote;
    int64_t timeout_ms;
};

struct upload_queue {
    struct local_cache *cache; /* NULL until it is open. */
    struct counters *counters;
    int dir_fd;

    struct thread_group senders;
    pthread_mutex_t origin_lock;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    LIST_HEAD(, destination) destinations;
    uint64_t last_serial;
    size_t sender_count;
    int64_t deadline_ms; /* For a flush, or 0. */
    atomic_bool flushing, closing;
};

/* Finds what earlier daemons left in the folder. */
MUST_CHECK bool upload_queue_open(struct upload_queue *queue, const char *dir,
                                  struct local_cache *cache, struct counters *counters,
                                  struct error *err);
/* Ends all sending for good. What was under way stays in the queue. */
void upload_queue_cancel(struct upload_queue *queue);
void upload_queue_release(struct upload_queue *queue); /* Cancels. Safe on a zeroed queue. */

/* Returns once the upload would survive a kill. */
void upload_queue_add(struct upload_queue *queue, struct upload_settings settings,
                      const Local__Publish *compile);
/* Lets what waits for that destination travel with these settings. */
void upload_queue_offer(struct upload_queue *queue, struct upload_settings settings);
void upload_queue_retry(struct upload_queue *queue); /* Ends the pauses that follow failures. */
void upload_queue_clear(struct upload_queue *queue); /* Of all that is not being sent. */

/* For all destinations, if that is NULL. */
struct backlog_totals upload_queue_totals(struct upload_queue *queue,
                                          const struct digest *destination);
/* Whether uploads are under way, other than retries. */
bool upload_queue_is_busy(struct upload_queue *queue);

/* Gives a flush a deadline, unless it has an earlier one. */
void upload_queue_limit_flush(struct upload_queue *queue, int64_t duration_ms);
/* Sends at full speed until all that is left has just failed, or until the deadline, which is
 * `default_ms` from now if there is none yet. A second flush only waits for what has been added. */
void upload_queue_flush(struct upload_queue *queue, int64_t default_ms);
