/* Why a server cannot be reached. gRPC says what its sockets and TLS met, and not what to
 * change. */
#pragma once

/* The cure for an error that starts with the server's URL, or NULL if none is known. */
const char *connection_cure(const char *message);
