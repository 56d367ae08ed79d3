#include "client/base/key.h"
#include "client/daemon/local_manifest.h"
#include "client/daemon/local_manifest_format.h"
#include "client/observe/stamp.h"
#include "common/clock.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

struct reading {
    struct snapshot *snapshot; /* Hashes files, and holds no paths. */
    char *facts, *end;
    int64_t started;
    bool trusted;  /* Its stamps are from this boot, and the call relies on stamps. */
    int folder_fd; /* Of the next `siblings` facts, or -1. */
    size_t siblings;
    bool restamped; /* Some stamps were brought up to date, so it is worth storing again. */
    bool holds;
};

static bool stamp_holds(const struct reading *reading, struct fact *fact, const struct seen *now)
{
    return reading->trusted && fact->lasts && stamp_equal(&now->stamp, &fact_state(fact)->stamp);
}

static bool contents_hold(struct reading *reading, struct fact *fact, struct seen *now)
{
    struct fact_state *state = fact_state(fact);
    if (stamp_holds(reading, fact, now))
        return true;
    bool file = seen_is_file(now);
    if (file && (now->stamp.size != state->stamp.size ||
                 ((fact->how & ACCESS_STAMP) && !stamp_equal(&now->stamp, &state->stamp))))
        return false;
    struct digest digest;
    if (!snapshot_digest(reading->snapshot, now, &digest) ||
        !digest_equal(&digest, &state->digest) ||
        ((fact->how & ACCESS_EXECUTE) &&
         fact_target(reading->snapshot, now, fact->how) != state->target))
        return false;
    state->stamp = now->stamp;
    fact->lasts = snapshot_stamp_lasts(reading->snapshot, now);
    reading->restamped |= fact->lasts;
    return true;
}

static struct seen look(struct reading *reading, struct fact *fact)
{
    const char *path = fact_path(fact), *slash = strrchr(path, '/');
    if (fact->siblings && slash) {
        close_at(&reading->folder_fd);
        reading->siblings = fact->siblings;
        reading->folder_fd =
            open(arena_copy(reading->snapshot->arena, path, (size_t)(slash - path)),
                 O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    if (!reading->siblings || reading->folder_fd < 0 || !slash || !slash[1])
        return seen_now(path);
    reading->siblings--;
    return seen_in(reading->folder_fd, slash + 1, path);
}

/* A file that makes way for a link is renamed or replaced, and either changes its stamp. */
static bool link_holds(struct reading *reading, struct fact *fact, struct seen *now)
{
    uint64_t target = fact_state(fact)->target;
    if (!target && seen_is_file(now) && stamp_holds(reading, fact, now))
        return true;
    /* Its stamp may be from another boot, and only a comparison of contents renews one. */
    if (!(fact->how & ACCESS_CONTENTS))
        fact->lasts = false;
    return fact_target(reading->snapshot, now, fact->how) == target;
}

static bool fact_holds(struct reading *reading, struct fact *fact)
{
    struct seen now = look(reading, fact);
    if (now.type != fact->type || ((fact->how & ACCESS_LINK) && !link_holds(reading, fact, &now)))
        return false;
    if (now.type == FILE_FOLDER && (fact->how & ACCESS_STAMP) &&
        !stamp_same_file(&now.stamp, &fact_state(fact)->stamp))
        return false;
    return !(fact->how & ACCESS_CONTENTS) || contents_hold(reading, fact, &now);
}

static bool all_hold(struct reading *reading)
{
    char *at = reading->facts;
    for (struct fact *fact; (fact = fact_at(at, reading->end)); at += fact->size) {
        if (fact->guarded) {
            struct seen folder = seen_now(fact_path(fact));
            if (stamp_holds(reading, fact, &folder))
                at += fact->guarded;
        } else if (!fact_holds(reading, fact)) {
            return false;
        }
    }
    return at == reading->end;
}

static void *check_part(void *context)
{
    struct reading *part = context;
    part->holds = all_hold(part);
    close_at(&part->folder_fd);
    return NULL;
}

/* Takes about `size` bytes of facts from the start of `rest`. A guard keeps its own. */
static struct reading take_part(struct reading *rest, size_t size)
{
    struct reading part = *rest;
    for (struct fact *fact;
         (size_t)(rest->facts - part.facts) < size && (fact = fact_at(rest->facts, rest->end));)
        rest->facts += fact->size + fact->guarded;
    part.end = rest->facts;
    return part;
}

/* With a thousand headers, half of a hit is spent in stat(), which threads can share. */
static bool check(struct reading *whole)
{
    enum {
        MOST_PARTS = 4,
        LEAST_PART = 96 << 10
    };
    size_t size = (size_t)(whole->end - whole->facts), count = size / LEAST_PART;
    cpu_set_t cpus;
    size_t cores =
        count > 1 && sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 1;
    count = count < cores ? count : cores;
    struct reading rest = *whole, parts[MOST_PARTS];
    pthread_t threads[MOST_PARTS];
    size_t started = 0;
    count = count < MOST_PARTS ? count : MOST_PARTS;
    for (; started + 1 < count; started++) {
        parts[started] = take_part(&rest, size / count);
        if (pthread_create(&threads[started], NULL, check_part, &parts[started]) != 0) {
            rest.facts = parts[started].facts;
            break;
        }
    }
    check_part(&rest);
    whole->restamped = rest.restamped;
    while (started--) {
        pthread_join(threads[started], NULL);
        rest.holds &= parts[started].holds;
        whole->restamped |= parts[started].restamped;
    }
    return rest.holds;
}

static void restamp_guards(const struct reading *reading)
{
    char *at = reading->facts;
    for (struct fact *fact; (fact = fact_at(at, reading->end)); at += fact->size)
        if (fact->guarded)
            fact_stamp_guard(reading->snapshot, fact);
}

/* False if the call has already found the path in another state, which its keys describe. */
static bool adopt(const struct reading *reading, struct snapshot *snapshot, struct fact *fact)
{
    struct seen state = {.path = fact_path(fact), .type = fact->type, .settled = true};
    if (fact->how & ACCESS_CONTENTS) {
        state.stamp = fact_state(fact)->stamp;
        state.settled = fact->lasts || stamp_is_settled(&state.stamp, reading->started);
        state.hashed = true;
        state.digest = fact_state(fact)->digest;
    } else if (fact->type != FILE_ABSENT) {
        state = seen_now(state.path);
    }
    struct seen *seen = snapshot_adopt(snapshot, &state);
    struct digest digest;
    return seen->type == fact->type &&
           (!fact->has_state ||
            fact_target(snapshot, seen, fact->how) == fact_state(fact)->target) &&
           (!state.hashed ||
            (snapshot_digest(snapshot, seen, &digest) && digest_equal(&digest, &state.digest)));
}

static bool adopt_all(const struct reading *reading, struct trace *trace)
{
    char *at = reading->facts;
    for (struct fact *fact; (fact = fact_at(at, reading->end)); at += fact->size)
        if (!fact->guarded && !adopt(reading, trace->snapshot, fact))
            return false;
    at = reading->facts;
    for (struct fact *fact; (fact = fact_at(at, reading->end)); at += fact->size)
        if (!fact->guarded)
            trace_add_seen(trace, snapshot_see(trace->snapshot, fact_path(fact)), fact->how,
                           fact->ambient);
    return true;
}

bool local_manifest_get(struct daemon *daemon, const struct digest *key, struct trace *facts,
                        struct local_manifest *known)
{
    AUTO(snapshot) snapshot = {.arena = daemon->call->arena};
    local_manifest_serve_digests(&snapshot, daemon);
    Local__Entry *entry = daemon_get(daemon, key, false);
    struct local_manifest_header *header =
        entry ? (struct local_manifest_header *)entry->body.data : NULL;
    if (!header || entry->body.len < sizeof *header || header->version != LOCAL_MANIFEST_VERSION ||
        local_manifest_padded(header->value_size) > entry->body.len - sizeof *header ||
        (snapshot.by_contents && !header->by_contents))
        return false;
    char *value = (char *)entry->body.data + sizeof *header;
    uint64_t boot = local_manifest_boot();
    struct reading reading = {.snapshot = &snapshot,
                              .facts = value + local_manifest_padded(header->value_size),
                              .end = (char *)entry->body.data + entry->body.len,
                              .started = clock_wall_ns(),
                              .trusted = boot && header->boot == boot && !snapshot.by_contents,
                              .folder_fd = -1};
    if (!check(&reading))
        return false;
    if (reading.restamped) {
        header->boot = boot;
        restamp_guards(&reading);
        (void)!daemon_put(daemon, key, entry, NULL);
    }
    *known = (struct local_manifest){entry, {value, header->value_size}};
    return !facts || adopt_all(&reading, facts);
}

bool local_manifest_get_digest(struct daemon *daemon, const struct digest *key, struct trace *facts,
                               struct digest *value)
{
    struct local_manifest known;
    if (!local_manifest_get(daemon, key, facts, &known) || known.value.size != sizeof *value)
        return false;
    memcpy(value, known.value.data, sizeof *value);
    return true;
}

static struct digest digest_key(const struct seen *file)
{
    struct key key;
    key_start(&key, "digest");
    key_add(&key, "stamp", (struct bytes){(const char *)&file->stamp, sizeof file->stamp});
    key_add_number(&key, "boot", local_manifest_boot());
    key_add_text(&key, "path", file->path);
    return key_finish(&key);
}

static bool remembered_digest(void *daemon, const struct seen *file, struct digest *digest)
{
    struct digest key = digest_key(file);
    return local_manifest_get_digest(daemon, &key, NULL, digest);
}

static void remember_digest(void *context, const struct seen *file, const struct digest *digest)
{
    struct daemon *daemon = context;
    struct digest key = digest_key(file);
    struct snapshot none = {.arena = daemon->call->arena};
    local_manifest_put_digest(daemon, &key, &(struct trace){.snapshot = &none}, digest);
}

void local_manifest_serve_digests(struct snapshot *snapshot, struct daemon *daemon)
{
    snapshot->by_contents = daemon->call->settings.check == CHECK_CONTENTS;
    snapshot->remembered = remembered_digest;
    snapshot->remember = remember_digest;
    snapshot->context = daemon;
}
