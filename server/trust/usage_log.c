#include "server/trust/usage_log.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/wire/message.h"
#include "server/core/usage.h"

static Cubby__Usage *pending(struct usage_log *usage)
{
    if (!usage->pending)
        usage->pending = message_new(&usage->arena, &cubby__usage__descriptor);
    return usage->pending;
}

void usage_log_count(struct usage_log *usage, const char *name, uint64_t value)
{
    HOLD(&usage->lock);
    if (value)
        usage_add_count(&usage->arena, pending(usage), name, value);
}

void usage_log_add_client(struct usage_log *usage, const Cubby__Usage *claimed, const char *user)
{
    HOLD(&usage->lock);
    for (size_t i = 0; i < claimed->n_counts; i++)
        if (text_matches(claimed->counts[i]->name,
                         LIST("calls.*", "cause.*", "steps.*", "time.saved_ms")))
            usage_add_count(&usage->arena, pending(usage), claimed->counts[i]->name,
                            claimed->counts[i]->value);
    for (size_t i = 0; i < claimed->n_toolchains; i++) {
        Cubby__Toolchain toolchain = *claimed->toolchains[i];
        toolchain.users = (char **)&user;
        toolchain.n_users = 1;
        toolchain.last_seen_ms = clock_wall_ms();
        usage_add_toolchain(&usage->arena, pending(usage), &toolchain);
    }
}

void usage_log_flush(struct usage_log *usage, struct ledger *ledger)
{
    HOLD(&usage->lock);
    struct error err = {0};
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_USAGE;
    event.usage = usage->pending;
    if (usage->pending && !ledger_append(ledger, &event, &err))
        LOG_WARN("usage_not_saved", "cause", err.message);
    arena_release(&usage->arena);
    usage->pending = NULL;
}
