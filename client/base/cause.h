/* Why a call was not a hit. The names appear in logs and statistics, so they never change. */
#pragma once

#include "common/error.h"

#include <stdbool.h>

enum cause {
    CAUSE_NONE,
    /* Misses. */
    CAUSE_FIRST,
    CAUSE_SOURCE,
    CAUSE_HEADER,
    CAUSE_ARGUMENTS,
    CAUSE_VARIABLES,
    CAUSE_TOOLCHAIN,
    CAUSE_ARCHITECTURES,
    CAUSE_LOCATION,
    CAUSE_CLOCK,
    CAUSE_UNSTORABLE,
    CAUSE_NOT_STORED,
    CAUSE_VERIFIED,
    CAUSE_DISPROVED,
    CAUSE_RECACHE,
    CAUSE_SLOW_REMOTE,
    CAUSE_KEY,
    /* Bypasses. */
    CAUSE_LINK,
    CAUSE_NO_OBJECT,
    CAUSE_STREAM,
    CAUSE_OPTION,
    CAUSE_COMPILER,
    CAUSE_COMPILE_ERROR,
    CAUSE_DISABLED,
    CAUSE_NO_DAEMON,
    CAUSE_NO_OBSERVATION,
    CAUSE_NO_ROOM,
    CAUSE_INTERRUPTED,
    CAUSE_INTERNAL,
    CAUSE_COUNT,
    CAUSE_WRAPPER /* The program is to be run as a wrapper. No call ends with this. */
};

/* Fails so that the original command runs. The cause is the error's `detail`. */
#define DECLINE(err, cause, ...)                                                                   \
    (error_set(err, ERR_UNSUPPORTED, __VA_ARGS__), cause_give(err, cause))
bool cause_give(struct error *err, enum cause cause); /* To an error that is set. Returns false. */

const char *cause_name(enum cause cause);
const char *cause_label(enum cause cause); /* For people. */
bool cause_is_bypass(enum cause cause);

/* What went wrong around a call, whatever its outcome. */
enum fault {
    FAULT_NO_DAEMON,
    FAULT_DAEMON_KILLED,
    FAULT_KILLED,
    FAULT_TEMPORARY,
    FAULT_STORE,
    FAULT_DAMAGE,
    FAULT_SERVER,
    FAULT_WORKER,
    FAULT_UPLOAD,
    FAULT_COUNT
};

const char *fault_name(enum fault fault);
const char *fault_counter(enum fault fault); /* Which the client or the daemon adds to. */
const char *fault_label(enum fault fault);
