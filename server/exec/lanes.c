#include "server/exec/lanes.h"

#include <stdlib.h>

struct lane {
    char *caller;
    TAILQ_HEAD(, ticket) waiting;
    size_t running;
    uint64_t last_turn;
};

void lanes_join(struct lanes *lanes, struct ticket *ticket, const char *caller, void *item)
{
    struct lane *lane = table_get(&lanes->by_caller, bytes_of(caller));
    if (!lane) {
        lane = xcalloc(1, sizeof *lane);
        lane->caller = xstrdup(caller);
        TAILQ_INIT(&lane->waiting);
        table_put(&lanes->by_caller, bytes_of(lane->caller), lane);
    }
    *ticket = (struct ticket){.item = item, .lane = lane};
    TAILQ_INSERT_TAIL(&lane->waiting, ticket, place);
    lanes->waiting++;
}

void *lanes_next(const struct lanes *lanes)
{
    const struct lane *best = NULL;
    size_t cursor = 0;
    for (const struct lane *lane; (lane = table_next(&lanes->by_caller, &cursor));)
        if (!TAILQ_EMPTY(&lane->waiting) &&
            (!best || lane->running < best->running ||
             (lane->running == best->running && lane->last_turn < best->last_turn)))
            best = lane;
    return best ? TAILQ_FIRST(&best->waiting)->item : NULL;
}

static void stop_waiting(struct lanes *lanes, struct ticket *ticket)
{
    TAILQ_REMOVE(&ticket->lane->waiting, ticket, place);
    lanes->waiting--;
}

void lanes_start(struct lanes *lanes, struct ticket *ticket)
{
    stop_waiting(lanes, ticket);
    ticket->started = true;
    ticket->lane->last_turn = ++lanes->turns;
    ticket->lane->running++;
    lanes->running++;
}

void lanes_leave(struct lanes *lanes, struct ticket *ticket)
{
    struct lane *lane = ticket->lane;
    if (ticket->started) {
        lane->running--;
        lanes->running--;
    } else {
        stop_waiting(lanes, ticket);
    }
    *ticket = (struct ticket){0};
    if (lane->running || !TAILQ_EMPTY(&lane->waiting))
        return;
    table_remove(&lanes->by_caller, bytes_of(lane->caller));
    free(lane->caller);
    free(lane);
}

void lanes_release(struct lanes *lanes)
{
    table_release(&lanes->by_caller);
}
