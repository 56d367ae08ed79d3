#include "server/core/usage.h"

#include "common/text.h"
#include "proto/wire/message.h"

#include <string.h>

enum {
    MAX_COUNTS = 100,
    MAX_TOOLCHAINS = 100,
    MAX_PARTS = 16,
    MAX_USERS = 256,
    MAX_TEXT = 160
};

#define MAX_VALUE (UINT64_C(1) << 52) /* JavaScript still counts exactly. */

static char *copy(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strnlen(text, MAX_TEXT));
}

uint64_t usage_sum(uint64_t left, uint64_t right)
{
    return right > MAX_VALUE - left ? MAX_VALUE : left + right;
}

void usage_add_count(struct arena *arena, Cubby__Usage *usage, const char *name, uint64_t value)
{
    Cubby__Count *count = NULL;
    for (size_t i = 0; !count && i < usage->n_counts; i++)
        count = text_equal(usage->counts[i]->name, name) ? usage->counts[i] : NULL;
    if (!count) {
        if (!value || usage->n_counts == MAX_COUNTS || strlen(name) > MAX_TEXT)
            return;
        count = message_new(arena, &cubby__count__descriptor);
        count->name = copy(arena, name);
        MESSAGE_ADD(arena, usage, counts, count);
    }
    if (!text_starts(name, "load."))
        count->value = usage_sum(count->value, value);
    else if (count->value < value)
        count->value = value;
}

static bool is_same(const Cubby__Toolchain *left, const Cubby__Toolchain *right)
{
    bool same = left->n_parts == right->n_parts;
    for (size_t i = 0; same && i < left->n_parts; i++)
        same = strncmp(left->parts[i]->hash, right->parts[i]->hash, MAX_TEXT) == 0;
    return same;
}

static Cubby__Toolchain *find(struct arena *arena, Cubby__Usage *usage,
                              const Cubby__Toolchain *wanted)
{
    for (size_t i = 0; i < usage->n_toolchains; i++)
        if (is_same(usage->toolchains[i], wanted))
            return usage->toolchains[i];
    if (usage->n_toolchains == MAX_TOOLCHAINS || !wanted->n_parts || wanted->n_parts > MAX_PARTS)
        return NULL;
    Cubby__Toolchain *toolchain = message_new(arena, &cubby__toolchain__descriptor);
    for (size_t i = 0; i < wanted->n_parts; i++) {
        Cubby__Part *part = message_new(arena, &cubby__part__descriptor);
        part->name = copy(arena, wanted->parts[i]->name);
        part->version = copy(arena, wanted->parts[i]->version);
        part->hash = copy(arena, wanted->parts[i]->hash);
        part->programs = copy(arena, wanted->parts[i]->programs);
        MESSAGE_ADD(arena, toolchain, parts, part);
    }
    MESSAGE_ADD(arena, usage, toolchains, toolchain);
    return toolchain;
}

void usage_add_toolchain(struct arena *arena, Cubby__Usage *usage,
                         const Cubby__Toolchain *toolchain)
{
    Cubby__Toolchain *known = find(arena, usage, toolchain);
    if (!known)
        return;
    known->compiles = usage_sum(known->compiles, toolchain->compiles);
    if (known->last_seen_ms < toolchain->last_seen_ms)
        known->last_seen_ms = toolchain->last_seen_ms;
    if (!known->first_seen_ms)
        known->first_seen_ms = toolchain->first_seen_ms;
    for (size_t i = 0; i < toolchain->n_users && known->n_users < MAX_USERS; i++) {
        bool listed = false;
        for (size_t j = 0; !listed && j < known->n_users; j++)
            listed = strncmp(known->users[j], toolchain->users[i], MAX_TEXT) == 0;
        if (!listed)
            MESSAGE_ADD(arena, known, users, copy(arena, toolchain->users[i]));
    }
}

void usage_add_runner(struct arena *arena, Cubby__Usage *usage, const Cubby__Runner *runner)
{
    Cubby__Runner *known = NULL;
    for (size_t i = 0; !known && i < usage->n_runners; i++)
        if (strncmp(usage->runners[i]->name, runner->name, MAX_TEXT) == 0)
            known = usage->runners[i];
    if (!known) {
        known = message_new(arena, &cubby__runner__descriptor);
        known->name = copy(arena, runner->name);
        MESSAGE_ADD(arena, usage, runners, known);
    }
    known->hits = usage_sum(known->hits, runner->hits);
    known->partial = usage_sum(known->partial, runner->partial);
    known->misses = usage_sum(known->misses, runner->misses);
}

bool usage_has_room(const Cubby__Usage *usage, const Cubby__Usage *more)
{
    return usage->n_runners < MAX_USERS &&
           usage->n_toolchains + more->n_toolchains <= MAX_TOOLCHAINS;
}

const char *usage_toolchain_name(struct arena *arena, const Cubby__Toolchain *toolchain)
{
    struct strings hashes = {0};
    for (size_t i = 0; i < toolchain->n_parts; i++)
        strings_push(arena, &hashes, toolchain->parts[i]->hash);
    return strings_join(arena, &hashes, " ");
}

void usage_merge(struct arena *arena, Cubby__Usage *usage, const Cubby__Usage *more)
{
    for (size_t i = 0; i < more->n_counts; i++)
        usage_add_count(arena, usage, more->counts[i]->name, more->counts[i]->value);
    for (size_t i = 0; i < more->n_toolchains; i++)
        usage_add_toolchain(arena, usage, more->toolchains[i]);
}
