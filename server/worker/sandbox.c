#include "server/worker/sandbox.h"

#include "common/clock.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "common/userns.h"
#include "server/worker/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUILD_DIR "/build" /* Where an action finds an input root that is no rootfs. */
#define MARK_VARIABLE "CUBBYD_SANDBOX_OF"
#define NOBODY "65534"
#define NO_PROGRAM "/no-such-program"

enum {
    TICK_MS = 100,
    START_MS = 30 * 1000,
    OPEN_FILES = 4096,
    COMPLAINT_SIZE = 300,
};

static void add(struct buf *options, const char *const *words)
{
    for (; *words; words++)
        buf_add(options, *words, strlen(*words) + 1);
}

static void add_mounts(struct buf *options, const struct sandbox *sandbox,
                       const struct workspace *workspace, const struct sandbox_run *run)
{
    AUTO(arena) arena = {0};
    const char *root = path_join(&arena, workspace->dir, "root");
    if (run->job->is_rootfs) {
        add(options, LIST("--bind", root, "/"));
    } else {
        if (sandbox->host_view.count)
            add(options, sandbox->host_view.items);
        add(options, LIST("--bind", root, BUILD_DIR, "--bind",
                          path_join(&arena, workspace->dir, "tmp"), "/tmp"));
    }
    add(options, LIST("--proc", "/proc", "--dev", "/dev", "--bind",
                      path_join(&arena, workspace->dir, "shm"), "/dev/shm"));
    if (run->devices) {
        EACH (device, run->devices)
            add(options, LIST("--dev-bind", *device, *device));
        add(options, LIST("--ro-bind-try", "/sys", "/sys"));
    }
    /* These are in memory, where files would escape the count of an action's use. */
    add(options, LIST("--remount-ro", "/dev"));
    if (!run->job->is_rootfs)
        add(options, LIST("--remount-ro", "/"));
    add(options, LIST("--chdir", arena_printf(&arena, "%s/%s", run->job->is_rootfs ? "" : BUILD_DIR,
                                              run->job->working_dir)));
}

/* The options travel in a file, so that the action cannot read the server's paths from its first
 * process. Its variables are options too: bubblewrap itself must not obey an LD_PRELOAD. */
static bool write_options(int fd, const struct sandbox *sandbox, const struct workspace *workspace,
                          const struct sandbox_run *run, struct error *err)
{
    AUTO(buf) options = {0};
    add(&options, LIST("--unshare-all", "--unshare-user", "--uid", NOBODY, "--gid", NOBODY,
                       "--cap-drop", "ALL", "--hostname", "cubby", "--new-session",
                       "--die-with-parent", "--unsetenv", MARK_VARIABLE));
    if (sandbox->forbids_nesting)
        add(&options, LIST("--disable-userns"));
    add_mounts(&options, sandbox, workspace, run);
    EACH (variable, &run->job->environment) {
        const char *equals = strchr(*variable, '=');
        AUTO_FREE char *name = xprintf("%.*s", (int)(equals - *variable), *variable);
        add(&options, LIST("--setenv", name, equals + 1));
    }
    return fd_write_all(fd, buf_bytes(&options), err) &&
           (lseek(fd, 0, SEEK_SET) == 0 || FAIL_ERRNO(err, "cannot pass on the sandbox's options"));
}

struct inheritance {
    int options_fd, status_fd;
    rlim_t max_file_size;
};

static bool lower_limit(__rlimit_resource_t resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_cur = limit.rlim_max = most < limit.rlim_max ? most : limit.rlim_max;
    return setrlimit(resource, &limit) == 0;
}

static bool prepare(void *context)
{
    const struct inheritance *child = context;
    umask(022);
    return fcntl(child->options_fd, F_SETFD, 0) == 0 && fcntl(child->status_fd, F_SETFD, 0) == 0 &&
           lower_limit(RLIMIT_CORE, 0) && lower_limit(RLIMIT_NOFILE, OPEN_FILES) &&
           lower_limit(RLIMIT_FSIZE, child->max_file_size);
}

/* bubblewrap, and the first process inside, whose end ends all the others. */
struct box {
    pid_t outer, inner;
    int status_fd;
    struct buf status; /* JSON lines: the inner process, and the exit code if the command ran. */
};

static void box_release(struct box *box)
{
    if (box->outer > 0) {
        kill(box->outer, SIGKILL);
        /* An inner process that bubblewrap has not yet reported is still in its group, and would
         * wait for it for ever. */
        kill(-box->outer, SIGKILL);
        process_wait(box->outer);
        while (waitpid(-box->outer, NULL, 0) > 0) {
        }
    }
    /* Unless bubblewrap has reaped it, the inner process is now a child of this one. */
    if (box->inner > 0 && waitpid(box->inner, NULL, WNOHANG) == 0) {
        kill(box->inner, SIGKILL);
        process_wait(box->inner);
    }
    close_at(&box->status_fd);
    buf_release(&box->status);
}

static bool start(struct box *box, const struct sandbox *sandbox, const struct workspace *workspace,
                  const struct sandbox_run *run, struct error *err)
{
    int ends[2];
    AUTO_CLOSE int options_fd = memfd_create("options", MFD_CLOEXEC);
    if (options_fd < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return FAIL_ERRNO(err, "cannot start the sandbox");
    box->status_fd = ends[0];
    AUTO_CLOSE int status_fd = ends[1];

    AUTO(arena) arena = {0};
    struct strings argv =
        strings_from(&arena, LIST("bwrap", "--args", arena_printf(&arena, "%d", options_fd),
                                  "--json-status-fd", arena_printf(&arena, "%d", status_fd), "--"));
    strings_append(&arena, &argv, &run->job->arguments);
    struct inheritance inheritance = {options_fd, status_fd, sandbox->max_file_size};
    struct process_spec spec = {.program = sandbox->program,
                                .argv = argv.items,
                                .env = LIST(sandbox->mark),
                                .stdio = {-1, workspace->stdout_fd, workspace->stderr_fd},
                                .new_session = true,
                                .prepare = prepare,
                                .context = &inheritance};
    return write_options(options_fd, sandbox, workspace, run, err) &&
           process_start(&spec, &box->outer, err);
}

static int status_field(const struct box *box, const char *field)
{
    struct bytes rest = buf_bytes(&box->status), line;
    int value = -1;
    while (value < 0 && bytes_next_line(&rest, &line)) {
        json_t *object = json_loadb(line.data, line.size, 0, NULL);
        const json_t *number = json_object_get(object, field);
        value = json_is_integer(number) ? (int)json_integer_value(number) : -1;
        json_decref(object);
    }
    return value;
}

/* Returns false when bubblewrap has ended. */
static bool listen_to(struct box *box)
{
    struct pollfd status = {box->status_fd, POLLIN, 0};
    if (poll(&status, 1, TICK_MS) <= 0)
        return true;
    ssize_t got = read(box->status_fd, buf_reserve(&box->status, 512), 512);
    if (got > 0)
        buf_commit(&box->status, (size_t)got);
    box->inner = status_field(box, "child-pid");
    return got != 0 && status_field(box, "exit-code") < 0;
}

static bool not_started(const struct workspace *workspace, struct error *err)
{
    char text[COMPLAINT_SIZE + 1] = {0};
    ssize_t got = pread(workspace->stderr_fd, text, COMPLAINT_SIZE, 0);
    text[strcspn(text, "\n")] = '\0';
    return FAIL(err, strstr(text, "execvp") ? ERR_INVALID : ERR_IO, "the command did not start: %s",
                got > 0 ? text : "bubblewrap was killed");
}

bool sandbox_run(const struct sandbox *sandbox, const struct workspace *workspace,
                 const struct sandbox_run *run, struct sandbox_outcome *outcome, struct error *err)
{
    AUTO(box) box = {.status_fd = -1};
    if (!start(&box, sandbox, workspace, run, err))
        return false;
    for (int64_t started = clock_steady_ms(); listen_to(&box);) {
        int64_t spent = clock_steady_ms() - started;
        /* Ending the run before the inner process is known could leave it behind. */
        if (box.inner <= 0 && spent < START_MS)
            continue;
        if (spent > run->job->timeout_ms) {
            *outcome = (struct sandbox_outcome){128 + SIGKILL, true};
            return true;
        }
        struct memory_use usage = memory_of_sandbox(box.inner);
        if (run->watch && !run->watch(run->context, usage.memory, usage.processes, err))
            return false;
    }
    *outcome = (struct sandbox_outcome){status_field(&box, "exit-code"), false};
    return outcome->exit_code >= 0 || not_started(workspace, err);
}

static bool view_host(struct sandbox *sandbox, struct arena *arena, const struct settings *settings,
                      struct error *err)
{
    const char *secrets[] = {settings->dir,     settings->tokens, settings->oidc_rules,
                             settings->tls_key, settings->config, settings->upstream_key,
                             settings->sign_key};
    struct strings paths = settings_list(arena, settings->host_paths);
    EACH (path, &paths) {
        if (**path != '/')
            return FAIL(err, ERR_INVALID, "--host-paths: '%s' is not an absolute path", *path);
        const char *real = file_real_path(arena, *path), *target = file_link_target(arena, *path);
        for (size_t i = 0; real && i < COUNT(secrets); i++) {
            const char *secret = secrets[i] ? file_real_path(arena, secrets[i]) : NULL;
            if (secret && (path_below(secret, real) || path_below(real, secret)))
                return FAIL(err, ERR_INVALID,
                            "actions could read %s through %s; move it, or change --host-paths",
                            secrets[i], *path);
        }
        /* /bin and /lib stay links into /usr, because tools find their parts from their own
         * path. */
        bool keep_link = real && target && path_below(real, "/usr") && strings_have(&paths, "/usr");
        struct strings words = strings_from(arena, keep_link ? LIST("--symlink", real, *path)
                                                             : LIST("--ro-bind-try", *path, *path));
        strings_append(arena, &sandbox->host_view, &words);
    }
    return true;
}

/* bubblewrap looks for the program last, so failing to find it shows that all else works. */
static bool works(const struct sandbox *sandbox, struct workspace *probe, struct error *err)
{
    struct job job = {.arguments = strings_from(&probe->arena, LIST(NO_PROGRAM)),
                      .working_dir = "",
                      .timeout_ms = START_MS};
    struct sandbox_run run = {.job = &job};
    struct sandbox_outcome outcome;
    if (ftruncate(probe->stderr_fd, 0) != 0 || sandbox_run(sandbox, probe, &run, &outcome, err))
        return FAIL(err, ERR_IO, "it did not behave as bubblewrap does");
    return err->code == ERR_INVALID;
}

/* A sandbox that was just starting when this folder's last server was killed has outlived it. */
static bool end_strays(struct sandbox *sandbox, struct arena *arena, const char *dir,
                       struct error *err)
{
    struct stat folder;
    if (stat(dir, &folder) != 0)
        return FAIL_ERRNO(err, "cannot examine %s", dir);
    sandbox->mark = arena_printf(arena, MARK_VARIABLE "=%ju:%ju", (uintmax_t)folder.st_dev,
                                 (uintmax_t)folder.st_ino);
    process_kill_marked(sandbox->mark);
    return true;
}

bool sandbox_open(struct sandbox *sandbox, struct arena *arena, const struct settings *settings,
                  struct workspace *probe, struct error *err)
{
    *sandbox = (struct sandbox){.forbids_nesting = true, .max_file_size = settings->max_blob_size};
    if (!view_host(sandbox, arena, settings, err))
        return false;
    if (!(sandbox->program = process_find_helper(arena, "bwrap")))
        return FAIL(err, ERR_UNAVAILABLE,
                    "bwrap is not on PATH or beside cubbyd; install the package bubblewrap");
    if (!end_strays(sandbox, arena, settings->dir, err))
        return false;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (works(sandbox, probe, err))
        return true;
    sandbox->forbids_nesting = false;
    if (works(sandbox, probe, err))
        return true;
    struct error denial = {0};
    if (!userns_check(&denial))
        return FAIL(err, ERR_UNAVAILABLE, "%s does not work here, because %s; %s", sandbox->program,
                    denial.message, userns_cure(arena, "/proc"));
    return FAIL(err, ERR_UNAVAILABLE, "%s does not work here: %s", sandbox->program, err->message);
}
