/* Vouches for a query whose answer the observer never sees: the start of a program, and on older
 * kernels most queries that find something. Every folder and link on the route to its path is
 * stamped before the call goes on, and again when the run has ended. One that was swapped and
 * swapped back has another change time, because renaming sets it. */
#pragma once

#include "client/observe/query.h"

struct routes {
    struct table by_path;
    VEC(struct stop *) stops;
};

void routes_pin(struct routes *routes, struct trace *trace, const struct query *query);
/* Gives the trace a doubt if a route has changed. It leaves `routes` empty. */
void routes_finish(struct routes *routes, struct trace *trace);
