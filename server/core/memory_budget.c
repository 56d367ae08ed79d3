#include "server/core/memory_budget.h"

#include "common/clock.h"
#include "common/sync.h"

enum {
    BUDGET = 64 << 20,
    STANDSTILL_MS = 1000,
};

struct waiter {
    STAILQ_ENTRY(waiter) place;
    pthread_cond_t turn;
};

static bool has_room(const struct memory_budget *budget, uint64_t size)
{
    return !budget->reserved || budget->reserved + size <= BUDGET;
}

static void wake_first(struct memory_budget *budget)
{
    budget->moved_ms = clock_steady_ms();
    if (!STAILQ_EMPTY(&budget->line))
        pthread_cond_signal(&STAILQ_FIRST(&budget->line)->turn);
}

static void wait_in_line(struct memory_budget *budget, uint64_t size)
{
    struct waiter self = {.turn = PTHREAD_COND_INITIALIZER};
    if (STAILQ_EMPTY(&budget->line))
        STAILQ_INIT(&budget->line);
    STAILQ_INSERT_TAIL(&budget->line, &self, place);
    while (STAILQ_FIRST(&budget->line) != &self)
        pthread_cond_wait(&self.turn, &budget->lock);
    while (!has_room(budget, size)) {
        if (clock_steady_ms() < budget->moved_ms + STANDSTILL_MS) {
            sync_wait_until(&self.turn, &budget->lock, budget->moved_ms + STANDSTILL_MS);
        } else {
            budget->reserved = 0;
            budget->round++;
        }
    }
    STAILQ_REMOVE_HEAD(&budget->line, place);
    pthread_cond_destroy(&self.turn);
}

struct reservation reservation_take(struct memory_budget *budget, uint64_t size,
                                    void (*before_waiting)(void *), void *context)
{
    HOLD(&budget->lock);
    if (!STAILQ_EMPTY(&budget->line) || !has_room(budget, size)) {
        if (before_waiting)
            before_waiting(context);
        wait_in_line(budget, size);
    }
    budget->reserved += size;
    wake_first(budget);
    return (struct reservation){budget, size, budget->round};
}

void reservation_release(struct reservation *reservation)
{
    struct memory_budget *budget = reservation->budget;
    if (!budget)
        return;
    HOLD(&budget->lock);
    if (reservation->round == budget->round) {
        budget->reserved -= reservation->size;
        wake_first(budget);
    }
    *reservation = (struct reservation){0};
}
