#include "server/exec/forward.h"

#include <stdlib.h>
#include <string.h>

enum {
    NODE_ATTEMPTS = 3
};

static struct wait_limit wait_of(struct job *job)
{
    return (struct wait_limit){job->ns->upstream.wait.timeout_ms, job_is_cancelled, .context = job};
}

static Reapi__ExecuteResponse *execute(struct job *job, struct remote *remote,
                                       const struct digest *digest, bool skip_cache,
                                       struct error *err)
{
    struct wait_limit wait = wait_of(job);
    struct remote_action action = {*digest, skip_cache, job->expected_memory};
    Reapi__ExecuteResponse *response = remote_run_action(remote, &wait, &action, &job->arena, err);
    if (!response)
        namespace_tolerates(job->ns, err);
    return response;
}

Reapi__ExecuteResponse *forward_to_executors(struct job *job, struct error *err)
{
    for (int left = NODE_ATTEMPTS;;) {
        /* This server has looked in the cache, and a node's own copy of it could be stale. */
        Reapi__ExecuteResponse *response =
            execute(job, job->ns->executors, &job->digest, true, err);
        struct error cause = {0};
        if (!--left || !response || remote_response_check(response, &cause) ||
            cause.code != ERR_UNAVAILABLE)
            return response;
    }
}

typedef Reapi__Platform__Property property;

static int compare_fields(ProtobufCBinaryData left, ProtobufCBinaryData right)
{
    size_t common = left.len < right.len ? left.len : right.len;
    int order = common ? memcmp(left.data, right.data, common) : 0;
    return order ? order : (left.len > right.len) - (left.len < right.len);
}

static int compare_properties(const void *left_place, const void *right_place)
{
    const property *left = *(property *const *)left_place, *right = *(property *const *)right_place;
    int order = compare_fields(left->name, right->name);
    return order ? order : compare_fields(left->value, right->value);
}

static Reapi__Platform *merged_platform(struct job *job, const struct strings *added)
{
    struct arena *arena = &job->arena;
    Reapi__Platform *platform = message_new(arena, &reapi__platform__descriptor);
    EACH (text, added) {
        const char *equals = strchr(*text, '=');
        property *item = message_new(arena, &reapi__platform__property__descriptor);
        item->name = field_of((struct bytes){*text, (size_t)(equals - *text)});
        item->value = field_of_text(equals + 1);
        MESSAGE_ADD(arena, platform, properties, item);
    }
    for (size_t i = 0; job->platform && i < job->platform->n_properties; i++) {
        property *own = job->platform->properties[i];
        bool replaced = false;
        for (size_t j = 0; j < added->count; j++)
            replaced |= !compare_fields(own->name, platform->properties[j]->name);
        if (!replaced)
            MESSAGE_ADD(arena, platform, properties, own);
    }
    qsort(platform->properties, platform->n_properties, sizeof *platform->properties,
          compare_properties);
    return platform;
}

/* Uploads a copy of the action with the platform in both places where REAPI versions look. */
static bool upload_variant(struct job *job, const struct strings *added, struct digest *variant,
                           struct error *err)
{
    Reapi__Command command = *job->command;
    Reapi__Action action = *job->action;
    command.platform = action.platform = merged_platform(job, added);
    struct bytes blobs[2] = {message_bytes(&job->arena, &command.base)};
    struct digest command_digest = digest_of(blobs[0]);
    action.command_digest = reapi_digest_of(&job->arena, &command_digest);
    blobs[1] = message_bytes(&job->arena, &action.base);
    *variant = digest_of(blobs[1]);
    struct wait_limit wait = wait_of(job);
    return remote_put_bytes(job->ns->upstream.remote, &wait, blobs, COUNT(blobs), err);
}

Reapi__ExecuteResponse *forward_upstream(struct job *job, const struct strings *platform,
                                         struct error *err)
{
    struct digest action = job->digest;
    if (platform->count && !upload_variant(job, platform, &action, err))
        return NULL;
    return execute(job, job->ns->upstream.remote, &action, job->skip_cache, err);
}
