/* A signal that arrives before the observer has taken a held call makes that call fail with EINTR,
 * unless its handler asks for a restart. The observer never hears of the call, and the tool may
 * take the file for missing. But every handler ends in rt_sigreturn(), and the context that it
 * restores shows the failure. Signals without a handler, which stop and continue, restart the call.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For a thread that is held in rt_sigreturn(). True also if its context cannot be read. */
bool interruption_is_pending(pid_t pid);
