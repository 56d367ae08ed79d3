#include "storage/ledger/fetch_cursor.h"

#include "common/sync.h"
#include "proto/wire/message.h"

void fetch_cursor_start(struct fetch_cursor *cursor, struct fetches *fetches, const char *id,
                        struct range range, bool only_anonymous)
{
    *cursor = (struct fetch_cursor){fetches, id, fetch_key_of(id), range,
                                    .only_anonymous = only_anonymous};
    fetches_snapshot(fetches, range, &cursor->snapshot);
}

void fetch_cursor_release(struct fetch_cursor *cursor)
{
    fetch_snapshot_release(&cursor->snapshot);
    arena_release(&cursor->arena);
}

/* The place in a list that is oldest first of the item that comes after `passed` others. */
static size_t place_of(const struct fetch_cursor *cursor, size_t passed, size_t count)
{
    return cursor->range.oldest_first ? passed : count - 1 - passed;
}

static bool read_next_run(struct fetch_cursor *cursor)
{
    const struct fetch_runs *runs = &cursor->snapshot.runs;
    if (cursor->runs_read == runs->count)
        return false;
    cursor->run = runs->items[place_of(cursor, cursor->runs_read++, runs->count)];
    cursor->postings.count = cursor->passed = 0;
    if (cursor->run->table) {
        fetch_table_find(cursor->run->table, &cursor->key, &cursor->arena, &cursor->postings);
    } else {
        HOLD(&cursor->fetches->lock);
        fetch_log_find(cursor->run->log, &cursor->key, &cursor->arena, &cursor->postings);
    }
    return true;
}

const struct posting *fetch_cursor_peek(struct fetch_cursor *cursor)
{
    const struct postings *postings = &cursor->postings;
    do {
        for (; cursor->passed < postings->count; cursor->passed++) {
            const struct posting *next =
                &postings->items[place_of(cursor, cursor->passed, postings->count)];
            if (next->serial > cursor->range.after && next->serial < cursor->range.before &&
                (next->anonymous || !cursor->only_anonymous))
                return next;
        }
    } while (read_next_run(cursor));
    return NULL;
}

void fetch_cursor_skip(struct fetch_cursor *cursor)
{
    cursor->passed++;
}

static struct bytes reader_of(struct fetch_cursor *cursor, uint32_t number, struct arena *arena)
{
    if (cursor->run->table)
        return fetch_table_reader(cursor->run->table, number, arena);
    HOLD(&cursor->fetches->lock);
    return cursor->run->log->readers.packed.items[number];
}

Cubby__Event *fetch_cursor_take(struct fetch_cursor *cursor, struct arena *arena)
{
    const struct posting *posting =
        &cursor->postings.items[place_of(cursor, cursor->passed++, cursor->postings.count)];
    Cubby__Event *event = message_new(arena, &cubby__event__descriptor);
    event->serial = posting->serial;
    event->what_case = CUBBY__EVENT__WHAT_FETCH;
    event->fetch = message_unpack(arena, &cubby__fetch__descriptor,
                                  reader_of(cursor, posting->reader, arena), NULL);
    if (!event->fetch)
        event->fetch = message_new(arena, &cubby__fetch__descriptor);
    event->fetch->id = arena_strdup(arena, cursor->id);
    return event;
}
