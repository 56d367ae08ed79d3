#include "proto/signed/arrival.h"

#include "common/clock.h"
#include "proto/entry/entry_form.h"

enum {
    QUICK_MS = 30, /* An entry that comes so soon is spared a second check of its signature. */
    LONGEST_WRAPPER = 64 << 10, /* An HTTP cache puts a few fields of its own before an object. */
};

static void announce(struct arrival *arrival, struct bytes envelope)
{
    AUTO(arena) arena = {0};
    struct signed_entry found;
    if (!signed_entry_open(&arena, envelope, arrival->keyring, &found, NULL))
        return;
    arrival->sufficed = arrival->suffices && arrival->suffices(arrival->context, &found);
    const Reapi__OutputFile *body = NULL;
    const Local__Entry *entry = entry_from_result(&arena, found.result, &body, NULL);
    if (!entry || entry->kind != LOCAL__KIND__KIND_RESULT)
        return;
    uint64_t size = 0;
    for (size_t i = 0; i < found.statement->n_blobs; i++)
        size += found.statement->blobs[i]->stored_size;
    wait_expect(arrival->wait, entry->cost_ms, size);
}

static void peek(void *context, struct bytes start)
{
    struct arrival *arrival = context;
    if (arrival->announced || clock_steady_ms() - arrival->started_ms < QUICK_MS)
        return;
    const char *word = signed_entry_type.word;
    const char *heading =
        memmem(start.data, start.size < LONGEST_WRAPPER ? start.size : LONGEST_WRAPPER, word,
               strlen(word));
    if (!heading)
        return;
    struct bytes file = {heading, start.size - (size_t)(heading - start.data)};
    uint64_t size = envelope_size(&signed_entry_type, file);
    if ((arrival->announced = size && size <= file.size))
        announce(arrival, file);
}

static bool is_cancelled(void *context)
{
    const struct arrival *arrival = context;
    return arrival->sufficed || wait_is_cancelled(arrival->wait);
}

struct wait_limit arrival_wait(struct arrival *arrival)
{
    if (!arrival->wait->expect && !arrival->suffices)
        return *arrival->wait;
    arrival->started_ms = clock_steady_ms();
    return (struct wait_limit){arrival->wait->timeout_ms, is_cancelled, arrival, .peek = peek};
}
