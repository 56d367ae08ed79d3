#include "server/access/ci_systems.h"

#include "common/text.h"

static const struct ci_system systems[] = {
    {
        .name = "github",
        .repository_id = "repository_id",
        .owner_id = "repository_owner_id",
        .repository = "repository",
        .ref = "ref",
        .event = "event_name",
        .run = "run_id",
        .commit = "sha",
        .workflow = "workflow_ref",
        .actor = "actor",
        .ref_events = LIST("push", "schedule", "workflow_dispatch", "release", "merge_group"),
        .change_event = "pull_request",
    },
    {
        .name = "gitlab",
        .repository_id = "project_id",
        .owner_id = "namespace_id",
        .repository = "project_path",
        .ref = "ref_path", /* `ref` is the same for a branch and a tag of one name. */
        .event = "pipeline_source",
        .run = "pipeline_id",
        .commit = "sha",
        .workflow = "ci_config_ref_uri",
        .actor = "user_login",
        .ref_is_protected = "ref_protected",
        /* Not parent_pipeline, since the parent may be a merge request's. */
        .ref_events = LIST("push", "schedule", "web", "api", "trigger", "pipeline"),
        .change_event = "merge_request_event",
    },
    /* Of any other issuer's tokens, only the subject has a known meaning. */
    {.name = "other", .repository_id = "sub"},
};

const struct ci_system *ci_system_named(const char *name)
{
    for (size_t i = 0; i < COUNT(systems); i++)
        if (text_equal(systems[i].name, name))
            return &systems[i];
    return NULL;
}
