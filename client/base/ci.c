#include "client/base/ci.h"

#include "common/process.h"
#include "common/text.h"

enum fact {
    JOB,
    COMMIT,
    JOB_NAME,
    ATTEMPT,
    RUNNER,
    FACTS
};

/* Of GitLab, Buildkite, CircleCI, Jenkins, GitHub and Azure. */
static const char *const *const variables[FACTS] = {
    [JOB] = LIST("CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL",
                 "GITHUB_RUN_ID", "CI_JOB_ID", "BUILD_BUILDID"),
    [COMMIT] = LIST("CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "GIT_COMMIT", "GITHUB_SHA",
                    "BUILD_SOURCEVERSION"),
    [JOB_NAME] =
        LIST("CI_JOB_NAME", "BUILDKITE_LABEL", "CIRCLE_JOB", "GITHUB_JOB", "SYSTEM_JOBDISPLAYNAME"),
    [ATTEMPT] = LIST("BUILDKITE_JOB_ID", "GITHUB_RUN_ATTEMPT", "SYSTEM_JOBID"),
    [RUNNER] = LIST("CI_RUNNER_DESCRIPTION", "BUILDKITE_AGENT_NAME", "NODE_NAME", "RUNNER_NAME",
                    "AGENT_NAME"),
};

static const char *value_of(const struct settings *settings, enum fact fact)
{
    return env_get_first(&settings->variables, variables[fact]);
}

const char *ci_job(const struct settings *settings)
{
    return settings->ci_job ? settings->ci_job : value_of(settings, JOB);
}

const char *ci_commit(const struct settings *settings)
{
    return settings->commit ? settings->commit : value_of(settings, COMMIT);
}

const char *ci_job_name(const struct settings *settings)
{
    return settings->ci_job ? NULL : value_of(settings, JOB_NAME);
}

const char *ci_attempt(const struct settings *settings)
{
    return value_of(settings, ATTEMPT);
}

const char *ci_runner(const struct settings *settings)
{
    return value_of(settings, RUNNER);
}

bool ci_reads_variable(const char *assignment)
{
    for (enum fact fact = 0; fact < FACTS; fact++)
        for (const char *const *name = variables[fact]; *name; name++) {
            const char *rest = text_after(assignment, *name);
            if (rest && *rest == '=')
                return true;
        }
    return false;
}
