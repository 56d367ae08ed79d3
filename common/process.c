#include "common/process.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/linux.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CLOSE_RANGE_ON_EXEC = 1 << 2,
    MOST_SEARCHES = 100
};

static bool set_descriptors(const int stdio[3])
{
    /* Copies first, because one of the three may be the number of another. */
    int copies[3];
    for (int i = 0; i < 3; i++) {
        int source = stdio[i] >= 0 ? stdio[i] : open("/dev/null", O_RDWR | O_CLOEXEC);
        if ((copies[i] = fcntl(source, F_DUPFD_CLOEXEC, 3)) < 0)
            return false;
    }
    for (int i = 0; i < 3; i++)
        if (dup2(copies[i], i) < 0)
            return false;
    if (syscall(SYS_close_range, 3U, ~0U, CLOSE_RANGE_ON_EXEC) != 0)
        for (int fd = 3; fd < 4096; fd++)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    return true;
}

/* No signal comes if the parent has died already. An observed child would then wait for ever. */
static bool end_with(pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0)
        return false;
    if (getppid() != parent)
        _exit(127);
    return true;
}

static _Noreturn void become(const struct process_spec *spec, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    if ((spec->inherits || set_descriptors(spec->stdio)) && (!spec->dir || chdir(spec->dir) == 0) &&
        (!spec->new_session || setsid() >= 0) && (spec->outlives_parent || end_with(parent)) &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
        (!spec->prepare || spec->prepare(spec->context)))
        execve(spec->program, (char *const *)spec->argv, (char *const *)spec->env);

#if __GLIBC_PREREQ(2, 32)
    const char *cause = strerrordesc_np(errno);
#else
    const char *cause = strerror(errno); /* It only reads, since no program sets a locale. */
#endif
    const char *parts[] = {"cannot run ", spec->program, ": ", cause ? cause : "unknown error",
                           "\n"};
    struct iovec pieces[COUNT(parts)];
    for (size_t i = 0; i < COUNT(parts); i++)
        pieces[i] = (struct iovec){(void *)parts[i], strlen(parts[i])};
    (void)!writev(STDERR_FILENO, pieces, COUNT(parts));
    _exit(127);
}

bool process_start(const struct process_spec *spec, pid_t *pid, struct error *err)
{
    pid_t parent = getpid();
    /* The bare system call, so that no library's fork handlers run. */
    *pid = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (*pid == 0)
        become(spec, parent);
    return *pid > 0 || FAIL_ERRNO(err, "cannot start %s", spec->program);
}

int process_wait(pid_t pid)
{
    return process_wait_with_usage(pid, NULL);
}

int process_wait_with_usage(pid_t pid, struct rusage *usage)
{
    int status = W_EXITCODE(127, 0);
    while (wait4(pid, &status, 0, usage) < 0 && errno == EINTR) {
    }
    return status;
}

int process_exit_code(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool has_variable(struct bytes env, const char *assignment)
{
    for (const char *at = env.data; at < env.data + env.size; at += strlen(at) + 1)
        if (text_equal(at, assignment))
            return true;
    return false;
}

static bool kill_any_marked(const char *assignment)
{
    AUTO(arena) arena = {0};
    struct strings names;
    bool found = false;
    if (!dir_list(&arena, "/proc", &names, NULL))
        return false;
    EACH (name, &names) {
        AUTO(buf) env = {0};
        pid_t pid = (pid_t)strtol(*name, NULL, 10);
        if (pid > 0 && file_read(arena_printf(&arena, "/proc/%d/environ", pid), &env, NULL) &&
            has_variable(buf_bytes(&env), assignment))
            found |= kill(pid, SIGKILL) == 0;
    }
    return found;
}

void process_kill_marked(const char *assignment)
{
    /* One of them may have forked meanwhile. */
    for (int searches = 0; searches < MOST_SEARCHES && kill_any_marked(assignment); searches++)
        clock_sleep_ms(1);
}

const char *process_self(struct arena *arena)
{
    const char *self = file_link_target(arena, "/proc/self/exe");
    /* In a release archive, ops/archive/starter.c has run the loader, and stands for the program.
     */
    return self && text_starts(path_base(self), "ld.so") ? program_invocation_name : self;
}

struct strings process_candidates(struct arena *arena, const char *name, const char *search_path)
{
    if (strchr(name, '/'))
        return strings_from(arena, LIST(name));
    struct strings paths = strings_split(arena, search_path ? search_path : "/bin:/usr/bin", ':');
    EACH (path, &paths)
        *path = path_join(arena, **path ? *path : ".", name);
    return paths;
}

const char *process_find(struct arena *arena, const char *name, const char *search_path)
{
    struct strings candidates = process_candidates(arena, name, search_path);
    EACH (path, &candidates)
        if (file_is_program(*path))
            return *path;
    return NULL;
}

const char *process_find_helper(struct arena *arena, const char *name)
{
    const char *found = process_find(arena, name, getenv("PATH")), *self = process_self(arena);
    if (found || !self)
        return found;
    const char *folder = path_dir(arena, self);
    const char *beside = path_join(arena, folder, name),
               *packed = arena_printf(arena, "%s/libexec/cubby/%s", path_dir(arena, folder), name);
    return file_is_program(beside) ? beside : file_is_program(packed) ? packed : NULL;
}

static const char *value_of(const char *assignment, const char *name)
{
    /* A hit asks for dozens of names, and the first letter rules out most variables. */
    const char *rest = *assignment == *name ? text_after(assignment, name) : NULL;
    return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *env_get(const struct strings *env, const char *name)
{
    EACH (assignment, env) {
        const char *value = value_of(*assignment, name);
        if (value)
            return value;
    }
    return NULL;
}

const char *env_get_first(const struct strings *env, const char *const *names)
{
    for (; *names; names++) {
        const char *value = env_get(env, *names);
        if (value && *value)
            return value;
    }
    return NULL;
}

struct strings env_with(struct arena *arena, const struct strings *env, const char *name,
                        const char *value)
{
    struct strings changed = {0};
    changed.items = arena_grow(arena, NULL, env->count, &changed.capacity, sizeof *changed.items);
    EACH (assignment, env)
        if (!value_of(*assignment, name))
            strings_push(arena, &changed, *assignment);
    if (value)
        strings_push(arena, &changed, arena_printf(arena, "%s=%s", name, value));
    return changed;
}
