#include "server/agent/upload_writers.h"

#include "common/clock.h"

#include <stdlib.h>

enum {
    RETRY_MS = 1000,
    LONGEST_RETRY_MS = 60 * 1000,
    FLUSH_TRIES = 3,
    HOPELESS_FAILURES = 10,
};

struct writer *writers_enrol(struct writers *writers, struct pooled_remote *remote,
                             int64_t timeout_ms, uint64_t *last_serial)
{
    struct writer *place = NULL;
    for (struct writer *at = writers->items; at < writers->items + MAX_WRITERS; at++) {
        if (at->remote == remote) {
            at->timeout_ms = timeout_ms;
            return at;
        }
        if (!at->sending && (!place || at->tag < place->tag))
            place = at;
    }
    if (!place)
        abort(); /* There are more places than senders. */
    if (place->remote)
        place->remote->users--;
    remote->users++;
    *place = (struct writer){remote, timeout_ms, ++*last_serial, .tries_left = FLUSH_TRIES};
    return place;
}

int64_t writer_due_ms(const struct writer *writer, bool flushing)
{
    if ((writer->failures && writer->sending) || (flushing && !writer->tries_left))
        return INT64_MAX;
    return flushing ? 0 : writer->due_ms;
}

static bool is_hopeless(const struct writer *writer, bool flushing)
{
    return writer->refused || writer->failures >= HOPELESS_FAILURES ||
           (flushing && !writer->tries_left);
}

static bool goes_before(const struct writer *one, const struct writer *other, bool flushing)
{
    int64_t one_ms = writer_due_ms(one, flushing), other_ms = writer_due_ms(other, flushing);
    return one_ms != other_ms ? one_ms < other_ms : one->tag > other->tag;
}

struct writer *writers_choose(struct writers *writers, uint64_t maker_tag, bool flushing)
{
    struct writer *best = NULL;
    for (struct writer *at = writers->items; at < writers->items + MAX_WRITERS; at++) {
        bool own = at->tag == maker_tag;
        if (!at->remote || (at->only_reads && !own))
            continue;
        if (own && !is_hopeless(at, flushing))
            return at;
        if (!best || goes_before(at, best, flushing))
            best = at;
    }
    return best;
}

bool writers_are_sending(const struct writers *writers, bool with_retries)
{
    for (size_t i = 0; i < MAX_WRITERS; i++)
        if (writers->items[i].sending && (with_retries || !writers->items[i].failures))
            return true;
    return false;
}

void writers_end_pauses(struct writers *writers)
{
    for (size_t i = 0; i < MAX_WRITERS; i++) {
        writers->items[i].due_ms = 0;
        writers->items[i].only_reads = false;
    }
}

void writers_release(struct writers *writers)
{
    for (size_t i = 0; i < MAX_WRITERS; i++)
        if (writers->items[i].remote)
            writers->items[i].remote->users--;
}

void writer_note_answer(struct writer *writer, bool accepted)
{
    writer->due_ms = writer->failures = 0;
    writer->tries_left = FLUSH_TRIES;
    writer->refused = false;
    writer->succeeded = accepted;
    writer->only_reads = !accepted;
}

/* The remote itself decides for how long it is skipped while it is away. */
void writer_note_failure(struct writer *writer, enum error_code code, bool reached)
{
    bool away = code == ERR_UNAVAILABLE;
    int64_t pause_ms = RETRY_MS;
    for (unsigned i = 0; (reached || !away) && i < writer->failures && pause_ms < LONGEST_RETRY_MS;
         i++)
        pause_ms *= 2;
    writer->due_ms =
        clock_steady_ms() + (pause_ms < LONGEST_RETRY_MS ? pause_ms : LONGEST_RETRY_MS);
    writer->failures++;
    writer->succeeded = false;
    writer->refused = code == ERR_DENIED || (!reached && !away);
}

void writer_spend_try(struct writer *writer, bool silent)
{
    if (!writer->tries_left)
        return;
    writer->tries_left = silent ? 0 : writer->tries_left - 1;
    if (writer->tries_left && writer->remote->remote)
        remote_reset(writer->remote->remote);
}
