#include "server/core/build_store.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/random.h"
#include "common/sync.h"
#include "common/table.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ID_BYTES = 6,
    LARGEST_FILE = 16 << 20, /* Further calls are only counted. */
    LEAST_CHARGE = 32 << 10, /* For each build, so that a limit of size bounds their number too. */
    CLOCK_SLACK_MS = 60 * 1000,
    END_SIZE = 8 << 10, /* Holds the totals. */
    MOST_CAUSES = 64,
    LONGEST_CAUSE = 32,
};

struct stored {
    TAILQ_ENTRY(stored) link;
    Cubby__BuildRecord *head; /* Unpacked on the heap. */
    uint64_t size;            /* Of its file, without the totals at its end. */
    int64_t changed_ms;       /* By this machine's clock. */
};

struct build_store {
    char *dir;
    struct build_limits limits;
    pthread_mutex_t lock;
    bool loaded, has_warned;
    TAILQ_HEAD(order, stored) order; /* The latest first. */
    struct table by_key;
    struct stored *open; /* The one that `fd` is for. */
    int fd;
};

static void warn_once(struct build_store *store, const struct error *err)
{
    if (!store->has_warned)
        LOG_WARN("build_not_recorded", "cause", err->message);
    store->has_warned = true;
}

static char *path_of(const struct build_store *store, const struct stored *build)
{
    return xprintf("%s/%s", store->dir, build->head->build->id);
}

static void set_head(struct stored *build, const Cubby__BuildRecord *head)
{
    AUTO(buf) packed = {0};
    message_pack(&head->base, &packed);
    if (build->head)
        cubby__build_record__free_unpacked(build->head, NULL);
    build->head = xcheck(cubby__build_record__unpack(NULL, packed.size, (uint8_t *)packed.data));
}

bool build_has_cause(const Cubby__BuildRecord *head, const char *cause)
{
    return strings_have(&(struct strings){(const char **)head->causes, head->n_causes, 0}, cause);
}

static void note_cause(Cubby__BuildRecord *head, const Cubby__BuildCall *call)
{
    const char *cause = call->n_causes ? call->causes[0]->cause : "";
    if (!*cause || strlen(cause) > LONGEST_CAUSE || head->n_causes >= MOST_CAUSES ||
        build_has_cause(head, cause))
        return;
    head->causes = xrealloc(head->causes, head->n_causes + 1, sizeof *head->causes);
    head->causes[head->n_causes++] = xstrdup(cause);
}

/* Leaves the file as it was unless all can be written. */
static bool write_at_end(struct build_store *store, struct bytes data)
{
    off_t end = (off_t)store->open->size;
    if (store->fd >= 0 && pwrite(store->fd, data.data, data.size, end) == (ssize_t)data.size)
        return true;
    struct error err = {0};
    error_set_errno(&err, "cannot write to %s", store->dir);
    warn_once(store, &err);
    (void)!ftruncate(store->fd, end);
    return false;
}

static void close_file(struct build_store *store)
{
    AUTO(buf) totals = {0};
    if (store->open && store->open->size) {
        build_file_add(&totals, store->open->head);
        write_at_end(store, buf_bytes(&totals));
    }
    close_at(&store->fd);
    store->open = NULL;
}

static void open_file(struct build_store *store, struct stored *build)
{
    if (store->open == build && store->fd >= 0)
        return;
    close_file(store);
    AUTO_FREE char *path = path_of(store, build);
    mkdir(store->dir, 0700);
    store->open = build;
    store->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    /* Someone has deleted it. */
    if (store->fd >= 0 && lseek(store->fd, 0, SEEK_END) < (off_t)build->size)
        build->size = 0;
    (void)!ftruncate(store->fd, (off_t)build->size);
}

static void take_in(struct build_store *store, struct stored *build)
{
    TAILQ_INSERT_HEAD(&store->order, build, link);
    table_remove(&store->by_key, bytes_of(build->head->key));
    table_put(&store->by_key, bytes_of(build->head->key), build);
}

static void forget(struct build_store *store, struct stored *build)
{
    TAILQ_REMOVE(&store->order, build, link);
    if (table_get(&store->by_key, bytes_of(build->head->key)) == build)
        table_remove(&store->by_key, bytes_of(build->head->key));
    cubby__build_record__free_unpacked(build->head, NULL);
    free(build);
}

/* NULL for a file that is damaged, which is removed, or of a later release, which stays. */
static struct stored *read_stored(const char *path)
{
    AUTO(arena) arena = {0};
    AUTO(buf) contents = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    char heading[sizeof BUILD_FILE_HEADING] = "";
    if (fd < 0 || fstat(fd, &status) != 0 || pread(fd, heading, sizeof heading - 1, 0) < 0 ||
        (text_starts(heading, "cubby-build ") && !text_equal(heading, BUILD_FILE_HEADING)))
        return NULL;

    size_t size = (size_t)status.st_size, end_size = size < END_SIZE ? size : END_SIZE, last = 0;
    char *end = arena_alloc(&arena, end_size);
    struct build_file file = {0};
    if (pread(fd, end, end_size, (off_t)(size - end_size)) == (ssize_t)end_size &&
        (file.head = build_file_last_head(&arena, (struct bytes){end, end_size}, &last)))
        file.size = size - last > strlen(BUILD_FILE_HEADING) ? size - last : size;
    else if (!fd_read_all(fd, &contents, NULL))
        return NULL;
    if ((!file.head && !build_file_read(&arena, buf_bytes(&contents), &file, NULL)) ||
        !text_equal(file.head->build->id, path_base(path))) {
        unlink(path);
        return NULL;
    }
    struct stored *build = xcalloc(1, sizeof *build);
    set_head(build, file.head);
    EACH (call, &file.calls)
        note_cause(build->head, *call);
    build->size = file.size;
    build->changed_ms = clock_ns_of(status.st_mtim) / NS_PER_MS;
    return build;
}

static int earlier_first(const void *left, const void *right)
{
    const struct stored *a = *(struct stored *const *)left, *b = *(struct stored *const *)right;
    int64_t first = a->changed_ms, second = b->changed_ms;
    if (first == second) {
        first = a->head->build->ended_ms;
        second = b->head->build->ended_ms;
    }
    return (first > second) - (first < second);
}

static void load(struct build_store *store)
{
    AUTO(arena) arena = {0};
    struct strings names = {0};
    VEC(struct stored *) found = {0};
    if (store->loaded)
        return;
    store->loaded = true;
    if (!dir_list(&arena, store->dir, &names, NULL))
        return;
    EACH (name, &names) {
        struct stored *build = read_stored(path_join(&arena, store->dir, *name));
        if (build)
            PUSH(&arena, &found, build);
    }
    if (found.count)
        qsort(found.items, found.count, sizeof(struct stored *), earlier_first);
    /* The clock has been set back since a build from the future, so the others are later. */
    int64_t future_ms = clock_wall_ms() + CLOCK_SLACK_MS;
    EACH (build, &found)
        if ((*build)->changed_ms > future_ms)
            take_in(store, *build);
    EACH (build, &found)
        if ((*build)->changed_ms <= future_ms)
            take_in(store, *build);
}

static void remove_build(struct build_store *store, struct stored *build)
{
    AUTO_FREE char *path = path_of(store, build);
    if (store->open == build)
        close_file(store);
    unlink(path);
    forget(store, build);
}

/* The next build to go, or NULL. So one caller that sends too much loses only its own. */
static struct stored *find_excess(const struct build_store *store)
{
    struct share {
        uint64_t size;
        struct stored *oldest;
    } *largest = NULL;
    AUTO(arena) arena = {0};
    AUTO(table) shares = {0};
    uint64_t size = 0, count = 0;
    struct stored *build;
    TAILQ_FOREACH(build, &store->order, link)
    {
        struct bytes writer = bytes_of(build->head->build->writer);
        struct share *share = table_get(&shares, writer);
        if (!share)
            table_put(&shares, writer, share = NEW(&arena, struct share));
        uint64_t charge = build->size > LEAST_CHARGE ? build->size : LEAST_CHARGE;
        *share = (struct share){share->size + charge, build};
        largest = !largest || share->size > largest->size ? share : largest;
        size += charge;
        count++;
    }
    return count > 1 && (size > store->limits.size || count > store->limits.count) ? largest->oldest
                                                                                   : NULL;
}

static void prune(struct build_store *store)
{
    for (struct stored *build; (build = find_excess(store));)
        remove_build(store, build);
}

/* A build from the future goes with the oldest one whose age is known. */
static bool last_has_expired(struct build_store *store, int64_t surely_now_ms)
{
    int64_t now_ms = clock_wall_ms();
    struct stored *build = TAILQ_LAST(&store->order, order);
    while (build && build->changed_ms > now_ms)
        build = TAILQ_PREV(build, order, link);
    return build && surely_now_ms - build->changed_ms > store->limits.retention_ms;
}

void build_store_expire(struct build_store *store, int64_t surely_now_ms)
{
    HOLD(&store->lock);
    load(store);
    while (last_has_expired(store, surely_now_ms))
        remove_build(store, TAILQ_LAST(&store->order, order));
}

struct build_store *build_store_open(const char *dir, struct build_limits limits)
{
    struct build_store *store = xmalloc(sizeof *store);
    *store = (struct build_store){xstrdup(dir), limits, .fd = -1};
    TAILQ_INIT(&store->order);
    return store;
}

void build_store_close(struct build_store *store)
{
    if (!store)
        return;
    close_file(store);
    for (struct stored *build = TAILQ_FIRST(&store->order), *next; build; build = next) {
        next = TAILQ_NEXT(build, link);
        forget(store, build);
    }
    table_release(&store->by_key);
    free(store->dir);
    free(store);
}

static struct stored *build_for(struct build_store *store, const struct build_addition *addition)
{
    struct stored *build = table_get(&store->by_key, bytes_of(addition->key));
    if (build && (!addition->longest_pause_ms ||
                  llabs(addition->call->started_us / 1000 - build->head->build->ended_ms) <=
                      addition->longest_pause_ms + (int64_t)(addition->call->duration_us / 1000)))
        return build;
    AUTO(arena) arena = {0};
    Cubby__BuildRecord *head = message_new(&arena, &cubby__build_record__descriptor);
    head->key = (char *)addition->key;
    head->build = message_new(&arena, &cubby__build__descriptor);
    head->build->id = random_hex(&arena, ID_BYTES);
    build = xcalloc(1, sizeof *build);
    set_head(build, head);
    take_in(store, build);
    return build;
}

static bool fill_name(char **name, const char *given)
{
    if (**name || !*given)
        return false;
    if (*name != protobuf_c_empty_string)
        free(*name);
    *name = xcheck(strndup(given, BUILD_LONGEST_NAME));
    return true;
}

static bool fill_names(Cubby__Build *build, const Cubby__Build *about)
{
    bool filled = fill_name(&build->name, about->name);
    filled |= fill_name(&build->ci_job, about->ci_job);
    filled |= fill_name(&build->commit, about->commit);
    filled |= fill_name(&build->runner, about->runner);
    filled |= fill_name(&build->root, about->root);
    filled |= fill_name(&build->writer, about->writer);
    return filled;
}

void build_store_add(struct build_store *store, const struct build_addition *addition)
{
    Cubby__BuildCall *call = addition->call;
    if (!build_call_is_sound(call))
        return;
    HOLD(&store->lock);
    load(store);
    struct stored *build = build_for(store, addition);
    if (call->number && call->number <= build->head->last_number)
        return;
    call->number = call->number ? call->number : build->head->last_number + 1;
    build->changed_ms = clock_wall_ms();
    TAILQ_REMOVE(&store->order, build, link);
    TAILQ_INSERT_HEAD(&store->order, build, link);
    open_file(store, build);

    AUTO(buf) records = {0};
    bool has_new_names = fill_names(build->head->build, addition->about);
    Cubby__BuildRecord record = CUBBY__BUILD_RECORD__INIT;
    record.call = call;
    if (!build->size)
        buf_add_text(&records, BUILD_FILE_HEADING);
    if (!build->size || has_new_names)
        build_file_add(&records, build->head);
    build_file_add(&records, &record);
    uint64_t before = build->size;
    if (before + records.size <= LARGEST_FILE && write_at_end(store, buf_bytes(&records)))
        build->size += records.size;
    build_count_call(build->head, call);
    note_cause(build->head, call);
    if (addition->added)
        addition->added(addition->context, build->head->build, has_new_names, call);
    /* Pruning visits every build, so it waits for a new one, or for a mebibyte more of this one. */
    if (build->head->build->calls == 1 || before >> 20 != build->size >> 20)
        prune(store);
}

void build_store_list(struct build_store *store, void (*visit)(void *, const Cubby__BuildRecord *),
                      void *context)
{
    HOLD(&store->lock);
    load(store);
    prune(store);
    struct stored *build;
    TAILQ_FOREACH(build, &store->order, link)
    visit(context, build->head);
}

static bool add_totals(struct build_store *store, const char *id, struct buf *totals)
{
    HOLD(&store->lock);
    load(store);
    struct stored *build = TAILQ_FIRST(&store->order);
    while (build && !text_equal(build->head->build->id, id))
        build = TAILQ_NEXT(build, link);
    if (build)
        build_file_add(totals, build->head);
    return build;
}

bool build_store_read(struct build_store *store, const char *id, struct buf *out, struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(buf) contents = {0};
    struct build_file file;
    bool is_id = strlen(id) == 2 * ID_BYTES && !id[strspn(id, "0123456789abcdef")];
    if (is_id && file_read(path_join(&arena, store->dir, id), &contents, NULL) &&
        build_file_read(&arena, buf_bytes(&contents), &file, NULL))
        buf_add(out, contents.data, file.size);
    else
        buf_add_text(out, BUILD_FILE_HEADING);
    return add_totals(store, id, out) || FAIL(err, ERR_NOT_FOUND, "there is no build '%s'", id);
}
