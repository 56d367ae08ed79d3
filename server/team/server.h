/* The shared server's life: it starts its parts, reloads on SIGHUP, and drains on SIGTERM. */
#pragma once

#include "server/core/settings.h"

/* `arguments` are those that gave the settings, for reading them again. */
MUST_CHECK bool server_run(const struct settings *settings, const struct strings *arguments,
                           struct error *err);
