#include "client/base/cause.h"

static const struct {
    const char *name, *label;
} causes[CAUSE_COUNT] = {
    [CAUSE_NONE] = {"", ""},
    [CAUSE_FIRST] = {"first_compile", "first compile"},
    [CAUSE_SOURCE] = {"source_changed", "source changed"},
    [CAUSE_HEADER] = {"header_changed", "header or other input changed"},
    [CAUSE_ARGUMENTS] = {"flags_changed", "flags changed"},
    [CAUSE_VARIABLES] = {"environment_changed", "environment changed"},
    [CAUSE_TOOLCHAIN] = {"toolchain_changed", "toolchain changed"},
    [CAUSE_ARCHITECTURES] = {"architectures_changed", "GPU architectures changed"},
    [CAUSE_LOCATION] = {"path_in_object", "a path reaches the object"},
    [CAUSE_CLOCK] = {"time_macro", "uses the date or time"},
    [CAUSE_UNSTORABLE] = {"cannot_store", "result could not be stored"},
    [CAUSE_NOT_STORED] = {"not_in_store", "not in the store"},
    [CAUSE_VERIFIED] = {"verified", "hit compiled again: the same"},
    [CAUSE_DISPROVED] = {"disproved", "hit compiled again: different"},
    [CAUSE_RECACHE] = {"recache", "compiled again by request"},
    [CAUSE_SLOW_REMOTE] = {"slow_remote", "server too slow to wait for"},
    [CAUSE_KEY] = {"key_changed", "another part of the key changed"},
    [CAUSE_LINK] = {"link", "linking"},
    [CAUSE_NO_OBJECT] = {"no_object", "makes no object"},
    [CAUSE_STREAM] = {"stream", "reads or writes a stream"},
    [CAUSE_OPTION] = {"unsupported_option", "option that cannot be cached"},
    [CAUSE_COMPILER] = {"unknown_compiler", "unknown compiler"},
    [CAUSE_COMPILE_ERROR] = {"compile_error", "compile error"},
    [CAUSE_DISABLED] = {"disabled", "disabled"},
    [CAUSE_NO_DAEMON] = {"no_daemon", "no local daemon"},
    [CAUSE_NO_OBSERVATION] = {"no_observation", "observation is refused"},
    [CAUSE_NO_ROOM] = {"no_room", "no room for temporary files"},
    [CAUSE_INTERRUPTED] = {"interrupted", "interrupted"},
    [CAUSE_INTERNAL] = {"internal_error", "internal error"},
};

static const struct {
    const char *name, *counter, *label;
} faults[FAULT_COUNT] = {
    [FAULT_NO_DAEMON] = {"no_daemon", "fault.no_daemon", "local daemon away or lost"},
    [FAULT_DAEMON_KILLED] = {"daemon_killed", "fault.daemon_killed", "local daemon killed"},
    [FAULT_KILLED] = {"call_killed", "fault.call_killed", "call killed"},
    [FAULT_TEMPORARY] = {"temporary_full", "fault.temporary_full", "temporary folder full"},
    [FAULT_STORE] = {"store_failed", "fault.store_failed", "local store failed"},
    [FAULT_DAMAGE] = {"store_damaged", "fault.store_damaged", "damage in the local store"},
    [FAULT_SERVER] = {"server_failed", "fault.server_failed", "server failed or away"},
    [FAULT_WORKER] = {"no_worker", "fault.no_worker", "remote step run here"},
    [FAULT_UPLOAD] = {"upload_failed", "uploads_failed", "upload given up"},
};

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

const char *cause_label(enum cause cause)
{
    return causes[cause].label;
}

bool cause_is_bypass(enum cause cause)
{
    return cause >= CAUSE_LINK;
}

const char *fault_name(enum fault fault)
{
    return faults[fault].name;
}

const char *fault_counter(enum fault fault)
{
    return faults[fault].counter;
}

const char *fault_label(enum fault fault)
{
    return faults[fault].label;
}

bool cause_give(struct error *err, enum cause cause)
{
    if (err)
        err->detail = cause;
    return false;
}
