/* What `cubby stats` shows: counters, kept in the store so that they outlive the daemon, and the
 * last failure of a remote. */
#pragma once

#include "common/table.h"
#include "proto/wire/message.h"
#include "storage/store/store.h"

struct counters {
    struct store *store;
    pthread_mutex_t lock;
    struct arena arena;
    struct table by_name;
    Local__Finish all;
    uint64_t damage_counted;
    struct error remote_error;
};

void counters_load(struct counters *counters, struct store *store);
void counters_add(struct counters *counters, Local__Counter *const *amounts, size_t count);
void counters_add_one(struct counters *counters, const char *name, uint64_t amount);
void counters_add_damage(struct counters *counters); /* That the store has found meanwhile. */
void counters_set_remote_error(struct counters *counters, const struct error *err);
void counters_report(struct counters *counters, struct arena *arena, Local__Status *status);
void counters_zero(struct counters *counters);
void counters_release(struct counters *counters);
