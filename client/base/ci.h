/* What the settings, or else the variables of a CI system, say about the job that makes a call.
 * Each function returns NULL where they say nothing. */
#pragma once

#include "client/base/settings.h"

const char *ci_job(const struct settings *settings);
const char *ci_commit(const struct settings *settings);
/* Some systems give ci_job() to all jobs of a pipeline. Then these tell the job by its name, and
 * tell its attempts or parallel copies apart. */
const char *ci_job_name(const struct settings *settings);
const char *ci_attempt(const struct settings *settings);
const char *ci_runner(const struct settings *settings);

bool ci_reads_variable(const char *assignment);
