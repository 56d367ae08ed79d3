#include "server/trust/figures.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/wire/message.h"
#include "server/core/tally.h"

static Cubby__Usage *pending(struct figures *figures)
{
    if (!figures->pending)
        figures->pending = message_new(&figures->arena, &cubby__usage__descriptor);
    return figures->pending;
}

void figures_count(struct figures *figures, const char *name, uint64_t value)
{
    HOLD(&figures->lock);
    if (value)
        tally_count(&figures->arena, pending(figures), name, value);
}

void figures_add_client(struct figures *figures, const Cubby__Usage *claimed, const char *user)
{
    HOLD(&figures->lock);
    for (size_t i = 0; i < claimed->n_counts; i++)
        if (text_matches(claimed->counts[i]->name,
                         LIST("calls.*", "cause.*", "steps.*", "time.saved_ms")))
            tally_count(&figures->arena, pending(figures), claimed->counts[i]->name,
                        claimed->counts[i]->value);
    for (size_t i = 0; i < claimed->n_toolchains; i++) {
        Cubby__Toolchain toolchain = *claimed->toolchains[i];
        toolchain.users = (char **)&user;
        toolchain.n_users = 1;
        toolchain.last_seen_ms = clock_wall_ms();
        tally_toolchain(&figures->arena, pending(figures), &toolchain);
    }
}

void figures_flush(struct figures *figures, struct ledger *ledger)
{
    HOLD(&figures->lock);
    struct error err = {0};
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_USAGE;
    event.usage = figures->pending;
    if (figures->pending && !ledger_append(ledger, &event, &err))
        LOG_WARN("usage_not_saved", "cause", err.message);
    figures_release(figures);
}

void figures_release(struct figures *figures)
{
    arena_release(&figures->arena);
    figures->pending = NULL;
}
