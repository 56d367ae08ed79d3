/* One run of cubbyctl: its arguments, and the server that the client's settings name. */
#pragma once

#include "client/ctl/arguments.h"
#include "proto/remote/remote.h"

struct ctl {
    struct arena *arena;
    struct arguments args;
    bool json;
    int exit_code; /* Of a command that does not fail. */

    /* Set by ctl_connect(). */
    const char *url;
    struct remote *remote;
    struct wait_limit wait;
};

MUST_CHECK bool ctl_connect(struct ctl *ctl, struct error *err); /* Unless it has already. */
void ctl_release(struct ctl *ctl);

/* Calls a method of the service cubby.v1.Trust, in the namespace of the settings. Returns the
 * reply, which lives in `arena`, or NULL. */
MUST_CHECK void *ctl_call(struct ctl *ctl, const char *method, ProtobufCMessage *request,
                          const ProtobufCMessageDescriptor *reply_type, struct arena *arena,
                          struct error *err);
/* Calls the method Show for a target or a serial. The reply's `entry`, and that entry's `write`,
 * are set. */
MUST_CHECK const Cubby__ShowResponse *ctl_find_entry(struct ctl *ctl,
                                                     const Cubby__Selection *selection,
                                                     struct arena *arena, struct error *err);
/* With --json, prints the reply and returns true. */
bool ctl_print_json(const struct ctl *ctl, const ProtobufCMessage *reply);
