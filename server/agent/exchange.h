/* One request on the local socket and its reply. Private to the agent. */
#pragma once

#include "server/agent/agent.h"

struct exchange {
    struct caller *caller;
    struct store *store;
    struct withdrawals *withdrawals;
    const Local__Request *request;
    int passed;
    struct arena *arena;
    Local__Reply *reply;
};

MUST_CHECK bool exchange_check_key(ProtobufCBinaryData key, struct error *err);
MUST_CHECK bool exchange_has_descriptor(const struct exchange *exchange, struct error *err);

/* The requests that go on to the remote. */
MUST_CHECK bool relay_find_missing(struct exchange *exchange, struct error *err);
MUST_CHECK bool relay_upload(struct exchange *exchange, struct error *err);
MUST_CHECK bool relay_execute(struct exchange *exchange, struct error *err);
MUST_CHECK bool relay_check(struct exchange *exchange, struct error *err);
/* Copies the entry that a Get asks for into the store. A failure becomes the reply's warning. */
bool relay_entry(struct exchange *exchange);

/* dispute.c */

/* For a Put with `verify`. False if the stored entry agrees with the new one, and so stays. */
bool dispute_if_other(struct exchange *exchange);
MUST_CHECK bool dispute_doubt(struct exchange *exchange, struct error *err);
