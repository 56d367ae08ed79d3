/* The builds that the daemon's callers belong to. */
#include "server/agent/requests.h"

#include "common/clock.h"
#include "common/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define ZEROED_STATE "zeroed"

enum {
    MOST_BUILDS = 100,
    LARGEST_FOLDER = 64 << 20,
    LONGEST_PAUSE_MS = 5 * 60 * 1000, /* Between single calls that count as one build. */
};

void agent_open_builds(struct agent *agent, const char *dir)
{
    AUTO_FREE char *path = xprintf("%s/builds", dir);
    AUTO(buf) zeroed = {0};
    agent->builds =
        build_store_open(path, (struct build_limits){LARGEST_FOLDER, MOST_BUILDS, INT64_MAX});
    if (store_get_state(agent->cache.store, ZEROED_STATE, &zeroed))
        agent->zeroed_ns = strtoll(buf_text(&zeroed), NULL, 10);
}

void agent_end_builds(struct agent *agent)
{
    int64_t now_ns = clock_wall_ns();
    AUTO_FREE char *text = xprintf("%" PRId64, now_ns);
    agent->zeroed_ns = now_ns;
    store_put_state(agent->cache.store, ZEROED_STATE, bytes_of(text));
}

static void send_on(void *outbox, const Cubby__Build *build, bool has_new_names,
                    const Cubby__BuildCall *call)
{
    call_outbox_add(outbox, build, has_new_names, call);
}

void request_record_call(const struct local_request *request)
{
    const Local__Finish *finish = request->message->finish;
    const Local__Membership *membership = finish->membership;
    const struct caller *caller = request->caller;
    if (!finish->call || !membership || !membership->build)
        return;
    Cubby__Build about = *membership->build;
    char host[HOST_NAME_MAX + 1] = "";
    if (!*about.runner && gethostname(host, sizeof host - 1) == 0)
        about.runner = text_printable(request->arena, host);
    const char *identity = arena_printf(request->arena, "%" PRId64 "\n%s\n%s",
                                        membership->is_named ? -1 : caller->agent->zeroed_ns,
                                        membership->run, about.name);
    struct digest_hex key = digest_hex_of(bytes_of(identity));
    bool sends = caller->remote && caller->remote->remote && !remote_bucket(caller->remote->remote);
    build_store_add(caller->agent->builds,
                    &(struct build_addition){key.text, *about.name ? 0 : LONGEST_PAUSE_MS, &about,
                                             finish->call, sends ? send_on : NULL,
                                             sends ? &caller->remote->poller.calls : NULL});
}

static void add_to_reply(void *context, const Cubby__BuildRecord *head)
{
    struct local_request *request = context;
    MESSAGE_ADD(request->arena, request->reply, builds,
                message_copy(request->arena, &head->build->base));
}

bool request_list_builds(struct local_request *request, struct error *err)
{
    (void)err;
    build_store_list(request->caller->agent->builds, add_to_reply, request);
    return true;
}

bool request_get_build(struct local_request *request, struct error *err)
{
    AUTO(buf) file = {0};
    if (!build_store_read(request->caller->agent->builds, request->message->get_build, &file, err))
        return false;
    request->reply->build_file = field_of(arena_bytes(request->arena, buf_bytes(&file)));
    return true;
}
