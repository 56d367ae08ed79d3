/* On a worker, an action starts a copy of `cubby`, which runs the step under observation and
 * reports what it touched. The client compares that with its own files, so a step that looked for
 * something which was not sent is never taken for complete. */
#pragma once

#include "client/base/call.h"
#include "client/observe/trace.h"
#include "proto/wire/message.h"

#include <entry.pb-c.h>

/* Runs in the input root. Returns the exit code: 0 if the step succeeded and was reported, and
 * LAUNCHER_UNFIT if the runner keeps every step from being run or observed. */
int launcher_main(const char *job_path);

/* Cubby's workers mount the input root as "/". Other engines put it anywhere. */
MUST_CHECK bool launcher_enter_root(struct arena *arena, struct error *err);
struct command launcher_command(struct arena *arena, const Entry__Job *job);

/* A worker may keep equal files as one, and gives them any time. These two carry to it which of a
 * trace's files are twins in what way; see observe/twins.h. */
void launcher_add_twins(Entry__Job *job, const struct trace *trace);
MUST_CHECK bool launcher_restore_twins(struct arena *arena, const Entry__Job *job,
                                       struct error *err);
