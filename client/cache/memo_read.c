#include "client/cache/memo.h"

#include "client/cache/memo_format.h"
#include "client/keys/key.h"

#include <fcntl.h>
#include <string.h>

struct reading {
    struct daemon *daemon;
    char *facts, *end;
    bool by_stamp;
    int folder_fd; /* Of the next `siblings` facts, or -1. */
    size_t siblings;
    bool restamped; /* Some stamps were brought up to date, so the memo is worth storing again. */
};

/* NULL at the end, and for a fact that does not fit. */
static struct fact *fact_at(const struct reading *reading, char *at)
{
    struct fact *fact = (struct fact *)at;
    size_t left = (size_t)(reading->end - at);
    if (left < sizeof *fact || fact->size % 8 || fact->guarded % 8 || fact->size > left ||
        fact->guarded > left - fact->size)
        return NULL;
    bool needs_state = fact->guarded || (fact->how & ~ACCESS_LOOK);
    size_t fixed = sizeof *fact + (fact->has_state ? sizeof(struct fact_state) : 0);
    return fact->size > fixed && !at[fact->size - 1] && (fact->has_state || !needs_state) ? fact
                                                                                          : NULL;
}

static struct fact_state *state_of(struct fact *fact)
{
    return (struct fact_state *)(fact + 1);
}

static const char *path_of(struct fact *fact)
{
    return fact->has_state ? (const char *)(state_of(fact) + 1) : (const char *)(fact + 1);
}

static bool contents_hold(struct reading *reading, struct fact *fact, struct seen *now)
{
    struct fact_state *state = state_of(fact);
    bool same_stamp = stamp_equal(&now->stamp, &state->stamp);
    if (same_stamp && fact->settled)
        return true;
    bool file = seen_is_file(now);
    if (file && (now->stamp.size != state->stamp.size ||
                 (reading->by_stamp && now->stamp.modified != state->stamp.modified)))
        return false;
    AUTO(snapshot) snapshot = {.arena = reading->daemon->call->arena};
    struct digest digest;
    memo_serve_digests(&snapshot, reading->daemon);
    if (!snapshot_digest(&snapshot, now, &digest) || !digest_equal(&digest, &state->digest) ||
        ((fact->how & ACCESS_EXECUTE) && fact_target(now->path, fact->how) != state->target))
        return false;
    state->stamp = now->stamp;
    fact->settled = now->settled;
    reading->restamped |= now->settled;
    return true;
}

static struct seen look(struct reading *reading, struct fact *fact)
{
    const char *path = path_of(fact), *slash = strrchr(path, '/');
    if (fact->siblings && slash) {
        close_at(&reading->folder_fd);
        reading->siblings = fact->siblings;
        reading->folder_fd =
            open(arena_copy(reading->daemon->call->arena, path, (size_t)(slash - path)),
                 O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    if (!reading->siblings || reading->folder_fd < 0 || !slash)
        return seen_now(path);
    reading->siblings--;
    return seen_in(reading->folder_fd, slash + 1, path);
}

/* A file that makes way for a link is renamed or replaced, and either changes its stamp. */
static bool link_holds(struct fact *fact, const struct seen *now)
{
    const struct fact_state *state = state_of(fact);
    return (!state->target && seen_is_file(now) && stamp_equal(&now->stamp, &state->stamp)) ||
           fact_target(now->path, fact->how) == state->target;
}

static bool fact_holds(struct reading *reading, struct fact *fact)
{
    struct seen now = look(reading, fact);
    if (now.type != fact->type || ((fact->how & ACCESS_LINK) && !link_holds(fact, &now)))
        return false;
    return !(fact->how & ACCESS_CONTENTS) || contents_hold(reading, fact, &now);
}

static bool all_hold(struct reading *reading)
{
    char *at = reading->facts;
    for (struct fact *fact; (fact = fact_at(reading, at)); at += fact->size) {
        if (fact->guarded) {
            struct seen folder = seen_now(path_of(fact));
            if (stamp_equal(&folder.stamp, &state_of(fact)->stamp))
                at += fact->guarded;
        } else if (!fact_holds(reading, fact)) {
            return false;
        }
    }
    return at == reading->end;
}

static void adopt_all(const struct reading *reading, struct trace *trace)
{
    char *at = reading->facts;
    for (struct fact *fact; (fact = fact_at(reading, at)); at += fact->size) {
        if (fact->guarded)
            continue;
        struct seen state = {.path = path_of(fact), .type = fact->type, .settled = true};
        if (fact->how & ACCESS_CONTENTS)
            state = (struct seen){.path = state.path,
                                  .type = state.type,
                                  .stamp = state_of(fact)->stamp,
                                  .settled = fact->settled,
                                  .hashed = true,
                                  .digest = state_of(fact)->digest};
        else if (fact->type != FILE_ABSENT)
            state = seen_now(state.path);
        struct seen *seen = snapshot_adopt(trace->snapshot, &state);
        trace_add_seen(trace, seen, fact->how, fact->ambient);
    }
}

bool memo_get(struct daemon *daemon, const struct digest *key, struct trace *facts,
              struct memo *memo)
{
    Local__Entry *entry = daemon_get(daemon, key, false);
    const struct memo_header *header = entry ? (const struct memo_header *)entry->body.data : NULL;
    if (!header || entry->body.len < sizeof *header || header->version != MEMO_VERSION ||
        memo_padded(header->value_size) > entry->body.len - sizeof *header)
        return false;
    char *value = (char *)entry->body.data + sizeof *header;
    struct reading reading = {daemon, value + memo_padded(header->value_size),
                              (char *)entry->body.data + entry->body.len, header->by_stamp,
                              .folder_fd = -1};
    bool holds = all_hold(&reading);
    close_at(&reading.folder_fd);
    if (!holds)
        return false;
    if (reading.restamped)
        (void)!daemon_put(daemon, key, entry, NULL);
    if (facts)
        adopt_all(&reading, facts);
    *memo = (struct memo){entry, {value, header->value_size}};
    return true;
}

bool memo_get_digest(struct daemon *daemon, const struct digest *key, struct trace *facts,
                     struct digest *value)
{
    struct memo memo;
    if (!memo_get(daemon, key, facts, &memo) || memo.value.size != sizeof *value)
        return false;
    memcpy(value, memo.value.data, sizeof *value);
    return true;
}

static struct digest digest_key(const struct seen *file)
{
    struct key key;
    key_start(&key, "digest memo");
    key_add(&key, "stamp", (struct bytes){(const char *)&file->stamp, sizeof file->stamp});
    key_add_text(&key, "path", file->path);
    return key_finish(&key);
}

static bool recall_digest(void *daemon, const struct seen *file, struct digest *digest)
{
    struct digest key = digest_key(file);
    return memo_get_digest(daemon, &key, NULL, digest);
}

static void remember_digest(void *context, const struct seen *file, const struct digest *digest)
{
    struct daemon *daemon = context;
    struct digest key = digest_key(file);
    struct snapshot none = {.arena = daemon->call->arena};
    memo_put_digest(daemon, &key, &(struct trace){.snapshot = &none}, digest);
}

void memo_serve_digests(struct snapshot *snapshot, struct daemon *daemon)
{
    snapshot->recall = recall_digest;
    snapshot->remember = remember_digest;
    snapshot->context = daemon;
}
