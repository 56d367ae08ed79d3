#include "fuzz.h"

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* libFuzzer's entry points and the linker's wrappers take no context. */
static struct {
    const struct fuzz_target *target;
    char *dir;
    int home;
    struct fuzz *fuzz;
} session;

__typeof__(open) __real_open64, __wrap_open64;
__typeof__(opendir) __real_opendir, __wrap_opendir;

static bool may_open(const char *path)
{
    AUTO(arena) arena = {0};
    if (!session.fuzz ||
        path_below(path_fold(&arena, path_join(&arena, session.dir, path)), session.dir))
        return true;
    errno = ENOENT;
    return false;
}

int __wrap_open64(const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
    va_end(args);
    return may_open(path) ? __real_open64(path, flags, mode) : -1;
}

DIR *__wrap_opendir(const char *path)
{
    return may_open(path) ? __real_opendir(path) : NULL;
}

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: required: %s\n", file, line, condition);
    abort();
}

struct fuzz *fuzz_current(void)
{
    return session.fuzz;
}

bool fuzz_has_more(const struct fuzz *fuzz)
{
    return fuzz->taken < fuzz->parts.count;
}

struct bytes fuzz_take(struct fuzz *fuzz)
{
    return fuzz_has_more(fuzz) ? fuzz->parts.items[fuzz->taken++] : bytes_of("");
}

const char *fuzz_take_text(struct fuzz *fuzz)
{
    struct bytes part = fuzz_take(fuzz);
    return arena_copy(&fuzz->arena, part.data, part.size);
}

void fuzz_write(const char *path, struct bytes data)
{
    REQUIRE(file_write(path, data, 0644, NULL));
}

int fuzz_file(struct bytes data)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && fd_write_all(fd, data, NULL) && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static void remove_folder(void)
{
    tree_remove(session.dir);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_TARGET"), *base = getenv("TMPDIR");
    for (session.target = fuzz_targets; !text_equal(session.target->name, name);)
        if (!(++session.target)->name)
            break;
    if (!session.target->name) {
        fputs("FUZZ_TARGET must be one of:", stderr);
        for (const struct fuzz_target *target = fuzz_targets; target->name; target++)
            fprintf(stderr, " %s", target->name);
        fputs("\n", stderr);
        exit(2);
    }
    AUTO_FREE char *pattern = xprintf("%s/cubby-fuzz-XXXXXX", base && *base ? base : "/tmp");
    REQUIRE(mkdtemp(pattern) && (session.dir = realpath(pattern, NULL)));
    REQUIRE((session.home = open(".", O_PATH | O_CLOEXEC)) >= 0 && atexit(remove_folder) == 0);

    /* Another C library may call open() by another name, and the wrapper would guard nothing. */
    AUTO(buf) outside = {0};
    session.fuzz = &(struct fuzz){0};
    REQUIRE(!file_read("/proc/self/comm", &outside, NULL));
    session.fuzz = NULL;
    return 0;
}

static void split(struct fuzz *fuzz)
{
    for (struct bytes rest = fuzz->whole;;) {
        const char *end = memmem(rest.data, rest.size, FUZZ_SEPARATOR, strlen(FUZZ_SEPARATOR));
        size_t size = end ? (size_t)(end - rest.data) : rest.size;
        PUSH(&fuzz->arena, &fuzz->parts,
             (struct bytes){memcpy(xmalloc(size), rest.data, size), size});
        if (!end)
            return;
        size += strlen(FUZZ_SEPARATOR);
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz fuzz = {.dir = session.dir, .whole = {size ? (const char *)data : "", size}};
    split(&fuzz);
    /* libFuzzer's own paths start at the folder in which it was started. */
    REQUIRE(chdir(session.dir) == 0);
    session.fuzz = &fuzz;
    session.target->run(&fuzz);
    session.fuzz = NULL;
    REQUIRE(fchdir(session.home) == 0);
    EACH (part, &fuzz.parts)
        free((void *)part->data);
    arena_release(&fuzz.arena);
    return 0;
}
