#include "client/base/spool.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SPOOL_VERSION = 1,
    LOCK_TRIES = 200 /* A millisecond apart. The holder may have been suspended. */
};

/* In the order of preference. */
static struct strings paths_of(const struct call *call)
{
    struct arena *arena = call->arena;
    struct digest store = digest_of(bytes_of(call->settings.dir));
    const char *name =
        arena_printf(arena, "cubby-spool-%u-%.16s", (unsigned)geteuid(), digest_hex(&store).text);
    const char *chosen = env_get(&call->command.env, "TMPDIR");
    return strings_from(arena,
                        LIST(path_join(arena, call->settings.dir, "spool"),
                             path_join(arena, chosen && *chosen == '/' ? chosen : "/tmp", name)));
}

/* Returns a descriptor or -1. Others can write to a temporary folder, so only our own file does. */
static int open_locked(const char *path, int flags)
{
    int fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_uid == geteuid() && status.st_nlink == 1)
        for (int tries = LOCK_TRIES; tries--; clock_sleep_ms(1))
            if (flock(fd, (flags & O_RDWR ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0 ||
                errno != EWOULDBLOCK)
                return fd;
    close_at(&fd);
    return -1;
}

/* What cannot be understood counts as empty. */
static json_t *load(int fd)
{
    AUTO(buf) text = {0};
    json_t *spool = fd_read_all(fd, &text, NULL)
                        ? json_loadb(buf_text(&text), text.size, JSON_DISABLE_EOF_CHECK, NULL)
                        : NULL;
    if (json_integer_value(json_object_get(spool, "version")) == SPOOL_VERSION &&
        json_is_object(json_object_get(spool, "counters")))
        return spool;
    json_decref(spool);
    return json_pack("{s:i, s:{}}", "version", SPOOL_VERSION, "counters");
}

void spool_sum(json_t *counters, const char *name, json_int_t amount)
{
    uint64_t sum = (uint64_t)json_integer_value(json_object_get(counters, name)) + (uint64_t)amount;
    json_object_set_new(counters, name, json_integer((json_int_t)sum));
}

/* In place, which needs no further space on a full disk. */
static bool update(const char *path, Local__Counter *const *counters, size_t count, const char *why)
{
    AUTO_CLOSE int fd = open_locked(path, O_RDWR | O_CREAT);
    if (fd < 0)
        return false;
    json_t *spool = load(fd);
    for (size_t i = 0; i < count; i++)
        spool_sum(json_object_get(spool, "counters"), counters[i]->name,
                  (json_int_t)counters[i]->value);
    if (why) {
        json_object_set_new(spool, "latest", text_json(why));
        json_object_set_new(spool, "time", json_integer(clock_wall_ns()));
    }
    AUTO_FREE char *text = json_dumps(spool, JSON_COMPACT);
    json_decref(spool);
    return text && lseek(fd, 0, SEEK_SET) == 0 && fd_write_all(fd, bytes_of(text), NULL) &&
           ftruncate(fd, (off_t)strlen(text)) == 0;
}

static void add(const struct call *call, Local__Counter *const *counters, size_t count,
                const char *why)
{
    struct strings paths = paths_of(call);
    EACH (path, &paths)
        if (update(*path, counters, count, why))
            return;
}

void spool_add_fault(const struct call *call, enum fault fault, const char *why)
{
    Local__Counter counter = LOCAL__COUNTER__INIT;
    counter.name = (char *)fault_counter(fault);
    counter.value = 1;
    add(call, (Local__Counter *[]){&counter}, 1, why);
}

void spool_add_counters(const struct call *call, Local__Counter *const *counters, size_t count)
{
    add(call, counters, count, NULL);
}

const char *spool_read(const struct call *call, json_t *counters)
{
    const char *latest = "", *name = NULL;
    json_int_t latest_time = 0;
    struct strings paths = paths_of(call);
    EACH (path, &paths) {
        AUTO_CLOSE int fd = open_locked(*path, O_RDONLY);
        if (fd < 0)
            continue;
        json_t *spool = load(fd), *value = NULL;
        json_object_foreach(json_object_get(spool, "counters"), name, value)
            spool_sum(counters, name, json_integer_value(value));
        json_int_t time = json_integer_value(json_object_get(spool, "time"));
        const char *text = json_string_value(json_object_get(spool, "latest"));
        if (text && time > latest_time) {
            latest = arena_strdup(call->arena, text);
            latest_time = time;
        }
        json_decref(spool);
    }
    return latest;
}

void spool_zero(const struct call *call)
{
    struct strings paths = paths_of(call);
    EACH (path, &paths)
        unlink(*path);
}
