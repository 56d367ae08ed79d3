#include "client/remote/publish.h"

#include "client/base/ci.h"
#include "client/base/git.h"
#include "client/remote/audit_inputs.h"
#include "common/path.h"
#include "common/text.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_INPUTS_LISTED = 2000,
    MAX_COMMAND_SIZE = 256 << 10
};

static void add_claims(const struct plan *plan, Cubby__Origin *origin)
{
    struct arena *arena = plan->arena;
    const struct settings *settings = &plan->call->settings;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const char *commit = ci_commit(settings);
    origin->host = text_printable(arena, host);
    origin->ci_job = text_printable(arena, ci_job(settings));
    origin->commit =
        text_printable(arena, commit ? commit : git_commit(arena, plan->roots.project));
}

static void add_inputs(const struct plan *plan, const struct inputs *inputs, Cubby__Origin *origin)
{
    struct arena *arena = plan->arena;
    EACH (item, &inputs->files->accesses) {
        const struct access *access = *item;
        struct digest digest;
        if (!access_reads_file(access) || access->ambient)
            continue;
        const char *path = roots_absolute(&plan->roots, access->path);
        if (!roots_movable(&plan->roots, path) || roots_in_prefix(&plan->roots, path) ||
            text_starts(path, "/lib64/") || origin->n_inputs == MAX_INPUTS_LISTED ||
            !snapshot_digest(plan->snapshot, access->seen, &digest)) {
            origin->system_inputs++;
            continue;
        }
        const char *below = path_below(path, plan->roots.project);
        MESSAGE_ADD(arena, origin, inputs,
                    file_message(arena, text_printable(arena, below ? below : path), &digest));
    }
}

static Cubby__Origin *origin_of(const struct plan *plan, const struct inputs *inputs)
{
    struct arena *arena = plan->arena;
    const struct roots *roots = &plan->roots;
    const char *source = roots_absolute(roots, roots->source),
               *below = path_below(source, roots->project);
    Cubby__Origin *origin = message_new(arena, &cubby__origin__descriptor);
    origin->version = 1;
    origin->cubby_version = CUBBY_VERSION;
    origin->directory = text_printable(arena, plan->call->pwd);
    origin->source = text_printable(arena, below ? below : source);
    size_t size = 0;
    EACH (word, &plan->call->command.argv)
        if ((size += strlen(*word)) < MAX_COMMAND_SIZE)
            MESSAGE_ADD(arena, origin, command, text_printable(arena, *word));
    EACH (part, &plan->fingerprint.parts)
        MESSAGE_ADD(arena, origin, toolchain, part_describe(arena, part));
    add_inputs(plan, inputs, origin);
    add_claims(plan, origin);
    return origin;
}

void publish_compile(struct planner *planner, const struct inputs *inputs,
                     const struct step_results *results, const struct entry_log *entries)
{
    const struct plan *plan = &planner->plan;
    const struct settings *settings = &plan->call->settings;
    if (!entries->has_new || !settings->remote || settings->read_only)
        return;
    Local__Publish publish = LOCAL__PUBLISH__INIT;
    Cubby__Origin *origin = origin_of(plan, inputs);
    struct error why = {0};
    if (!audit_inputs_take(planner, inputs, results, entries, origin, &publish, &why))
        origin->no_replay_because = text_printable(plan->arena, why.message);
    publish.origin = field_of(message_bytes(plan->arena, &origin->base));
    publish.unit = field_of_text(plan_unit_name(plan));
    EACH (put, &entries->puts)
        MESSAGE_ADD(plan->arena, &publish, keys, (*put)->key);

    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_PUBLISH;
    request.publish = &publish;
    (void)!daemon_ask(planner->daemon, &request, -1, NULL, NULL);
}
