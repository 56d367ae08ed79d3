/* The remotes that callers have named. Callers with the same settings share one connection and what
 * is known about its health. gRPC starts with the first link. */
#pragma once

#include "common/table.h"
#include "proto/remote/remote.h"
#include "server/agent/feed.h"

struct links {
    struct withdrawals *withdrawals;
    pthread_mutex_t lock;
    struct table by_settings;
    struct error last_error;
};

struct link *links_take(struct links *links, const Local__Session *session, int64_t timeout_ms);
struct feed *link_feed(struct link *link);
void links_keep(struct links *links, struct link *link);      /* Takes it once more. */
void links_give_back(struct links *links, struct link *link); /* Accepts NULL. */
MUST_CHECK struct remote *link_remote(struct link *link, struct error *err);
/* Lets the next call to each remote try again, however it fared before. */
void links_reset(struct links *links);

void links_note_error(struct links *links, const struct error *err);
void links_forget_error(struct links *links);
char *links_last_error(struct links *links, struct arena *arena);
void links_release(struct links *links);
