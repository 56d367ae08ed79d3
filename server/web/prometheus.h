/* The server's state in Prometheus's text format. */
#pragma once

#include "server/reapi/service.h"

void prometheus_render(struct buf *out, struct service *service, struct rpc_server *rpc);
