/* Calls to the service cubby.v1.Trust, for the admins' commands. */
#pragma once

#include "client/ctl/arguments.h"
#include "client/ctl/connect.h"

#include <trust.pb-c.h>

/* Set `arguments` and leave the rest zero. The first call connects. */
struct trust {
    const struct arguments *arguments;
    struct connection server;
    struct arena *replies; /* NULL: that of the arguments. */
};

/* Fills in the request's namespace. Returns the reply, or NULL. */
MUST_CHECK void *trust_call(struct trust *trust, const char *method, ProtobufCMessage *request,
                            const ProtobufCMessageDescriptor *reply_type, struct error *err);
/* Its `entry`, and that entry's `write`, are set. */
MUST_CHECK const Cubby__ShowResponse *trust_show(struct trust *trust, char *target,
                                                 struct error *err);
void trust_release(struct trust *trust);

bool trust_wants_json(const struct trust *trust);
/* With --json, prints the reply and returns true. */
bool trust_print_json(const struct trust *trust, const ProtobufCMessage *reply);
void trust_print_next(uint64_t next); /* How to get a list's next page, if it has one. */
