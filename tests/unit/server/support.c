/* The world of one test, and its daemons. */
#include "support.h"

#include "common/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int world_set_up(void **state)
{
    struct world *world = *state = xcalloc(1, sizeof *world);
    world->dir = mkdtemp(arena_strdup(&world->arena, "/tmp/cubby-server-XXXXXX"));
    world->wait.timeout_ms = PATIENCE_MS;
    return !world->dir;
}

int daemon_wait(struct daemon *daemon)
{
    int code = process_exit_code(process_wait(daemon->pid));
    daemon->pid = 0;
    return code;
}

static bool ends_well(struct daemon *daemon)
{
    if (!daemon->pid)
        return true;
    kill(daemon->pid, SIGCONT);
    kill(daemon->pid, SIGTERM);
    AUTO(buf) log = {0};
    int code = daemon_wait(daemon);
    if (code && file_read(daemon->log, &log, NULL))
        fprintf(stderr, "cubbyd ended with %d:\n%s", code, buf_text(&log));
    return !code;
}

int world_tear_down(void **state)
{
    struct world *world = *state;
    bool well = true;
    EACH (fd, &world->descriptors)
        close(*fd);
    EACH (remote, &world->remotes)
        remote_close(*remote);
    for (size_t i = world->daemons.count; i--;)
        well &= ends_well(world->daemons.items[i]);
    tree_remove(world->dir);
    arena_release(&world->arena);
    free(world);
    return !well;
}

const char *world_path(struct world *world, const char *name)
{
    return path_join(&world->arena, world->dir, name);
}

struct bytes noise(struct world *world, uint64_t seed, size_t size)
{
    char *data = arena_alloc(&world->arena, size);
    uint64_t state = seed * 0x9e3779b97f4a7c15 + 1;
    for (size_t i = 0; i < size; i++)
        data[i] = (char)((state = state * 6364136223846793005 + 1442695040888963407) >> 56);
    return (struct bytes){data, size};
}

int file_holding(struct world *world, struct bytes data)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    PUSH(&world->arena, &world->descriptors, fd);
    assert_true(fd_write_all(fd, data, &world->err));
    return fd;
}

void damage_blob(struct world *world, const char *store_dir, const struct digest *digest)
{
    struct digest_hex hex = digest_hex(digest);
    AUTO_CLOSE int fd = open(arena_printf(&world->arena, "%s/%s/blobs/%.2s/%s-%zu", world->dir,
                                          store_dir, hex.text, hex.text, (size_t)digest->size),
                             O_WRONLY);
    assert_int_equal(pwrite(fd, "\xde\xad", 2, lseek(fd, -2, SEEK_END)), 2);
}

const char *write_tokens(struct world *world, const struct identity *people, size_t count)
{
    AUTO(buf) text = {0};
    buf_add_text(&text, TOKENS_HEADING "\n");
    for (size_t i = 0; i < count; i++) {
        struct identity identity = people[i];
        identity.token = digest_of(bytes_of(identity.name));
        identity_add_line(&text, &identity);
    }
    const char *path = world_path(world, "tokens");
    assert_true(file_write(path, buf_bytes(&text), 0600, &world->err));
    return path;
}

static struct daemon *spawn(struct world *world, const char *name, const char *const *mode,
                            const char *const *flags, int stderr_fd)
{
    struct arena *arena = &world->arena;
    struct daemon *daemon = NEW(arena, struct daemon);
    daemon->dir = world_path(world, name);
    struct strings argv = strings_from(arena, LIST("cubbyd", "--dir", daemon->dir));
    for (; *mode; mode++)
        strings_push(arena, &argv, *mode);
    for (; flags && *flags; flags++)
        strings_push(arena, &argv, *flags);
    struct process_spec spec = {.program = BIN_DIR "/cubbyd",
                                .argv = argv.items,
                                .env = (const char *const *)environ,
                                .stdio = {-1, -1, stderr_fd}};
    assert_true(process_start(&spec, &daemon->pid, &world->err));
    PUSH(arena, &world->daemons, daemon);
    return daemon;
}

size_t daemon_log_count(const struct daemon *daemon, const char *words)
{
    AUTO(buf) log = {0};
    size_t count = 0;
    assert_true(file_read(daemon->log, &log, NULL));
    for (const char *at = buf_text(&log); (at = strstr(at, words)); at++)
        count++;
    return count;
}

long daemon_memory_mib(const struct daemon *daemon, const char *field)
{
    AUTO(buf) text = {0};
    AUTO_FREE char *path = xprintf("/proc/%d/status", (int)daemon->pid);
    assert_true(file_read(path, &text, NULL));
    return strtol(strstr(buf_text(&text), field) + strlen(field), NULL, 10) / KIB;
}

struct daemon *start_server(struct world *world, const char *name, const char *const *flags)
{
    const char *log = arena_printf(&world->arena, "%s/%s.log", world->dir, name);
    AUTO_CLOSE int fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    struct daemon *daemon =
        spawn(world, name, LIST("--listen", "127.0.0.1:0", "--audit-share", "0"), flags, fd);
    daemon->log = log;
    EVENTUALLY(daemon_log_count(daemon, "\"listening\""));
    AUTO(buf) text = {0};
    assert_true(file_read(log, &text, &world->err));
    const char *address = strstr(buf_text(&text), "127.0.0.1:");
    daemon->url = arena_printf(&world->arena, "grpc://%.*s", (int)strcspn(address, "\""), address);
    return daemon;
}

struct daemon *start_local(struct world *world, const char *name)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    AUTO_CLOSE int reading = ends[0];
    struct daemon *daemon = spawn(world, name, LIST("--local"), NULL, ends[1]);
    close(ends[1]);
    AUTO(buf) complaint = {0};
    assert_true(fd_read_all(reading, &complaint, &world->err));
    assert_string_equal(buf_text(&complaint), "");
    daemon->log = path_join(&world->arena, daemon->dir, "cubbyd.log");
    return daemon;
}
