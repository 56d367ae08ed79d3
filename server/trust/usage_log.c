#include "server/trust/usage_log.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/wire/message.h"
#include "server/core/usage.h"

enum {
    MAX_FIRST_SEEN = 100 * 1000
};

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

static void flush(struct usage_log *usage, struct ledger *ledger)
{
    struct error err = {0};
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_USAGE;
    event.usage = usage->pending;
    if (usage->pending && !ledger_append(ledger, &event, &err))
        LOG_WARN("usage_not_saved", "cause", err.message);
    arena_release(&usage->arena);
    usage->pending = NULL;
}

void usage_log_add_client(struct usage_log *usage, struct ledger *ledger,
                          const Cubby__Usage *claimed, const char *user)
{
    HOLD(&usage->lock);
    if (usage->pending && !usage_has_room(usage->pending, claimed))
        flush(usage, ledger);
    Cubby__Runner runner = CUBBY__RUNNER__INIT;
    runner.name = (char *)user;
    for (size_t i = 0; i < claimed->n_counts; i++) {
        const Cubby__Count *count = claimed->counts[i];
        if (text_matches(count->name, LIST("calls.*", "cause.*", "steps.*", "time.saved_ms")))
            usage_add_count(&usage->arena, pending(usage), count->name, count->value);
        if (text_equal(count->name, "calls.hit"))
            runner.hits = count->value;
        else if (text_equal(count->name, "calls.partial"))
            runner.partial = count->value;
        else if (text_equal(count->name, "calls.miss"))
            runner.misses = count->value;
    }
    if (runner.hits || runner.partial || runner.misses || claimed->n_toolchains)
        usage_add_runner(&usage->arena, pending(usage), &runner);
    for (size_t i = 0; i < claimed->n_toolchains; i++) {
        Cubby__Toolchain toolchain = *claimed->toolchains[i];
        toolchain.users = (char **)&user;
        toolchain.n_users = 1;
        toolchain.first_seen_ms = toolchain.last_seen_ms = clock_wall_ms();
        usage_add_toolchain(&usage->arena, pending(usage), &toolchain);
    }
}

void usage_log_flush(struct usage_log *usage, struct ledger *ledger)
{
    HOLD(&usage->lock);
    flush(usage, ledger);
}

void usage_log_release(struct usage_log *usage)
{
    table_release(&usage->first_seen);
    arena_release(&usage->first_arena);
}

static void note_first(struct usage_log *usage, const char *name, int64_t time_ms)
{
    if (usage->first_seen.count == MAX_FIRST_SEEN || table_get(&usage->first_seen, bytes_of(name)))
        return;
    int64_t *kept = NEW(&usage->first_arena, int64_t);
    *kept = time_ms;
    table_put(&usage->first_seen, bytes_of(arena_strdup(&usage->first_arena, name)), kept);
}

static bool note_firsts(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    AUTO(arena) arena = {0};
    struct usage_log *usage = context;
    for (size_t i = 0; i < event->usage->n_toolchains; i++) {
        const Cubby__Toolchain *toolchain = event->usage->toolchains[i];
        int64_t time_ms = toolchain->first_seen_ms ? toolchain->first_seen_ms : event->time_ms;
        note_first(usage, usage_toolchain_name(&arena, toolchain), time_ms);
        for (size_t j = 0; j < toolchain->n_parts; j++)
            note_first(usage, toolchain->parts[j]->hash, time_ms);
    }
    usage->read_up_to = event->serial;
    return true;
}

int64_t usage_log_first_seen(struct usage_log *usage, struct ledger *ledger, const char *name)
{
    HOLD(&usage->first_lock);
    if (!table_get(&usage->first_seen, bytes_of(name)))
        ledger_walk(
            ledger,
            &(struct ledger_query){USAGES, .after = usage->read_up_to, .oldest_first = true},
            note_firsts, usage);
    const int64_t *time_ms = table_get(&usage->first_seen, bytes_of(name));
    return time_ms ? *time_ms : 0;
}
