/* Many gRPC clients on one thread, each with a connection of its own and one call at a time. They
 * speak HTTP/2 through nghttp2, because gRPC's own client costs as much as the server under
 * test. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

struct crowd_call {
    struct bytes request; /* With gRPC's five bytes in front. */
    uint64_t least_reply; /* A shorter reply is a failure. */
    uint64_t worth;
};

struct crowd {
    uint16_t port; /* On loopback. */
    size_t clients;
    const char *method;
    const struct crowd_call *calls; /* Each client takes them in turn, from a start of its own. */
    size_t call_count;

    uint64_t done, worth;
    int64_t elapsed_ms;
};

/* Starts calls for that long, and waits for the last. Fails if any does. */
MUST_CHECK bool crowd_run(struct crowd *crowd, int64_t duration_ms, struct error *err);
