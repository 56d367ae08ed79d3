#include "support.h"

#include "common/file.h"
#include "common/path.h"
#include "proto/wire/message.h"
#include "storage/ledger/segment.h"
#include "storage/maintain/maintain.h"

#include <endian.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

int fixture_set_up_closed(void **state)
{
    struct fixture *f = *state = xcalloc(1, sizeof *f);
    f->top = mkdtemp(arena_strdup(&f->arena, "/tmp/cubby-ledger-XXXXXX"));
    f->dir = path_join(&f->arena, f->top, "ledger");
    return 0;
}

int fixture_set_up(void **state)
{
    fixture_set_up_closed(state);
    struct fixture *f = *state;
    f->ledger = ledger_open(f->dir, 0, &f->err);
    return !f->ledger;
}

int fixture_tear_down(void **state)
{
    struct fixture *f = *state;
    ledger_close(f->ledger);
    tree_remove(f->top);
    arena_release(&f->arena);
    free(f);
    return 0;
}

void close_ledger(struct fixture *f)
{
    ledger_close(f->ledger);
    f->ledger = NULL;
}

void reopen_ledger(struct fixture *f)
{
    close_ledger(f);
    assert_non_null(f->ledger = ledger_open(f->dir, 0, &f->err));
}

const char *ledger_path(struct fixture *f, const char *name)
{
    return path_join(&f->arena, f->dir, name);
}

const char *newest_segment(struct fixture *f)
{
    struct strings names;
    assert_true(dir_list(&f->arena, ledger_path(f, "history"), &names, &f->err));
    return path_join(&f->arena, ledger_path(f, "history"), names.items[names.count - 1]);
}

Cubby__Event *write_event(struct arena *arena, unsigned number)
{
    Cubby__Event *event = message_new(arena, &cubby__event__descriptor);
    event->what_case = CUBBY__EVENT__WHAT_WRITE;
    event->write = message_new(arena, &cubby__write__descriptor);
    event->write->id = arena_printf(arena, "id-%u", number);
    event->write->writer = arena_printf(arena, "writer-%u", number % 3);
    return event;
}

Cubby__Event *fetch_event(struct arena *arena, const char *id)
{
    Cubby__Event *event = message_new(arena, &cubby__event__descriptor);
    event->what_case = CUBBY__EVENT__WHAT_FETCH;
    event->fetch = message_new(arena, &cubby__fetch__descriptor);
    event->fetch->id = arena_strdup(arena, id);
    return event;
}

Cubby__Event *audit_event(struct arena *arena, const char *id)
{
    Cubby__Event *event = message_new(arena, &cubby__event__descriptor);
    event->what_case = CUBBY__EVENT__WHAT_AUDIT;
    event->audit = message_new(arena, &cubby__audit__descriptor);
    event->audit->id = arena_strdup(arena, id);
    return event;
}

Cubby__Event *decision_event(struct arena *arena, const char *verb)
{
    Cubby__Event *event = message_new(arena, &cubby__event__descriptor);
    event->what_case = CUBBY__EVENT__WHAT_DECISION;
    event->decision = message_new(arena, &cubby__decision__descriptor);
    event->decision->verb = arena_strdup(arena, verb);
    return event;
}

uint64_t append(struct fixture *f, Cubby__Event *event)
{
    assert_true(ledger_append(f->ledger, event, &f->err));
    return event->serial;
}

void append_as_release_0_1(const char *segment, Cubby__Event *event, uint64_t serial)
{
    AUTO(arena) arena = {0};
    AUTO(buf) frame = {0};
    AUTO_CLOSE int fd = open(segment, O_WRONLY | O_APPEND | O_CLOEXEC);
    segment_add_frame(&frame, serial, message_bytes(&arena, &event->base));
    assert_true(fd_write_all(fd, buf_bytes(&frame), NULL));
    event->serial = serial;
    event->time_ms = (int64_t)serial / 1000;
}

static bool collect(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct serials *serials = context;
    PUSH(serials->arena, serials, event->serial);
    return true;
}

struct serials walk(struct fixture *f, struct ledger_query query)
{
    struct serials serials = {.arena = &f->arena};
    ledger_walk(f->ledger, &query, collect, &serials);
    return serials;
}

size_t count_of(struct fixture *f, enum ledger_index index, const char *term)
{
    struct ledger_query query = {.index = index, .term = term};
    size_t count = walk(f, query).count;
    assert_int_equal(ledger_count(f->ledger, &query), count);
    return count;
}

uint64_t next_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

size_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (size_t)status.st_size;
}

void flip_bit(const char *path, size_t offset, unsigned bit)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    uint8_t byte = 0;
    assert_int_equal(pread(fd, &byte, 1, (off_t)offset), 1);
    byte ^= (uint8_t)(1U << bit % 8);
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)offset), 1);
}

void set_version(const char *path, uint8_t version)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    uint8_t header[SEGMENT_HEADER_SIZE - 8];
    assert_int_equal(read(fd, header, sizeof header), sizeof header);
    header[3] = version;
    uint64_t checksum = htole64(XXH3_64bits(header, sizeof header));
    assert_int_equal(write(fd, &checksum, sizeof checksum), sizeof checksum);
    assert_int_equal(pwrite(fd, header, sizeof header, 0), sizeof header);
}

void limit_file_size(size_t size)
{
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = size ? size : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

void ignore_progress(void *context, const char *task, uint64_t done, uint64_t total)
{
    (void)context;
    (void)task;
    assert_true(done < total);
}

void back_up(struct fixture *f, const char *to)
{
    assert_true(backup_store(f->top, to, &(struct maintain_callbacks){.progress = ignore_progress},
                             &(struct maintain_counts){0}, &f->err));
}

static void count_problem(void *context, const char *path, const char *problem, bool repaired)
{
    size_t *counts = context;
    assert_true(*path && *problem);
    counts[repaired]++;
}

size_t problems_in(const char *store_dir, size_t *repaired)
{
    size_t counts[2] = {0};
    struct maintain_callbacks callbacks = {ignore_progress, count_problem, counts};
    assert_true(
        fsck_store(store_dir, repaired != NULL, &callbacks, &(struct maintain_counts){0}, NULL));
    if (repaired)
        *repaired = counts[true];
    return counts[false];
}
