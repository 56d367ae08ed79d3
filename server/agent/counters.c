#include "server/agent/counters.h"

#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"

#define STATE_NAME "counters"

enum {
    MAX_COUNTERS = 4096,
    MAX_NAME = 1024,
};

static void add(struct counters *counters, const Local__Counter *amount)
{
    Local__Counter *counter = table_get(&counters->by_name, bytes_of(amount->name));
    if (!counter) {
        if (counters->all.n_add == MAX_COUNTERS || strlen(amount->name) > MAX_NAME)
            return;
        counter = message_new(&counters->arena, &local__counter__descriptor);
        counter->name = arena_strdup(&counters->arena, amount->name);
        MESSAGE_ADD(&counters->arena, &counters->all, add, counter);
        table_put(&counters->by_name, bytes_of(counter->name), counter);
    }
    counter->value += amount->value;
}

static void save(struct counters *counters)
{
    AUTO(buf) packed = {0};
    message_pack(&counters->all.base, &packed);
    store_put_state(counters->store, STATE_NAME, buf_bytes(&packed));
}

void counters_load(struct counters *counters, struct store *store)
{
    *counters = (struct counters){.store = store, .all = LOCAL__FINISH__INIT};
    AUTO(arena) arena = {0};
    AUTO(buf) packed = {0};
    if (!store_get_state(store, STATE_NAME, &packed))
        return;
    const Local__Finish *saved =
        message_unpack(&arena, &local__finish__descriptor, buf_bytes(&packed), NULL);
    for (size_t i = 0; saved && i < saved->n_add; i++)
        add(counters, saved->add[i]);
}

void counters_add(struct counters *counters, Local__Counter *const *amounts, size_t count)
{
    HOLD(&counters->lock);
    for (size_t i = 0; i < count; i++)
        add(counters, amounts[i]);
    if (count)
        save(counters);
}

void counters_add_one(struct counters *counters, const char *name, uint64_t amount)
{
    Local__Counter counter = LOCAL__COUNTER__INIT;
    counter.name = (char *)name;
    counter.value = amount;
    counters_add(counters, (Local__Counter *[]){&counter}, 1);
}

void counters_add_damage(struct counters *counters)
{
    HOLD(&counters->lock);
    Local__Counter found = LOCAL__COUNTER__INIT;
    found.name = "fault.store_damaged";
    found.value = store_usage(counters->store).damaged - counters->damage_counted;
    if (!found.value)
        return;
    counters->damage_counted += found.value;
    add(counters, &found);
    save(counters);
}

void counters_set_remote_error(struct counters *counters, const struct error *err)
{
    HOLD(&counters->lock);
    if (!text_equal(counters->remote_error.message, err->message))
        LOG_WARN("remote_failed", "cause", err->message);
    counters->remote_error = *err;
}

void counters_report(struct counters *counters, struct arena *arena, Local__Status *status)
{
    counters_add_damage(counters);
    HOLD(&counters->lock);
    status->last_remote_error = arena_strdup(arena, counters->remote_error.message);
    for (size_t i = 0; i < counters->all.n_add; i++) {
        Local__Counter *copy = message_new(arena, &local__counter__descriptor);
        copy->name = arena_strdup(arena, counters->all.add[i]->name);
        copy->value = counters->all.add[i]->value;
        MESSAGE_ADD(arena, status, counters, copy);
    }
}

void counters_zero(struct counters *counters)
{
    counters_add_damage(counters);
    HOLD(&counters->lock);
    counters->remote_error = (struct error){0};
    counters_release(counters);
    local__finish__init(&counters->all);
    save(counters);
}

void counters_release(struct counters *counters)
{
    table_release(&counters->by_name);
    arena_release(&counters->arena);
}
