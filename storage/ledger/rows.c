#include "storage/ledger/rows.h"

#include "common/text.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEY_DIGITS = 8
};

struct term term_of(unsigned index, const char *text)
{
    struct term term = {.hash = {(char)index}};
    if (index == WRITES || index == USAGES || index == EVERY_EVENT)
        return term;
    struct bytes hashed = bytes_of(text ? text : "");
    if (index == WRITES_BY_DIGITS && hashed.size > KEY_DIGITS)
        hashed.size = KEY_DIGITS;
    if (index == WRITES_BY_KEY && hashed.size > KEY_DIGITS) {
        term.rest_size = (uint8_t)strnlen(hashed.data + KEY_DIGITS, sizeof term.rest);
        memcpy(term.rest, hashed.data + KEY_DIGITS, term.rest_size);
        hashed.size = KEY_DIGITS;
    }
    memcpy(term.hash + 1, digest_of(hashed).hash, TERM_SIZE - 1);
    return term;
}

bool term_matches(const struct term *wanted, struct bytes rest)
{
    return rest.size >= wanted->rest_size &&
           memcmp(rest.data, wanted->rest, wanted->rest_size) == 0;
}

void rows_add(struct rows *rows, const struct row *row)
{
    if (rows->count == rows->capacity) {
        rows->capacity = rows->capacity ? 2 * rows->capacity : 4;
        rows->items = xrealloc(rows->items, rows->capacity, sizeof *row);
    }
    rows->items[rows->count++] = *row;
}

static void add(struct rows *rows, unsigned index, const char *text, struct location location)
{
    if (!text || *text)
        rows_add(rows, &(struct row){term_of(index, text), location});
}

struct strings writer_names(struct arena *arena, const Cubby__Write *write)
{
    const Cubby__OidcRun *oidc = write->oidc;
    struct strings names = strings_from(arena, LIST(write->writer));
    if (oidc && !text_equal(oidc->rule, write->writer))
        strings_push(arena, &names, oidc->rule);
    if (oidc && *oidc->run)
        strings_push(arena, &names, arena_printf(arena, "%s:run:%s", oidc->rule, oidc->run));
    return names;
}

static void add_write(struct rows *rows, const Cubby__Write *write, struct location location)
{
    add(rows, WRITES, NULL, location);
    add(rows, WRITES_BY_ID, write->id, location);
    add(rows, WRITES_BY_ACTION, write->action, location);
    add(rows, WRITES_BY_KEY, write->key, location);
    AUTO(arena) arena = {0};
    struct strings names = writer_names(&arena, write);
    EACH (name, &names)
        add(rows, WRITES_BY_WRITER, *name, location);
    add(rows, WRITES_BY_ORIGIN, write->origin, location);
    for (size_t i = 0; i < write->n_parents; i++)
        add(rows, WRITES_BY_PARENT, write->parents[i], location);
    for (size_t i = 0; i < write->n_outputs; i++)
        add(rows, WRITES_BY_OUTPUT, write->outputs[i]->hash, location);
    add(rows, WRITES_BY_DIGITS, write->id, location);
    for (size_t i = 0; i < write->n_outputs; i++)
        add(rows, WRITES_BY_DIGITS, write->outputs[i]->hash, location);
}

static void add_fetch(struct rows *rows, const Cubby__Fetch *fetch, struct location location)
{
    add(rows, FETCHES_BY_ID, fetch->id, location);
    if (fetch->anonymous)
        add(rows, ANONYMOUS_FETCHES_BY_ID, fetch->id, location);
}

void rows_add_event(struct rows *rows, const Cubby__Event *event, struct location location)
{
    if (event->what_case != CUBBY__EVENT__WHAT_FETCH)
        add(rows, EVERY_EVENT, NULL, location);
    if (event->what_case == CUBBY__EVENT__WHAT_WRITE)
        add_write(rows, event->write, location);
    else if (event->what_case == CUBBY__EVENT__WHAT_FETCH)
        add_fetch(rows, event->fetch, location);
    else if (event->what_case == CUBBY__EVENT__WHAT_AUDIT)
        add(rows, AUDITS_BY_ID, event->audit->id, location);
    else if (event->what_case == CUBBY__EVENT__WHAT_ORIGIN)
        add(rows, ORIGINS_BY_HASH, event->origin_hash, location);
    else if (event->what_case == CUBBY__EVENT__WHAT_USAGE)
        add(rows, USAGES, NULL, location);
}

void rows_release(struct rows *rows)
{
    free(rows->items);
    *rows = (struct rows){0};
}

struct row_key row_key_of(const struct term *term, uint64_t serial)
{
    struct row_key key;
    serial = htobe64(serial);
    memcpy(key.data, term->hash, TERM_SIZE);
    memcpy(key.data + TERM_SIZE, &serial, sizeof serial);
    return key;
}

uint64_t row_key_serial(struct bytes key)
{
    uint64_t serial = 0;
    if (key.size == ROW_KEY_SIZE)
        memcpy(&serial, key.data + TERM_SIZE, sizeof serial);
    return be64toh(serial);
}
