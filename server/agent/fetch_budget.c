#include "server/agent/fetch_budget.h"

#include "common/file.h"
#include "common/resources.h"
#include "common/sync.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FREE_MS = 100,                 /* A request that takes no longer has cost nothing. */
    FAST_BYTES_PER_MS = 20 * 1000, /* Nor has a download at this rate. */
    LARGE_SIZE = 64 << 10,
    START_ROUND_TRIPS = 10, /* A large download takes so many to connect and to gather speed. */
    ENTRY_GRACES = 3,       /* For a compile's look-ups while the work is not known. */
    /* With the default settings, a remote that is silent is thus reported as that, not as slow. */
    SILENCE_FIRST_MS = 250,
    CREDIT_GRACES = 10, /* Of what hits have saved, so much may be spent later. */
    REPAYMENT = 20,     /* Time and work each repay a twentieth of their length. */
    LONGEST_SKIP_MS = 60 * 1000,
    LONGEST_WORK_MS = 3600 * 1000,
    LONGEST_TYPICAL_MS = 60 * 1000,
    HIGHEST_LOAD = 4,
};

static int64_t least(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static int64_t most(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

/* A remote's word may be anything. */
static int64_t credible(uint64_t work_ms)
{
    return work_ms < LONGEST_WORK_MS ? (int64_t)work_ms : LONGEST_WORK_MS;
}

/* All static functions below need the lock. */

static void note_typical(struct fetch_budget *budget, int64_t work_ms)
{
    int64_t before = budget->typical_work_ms, work = least(work_ms, LONGEST_TYPICAL_MS);
    budget->typical_work_ms = before ? (3 * before + work) / 4 : work;
}

static void repay(struct fetch_budget *budget, int64_t amount_ms)
{
    if (budget->debt_ms > 0)
        budget->debt_ms = most(budget->debt_ms - amount_ms, 0);
    if (budget->debt_ms <= 0)
        budget->skip_until_ms = budget->debtors = 0;
}

static void pass_time(struct fetch_budget *budget, int64_t now_ms)
{
    int64_t amount_ms = most(now_ms - budget->debt_at_ms, 0) / REPAYMENT;
    bool served = budget->skip_until_ms && now_ms >= budget->skip_until_ms;
    budget->debt_at_ms += amount_ms * REPAYMENT;
    repay(budget, served ? budget->debt_ms : amount_ms);
}

void fetch_budget_note_work(struct fetch_budget *budget, uint64_t work_ms)
{
    HOLD(&budget->lock);
    note_typical(budget, credible(work_ms));
    repay(budget, credible(work_ms) / REPAYMENT);
}

void fetch_budget_reset(struct fetch_budget *budget)
{
    HOLD(&budget->lock);
    repay(budget, budget->debt_ms);
    budget->rate_until_ms = 0;
}

static void note_crowd(struct fetch *fetch)
{
    const struct fetch_budget *budget = fetch->budget;
    if (budget->fetches > fetch->most_fetches)
        fetch->most_fetches = budget->fetches;
    if (budget->bytes > fetch->most_bytes)
        fetch->most_bytes = budget->bytes;
}

/* What the work would take here and now: fetches that were given up together would share cores. */
static int64_t work_here_ms(const struct fetch *fetch)
{
    struct fetch_budget *budget = fetch->budget;
    if (!budget->cores && fetch->most_fetches > 1)
        budget->cores = resources_available().cores;
    return most(fetch->work_ms * fetch->load,
                fetch->work_ms * fetch->most_fetches / most(budget->cores, 1));
}

/* What a fast link would take for the files of this fetch and of those beside it. */
static int64_t fast_link_ms(const struct fetch *fetch)
{
    int64_t round_trip_ms = least(fetch->budget->round_trip_ms, FREE_MS);
    return (int64_t)(fetch->most_bytes / FAST_BYTES_PER_MS) +
           (fetch->most_bytes >= LARGE_SIZE ? START_ROUND_TRIPS * round_trip_ms : 0);
}

static int64_t deadline_ms(const struct fetch *fetch)
{
    /* A fetch needs little CPU, so the highest load only doubles the grace. */
    int64_t allowed_ms = fetch->grace_ms +
                         fetch->grace_ms * (fetch->load - 1) / (HIGHEST_LOAD - 1) +
                         fast_link_ms(fetch);
    if (fetch->known_ms)
        return fetch->known_ms + allowed_ms + work_here_ms(fetch);
    return fetch->started_ms + allowed_ms + (ENTRY_GRACES - 1) * fetch->grace_ms +
           SILENCE_FIRST_MS + fetch->budget->typical_work_ms - fetch->overspent_ms;
}

void fetch_start(struct fetch *fetch, int64_t now_ms)
{
    struct fetch_budget *budget = fetch->budget;
    HOLD(&budget->lock);
    pass_time(budget, now_ms);
    budget->fetches++;
    fetch->load = 1;
    fetch->started_ms = fetch->measured_ms = now_ms;
    note_crowd(fetch);
    if (budget->skip_until_ms)
        fetch->verdict = FETCH_SKIPPED;
}

int64_t fetch_patience_ms(struct fetch *fetch, int64_t now_ms)
{
    HOLD(&fetch->budget->lock);
    return most(deadline_ms(fetch) - now_ms, 0);
}

void fetch_expect(struct fetch *fetch, uint64_t work_ms, uint64_t size, int64_t now_ms)
{
    struct fetch_budget *budget = fetch->budget;
    HOLD(&budget->lock);
    if (!fetch->known_ms) {
        int64_t took_ms = now_ms - fetch->started_ms + 1;
        budget->round_trip_ms =
            budget->round_trip_ms ? least(budget->round_trip_ms, took_ms) : took_ms;
        fetch->known_ms = now_ms;
        fetch->work_ms = credible(work_ms);
        note_typical(budget, fetch->work_ms);
    }
    size = size < UINT32_MAX * UINT64_C(256) ? size : UINT32_MAX * UINT64_C(256);
    fetch->size += size;
    budget->bytes += size;
    note_crowd(fetch);
    if (size >= LARGE_SIZE && now_ms < budget->rate_until_ms &&
        (int64_t)(size * 1000 / budget->bytes_per_s) > work_here_ms(fetch) +
                                                           (int64_t)FREE_MS * fetch->load +
                                                           (int64_t)(size / FAST_BYTES_PER_MS))
        fetch->verdict = FETCH_TOO_LARGE;
}

void fetch_measure_load(struct fetch *fetch, int64_t now_ms)
{
    /* The fourth field starts with the number of threads that could run at this moment. */
    AUTO(buf) text = {0};
    if (now_ms - fetch->measured_ms < FREE_MS || !file_read("/proc/loadavg", &text, NULL))
        return;
    fetch->measured_ms = now_ms;
    const char *field = buf_text(&text);
    for (int i = 0; i < 3 && field; i++)
        field = strchr(field + (*field == ' '), ' ');
    fetch->load_sum += field ? strtol(field, NULL, 10) : 0;
    int64_t load = fetch->load_sum / ++fetch->load_samples / most(sysconf(_SC_NPROCESSORS_ONLN), 1);
    fetch->load = (unsigned)most(1, least(load, HIGHEST_LOAD));
}

bool fetch_goes_on(struct fetch *fetch, int64_t now_ms)
{
    HOLD(&fetch->budget->lock);
    note_crowd(fetch);
    if (!fetch->verdict && now_ms >= deadline_ms(fetch))
        fetch->verdict = fetch->known_ms ? FETCH_OVERDUE : FETCH_NO_ENTRY;
    return !fetch->verdict;
}

static void note_rate(const struct fetch *fetch)
{
    struct fetch_budget *budget = fetch->budget;
    int64_t took_ms = most(fetch->ended_ms - fetch->known_ms, 1);
    budget->bytes_per_s = fetch->most_bytes * 1000 / (uint64_t)took_ms + 1;
    budget->rate_until_ms = fetch->ended_ms + least(took_ms * REPAYMENT, LONGEST_SKIP_MS);
}

static void charge(struct fetch *fetch, enum fetch_result result)
{
    struct fetch_budget *budget = fetch->budget;
    int64_t requests = fetch->size ? 2 : 1;
    int64_t over_ms = fetch->ended_ms - fetch->started_ms - requests * FREE_MS * fetch->load -
                      fast_link_ms(fetch) - (result == FETCH_HIT ? work_here_ms(fetch) : 0);
    fetch->overspent_ms += most(over_ms, 0);
    budget->debt_ms = most(budget->debt_ms + over_ms, -CREDIT_GRACES * fetch->grace_ms);
    if (over_ms > 0)
        budget->debtors = (unsigned)most(budget->debtors, fetch->most_fetches);

    bool exhausted = result == FETCH_GIVEN_UP && fetch->verdict == FETCH_NO_ENTRY;
    if (exhausted)
        budget->debt_ms = most(budget->debt_ms, ENTRY_GRACES * fetch->grace_ms);
    if (exhausted ||
        (over_ms > 0 && budget->debt_ms > ENTRY_GRACES * fetch->grace_ms * budget->debtors))
        budget->skip_until_ms = fetch->ended_ms + LONGEST_SKIP_MS;
}

void fetch_end(struct fetch *fetch, enum fetch_result result, int64_t now_ms)
{
    struct fetch_budget *budget = fetch->budget;
    HOLD(&budget->lock);
    fetch->ended_ms = now_ms;
    note_crowd(fetch);
    budget->fetches--;
    budget->bytes -= fetch->size;
    if (result == FETCH_FAILED || fetch->verdict == FETCH_SKIPPED)
        return;
    pass_time(budget, now_ms);
    charge(fetch, result);
    if (result == FETCH_GIVEN_UP && fetch->verdict == FETCH_OVERDUE &&
        fetch->most_bytes >= LARGE_SIZE)
        note_rate(fetch);
}

const char *fetch_describe(const struct fetch *fetch, struct arena *arena)
{
    AUTO(buf) text = {0};
    buf_add_text(&text, "the server is too slow: ");
    if (fetch->verdict == FETCH_SKIPPED) {
        buf_add_text(&text, "it has cost more time than it saved, and is skipped for now");
    } else if (fetch->verdict == FETCH_NO_ENTRY) {
        buf_add_text(&text, "look-ups were given up after ");
        text_add_duration(&text,
                          (uint64_t)most(fetch->overspent_ms, fetch->ended_ms - fetch->started_ms));
    } else {
        buf_add_text(&text, "it has a result of ");
        text_add_size(&text, fetch->size);
        buf_add_text(&text, " that took ");
        text_add_duration(&text, (uint64_t)fetch->work_ms);
        buf_add_text(&text, " to make, but ");
        buf_add_text(&text, fetch->verdict == FETCH_OVERDUE ? "the download was given up after "
                                                            : "the download would take longer");
        if (fetch->verdict == FETCH_OVERDUE)
            text_add_duration(&text, (uint64_t)(fetch->ended_ms - fetch->known_ms));
    }
    return arena_strdup(arena, buf_text(&text));
}
