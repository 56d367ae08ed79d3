/* Announces new reports to a URL, in the background. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/sync.h"

#include <jansson.h>
#include <ledger.pb-c.h>

struct webhook {
    const char *url; /* NULL without a webhook. It is a secret. */
    struct http_client *client;
    struct ticker sender;
    json_t *waiting; /* An array of bodies, under the sender's lock. */
};

MUST_CHECK bool webhook_start(struct webhook *webhook, struct arena *arena, const char *url,
                              struct error *err);
void webhook_announce(struct webhook *webhook, const char *ns, const Cubby__Report *report);
void webhook_release(struct webhook *webhook); /* Gives what waits one more try. */
