#include "server/agent/links.h"

#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/wire/methods.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_LINKS =
        16 /* Unused ones beyond this are closed: a CI job may bring a new token each time. */
};

struct link {
    struct buf settings; /* A packed Session. */
    size_t users;
    pthread_mutex_t lock;
    struct remote *remote;
    struct feed feed;
};

static void close_link(struct link *link)
{
    feed_release(&link->feed);
    remote_close(link->remote);
    buf_release(&link->settings);
    free(link);
}

static void drop_one_unused(struct links *links)
{
    size_t cursor = 0;
    for (struct link *link; (link = table_next(&links->by_settings, &cursor));)
        if (!link->users) {
            table_remove(&links->by_settings, buf_bytes(&link->settings));
            close_link(link);
            return;
        }
}

struct link *links_take(struct links *links, const Local__Session *session, int64_t timeout_ms)
{
    Local__Session relevant = *session;
    relevant.max_size = relevant.idle_ms = relevant.remote_timeout_ms = 0;
    relevant.after_others = relevant.read_only = relevant.require_worker = false;
    relevant.version = "";
    AUTO(buf) settings = {0};
    message_pack(&relevant.base, &settings);

    HOLD(&links->lock);
    struct link *link = table_get(&links->by_settings, buf_bytes(&settings));
    if (!link) {
        if (links->by_settings.count >= MAX_LINKS)
            drop_one_unused(links);
        link = xcalloc(1, sizeof *link);
        buf_add(&link->settings, settings.data, settings.size);
        table_put(&links->by_settings, buf_bytes(&link->settings), link);
        feed_start(&link->feed, link, links->withdrawals, session, timeout_ms);
    }
    link->users++;
    return link;
}

void links_keep(struct links *links, struct link *link)
{
    HOLD(&links->lock);
    link->users++;
}

void links_give_back(struct links *links, struct link *link)
{
    if (!link)
        return;
    HOLD(&links->lock);
    link->users--;
}

struct feed *link_feed(struct link *link)
{
    return &link->feed;
}

static const char *host_header(struct arena *arena)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    for (char *at = name; *at; at++)
        if (*at <= ' ' || *at > '~')
            *at = '?';
    return arena_printf(arena, HOST_HEADER "=%s", *name ? name : "?");
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

struct remote *link_remote(struct link *link, struct error *err)
{
    HOLD(&link->lock);
    if (link->remote)
        return link->remote;
    AUTO(arena) arena = {0};
    const Local__Session *session =
        message_unpack(&arena, &local__session__descriptor, buf_bytes(&link->settings), err);
    if (!session)
        return NULL;
    struct remote_config config = {
        .target = {.url = session->remote,

                   .ca = or_null(session->ca),
                   .certificate = or_null(session->certificate),
                   .key = or_null(session->certificate_key)},
        .instance = session->instance,
        .token = session->token,
    };
    strings_append(&arena, &config.target.headers,
                   &(struct strings){(const char **)session->headers, session->n_headers, 0});
    strings_push(&arena, &config.target.headers, host_header(&arena));
    return link->remote = remote_open(&config, err);
}

static void reset(struct link *link)
{
    HOLD(&link->lock);
    if (link->remote)
        remote_reset(link->remote);
}

void links_reset(struct links *links)
{
    HOLD(&links->lock);
    size_t cursor = 0;
    for (struct link *link; (link = table_next(&links->by_settings, &cursor));)
        reset(link);
}

void links_note_error(struct links *links, const struct error *err)
{
    HOLD(&links->lock);
    if (!text_equal(links->last_error.message, err->message))
        LOG_WARN("remote_failed", "cause", err->message);
    links->last_error = *err;
}

void links_forget_error(struct links *links)
{
    HOLD(&links->lock);
    links->last_error = (struct error){0};
}

char *links_last_error(struct links *links, struct arena *arena)
{
    HOLD(&links->lock);
    return arena_strdup(arena, links->last_error.message);
}

void links_release(struct links *links)
{
    size_t cursor = 0;
    for (struct link *link; (link = table_next(&links->by_settings, &cursor));)
        close_link(link);
    table_release(&links->by_settings);
}
