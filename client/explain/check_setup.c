/* Settings, store, daemon, server and observation. */
#include "client/explain/checks.h"
#include "client/explain/connection.h"
#include "client/observe/run.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "common/tokens.h"
#include "common/url.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A part of the store that another user's daemon has left, as after `sudo make`. Files that lie
 * deeper are only blobs, which the store replaces. NULL if there is none. */
static const char *foreign_part(struct arena *arena, const char *path, int depth)
{
    struct strings names = {0};
    if (access(path, R_OK | W_OK) != 0)
        return errno == EACCES ? path : NULL;
    const char *found = NULL;
    if (depth && dir_list(arena, path, &names, NULL))
        for (size_t i = 0; !found && i < names.count; i++)
            found = foreign_part(arena, path_join(arena, path, names.items[i]), depth - 1);
    return found;
}

static struct finding check_store(struct daemon *daemon)
{
    const struct call *call = daemon->call;
    const char *dir = call->settings.dir,
               *cure = "set CUBBY_DIR to a folder on a local disk that you can write to";
    struct error err = {0};
    AUTO(atomic_file) draft = {0};
    struct statvfs space;
    if (!dir_make(dir, 0700, &err) ||
        !atomic_file_open(&draft, path_join(call->arena, dir, "probe"), 0600, &err) ||
        !fd_write_all(draft.fd, bytes_of("probe"), &err))
        return (struct finding){"store", FINDING_PROBLEM, arena_strdup(call->arena, err.message),
                                cure, NULL};
    const char *foreign = foreign_part(call->arena, path_join(call->arena, dir, "store"), 2);
    if (foreign)
        return (struct finding){
            "store", FINDING_PROBLEM,
            arena_printf(call->arena, "cannot write to %s: Permission denied", foreign),
            "if another user has used the folder, take it back with 'chown -R', and give each "
            "user a CUBBY_DIR of their own",
            NULL};
    AUTO(buf) free_space = {0};
    uint64_t available = statvfs(dir, &space) == 0 ? (uint64_t)space.f_bavail * space.f_frsize : 0;
    text_add_size(&free_space, available);
    const char *detail = arena_printf(call->arena, "%s, with %s free", dir, free_space.data);
    if (available < UINT64_C(256) << 20)
        return (struct finding){"store", FINDING_WARNING, detail,
                                "free some space, or move CUBBY_DIR", NULL};
    return (struct finding){.check = "store", .detail = detail};
}

static const char *daemon_cure(const char *message)
{
    if (text_matches(message, LIST("*error while loading shared libraries*",
                                   "*version `*' not found*", "*symbol lookup error*")))
        return "install the libraries that cubbyd was built with, or use the release archive, "
               "which brings its own";
    if (text_matches(message, LIST("cannot create the folder *", "cannot write to *",
                                   "cannot reach the daemon *: Permission denied",
                                   "* belongs to another user*")))
        return "set CUBBY_DIR to a folder that you can write to, and that no other user uses";
    return "keep cubbyd beside cubby, and read cubbyd.log in the store";
}

static struct finding check_daemon(struct daemon *daemon)
{
    struct arena *arena = daemon->call->arena;
    struct error err = {0};
    Local__Reply *reply = NULL;
    if (!daemon_tell(daemon, LOCAL__REQUEST__CALL_STATUS, &reply, &err) || !reply->status)
        return (struct finding){"daemon", FINDING_PROBLEM, arena_strdup(arena, err.message),
                                daemon_cure(err.message), NULL};
    const char *detail =
        arena_printf(arena, "version %s, process %u", reply->status->version, reply->status->pid);
    if (!text_equal(reply->status->version, CUBBY_VERSION))
        return (struct finding){"daemon", FINDING_WARNING, detail,
                                "keep one Cubby installed; this is version " CUBBY_VERSION, NULL};
    return (struct finding){.check = "daemon", .detail = detail};
}

#define GITHUB_PERMISSION_CURE                                                                     \
    "to sign in with an ID token, give the job 'permissions: id-token: write'; a fork's pull "     \
    "request gets none, and can read only where the server has --anonymous-read"

static bool lacks_github_permission(const struct call *call)
{
    const struct settings *settings = &call->settings;
    return env_get_first(&call->command.env, LIST("GITHUB_ACTIONS")) &&
           !env_get_first(&call->command.env, LIST("ACTIONS_ID_TOKEN_REQUEST_URL")) &&
           settings->oidc != OIDC_OFF && !settings->token && !settings->id_token;
}

static struct finding server_problem(const struct call *call, const char *url,
                                     const struct error *err)
{
    struct arena *arena = call->arena;
    const char *cure = connection_cure(err->message);
    if (!text_starts(url, "grpc"))
        cure = cure ? cure : "see the manual's page on buckets; 'cubby config' shows what applies";
    else if (!cure && strstr(err->message, "namespace"))
        cure =
            "check CUBBY_NAMESPACE, and the namespaces on this identity's line of the tokens file "
            "or of the OIDC rules";
    else if (strstr(err->message, "ID token") && lacks_github_permission(call))
        cure = GITHUB_PERMISSION_CURE;
    else if (!cure && err->code == ERR_DENIED)
        cure = "check CUBBY_TOKEN";
    else if (!cure && err->code == ERR_INVALID)
        cure = "correct it; 'cubby config' shows what applies";
    return (struct finding){"server", FINDING_PROBLEM,
                            text_starts(err->message, url)
                                ? arena_strdup(arena, err->message)
                                : arena_printf(arena, "%s: %s", url, err->message),
                            cure ? cure : "check CUBBY_REMOTE, and that the server runs", NULL};
}

static struct finding bucket_finding(struct arena *arena, const struct settings *settings,
                                     const Local__Remote *remote)
{
    if (*remote->warning)
        return (struct finding){"server", FINDING_WARNING, remote->warning, remote->cure, NULL};
    if (settings->exec != EXEC_LOCAL)
        return (struct finding){"server", FINDING_WARNING,
                                "'exec' asks for workers, which a bucket has not",
                                "set exec = local, or put a team server in front of it", NULL};
    const char *writes = !remote->accepts_results ? "only reads"
                         : settings->sign_key     ? "signs what it writes"
                                                  : "writes without signing";
    return (struct finding){
        .check = "server",
        .detail = arena_printf(arena, "the bucket answers; this caller %s, and takes %s", writes,
                               settings->trust_keys ? "only what trust_keys have signed"
                                                    : "anyone's entries")};
}

static struct finding check_server(struct daemon *daemon)
{
    struct arena *arena = daemon->call->arena;
    const struct settings *settings = &daemon->call->settings;
    bool wants_workers = settings->exec != EXEC_LOCAL;
    if (!settings->remote && wants_workers)
        return (struct finding){"server", FINDING_WARNING,
                                "'exec' asks for workers, but no server is set", "set CUBBY_REMOTE",
                                NULL};
    if (!settings->remote)
        return (struct finding){.check = "server", .detail = "none is set"};
    if (daemon->lost.code)
        return (struct finding){"server", FINDING_PROBLEM,
                                "it cannot be reached without the daemon", NULL, NULL};
    struct error err = {0};
    Local__Reply *reply = NULL;
    const char *url = url_shown(arena, settings->remote);
    if (!daemon_tell(daemon, LOCAL__REQUEST__CALL_CHECK_REMOTE, &reply, &err) || !reply->remote)
        return server_problem(daemon->call, url, &err);
    if (reply->remote->is_bucket)
        return bucket_finding(arena, settings, reply->remote);
    /* A reader is told of no workers, whether or not there are any. */
    bool reads_only = !reply->remote->accepts_results && !reply->remote->executes;
    const char *detail =
        reads_only ? arena_printf(arena, "%s answers, and lets this caller only read", url)
                   : arena_printf(arena, "%s answers, %s, and %s", url,
                                  reply->remote->accepts_results ? "accepts results"
                                                                 : "accepts no results",
                                  reply->remote->executes ? "has workers" : "has no workers");
    if (*reply->remote->role)
        detail = arena_printf(arena, "%s; the caller is %s, with the role %s", detail,
                              reply->remote->caller, reply->remote->role);
    if (text_equal(reply->remote->role, role_name(ROLE_ANONYMOUS)) &&
        lacks_github_permission(daemon->call))
        return (struct finding){"server", FINDING_WARNING, detail, GITHUB_PERMISSION_CURE, NULL};
    if (wants_workers && !reply->remote->executes)
        return (struct finding){"server", FINDING_WARNING, detail,
                                reads_only
                                    ? "use a contributor's token, or set exec = local"
                                    : "start the server with --workers N, or set exec = local",
                                NULL};
    return (struct finding){.check = "server", .detail = detail};
}

static struct finding check_observation(struct daemon *daemon)
{
    struct call *call = daemon->call;
    const char *cure = "allow the seccomp system call, which needs Linux 5.8, or at least ptrace";
    if (call->settings.observe == OBSERVE_NONE)
        return (struct finding){"observation", FINDING_PROBLEM,
                                "'observe' is none, so hits are served and nothing is stored",
                                "set observe = seccomp", NULL};
    struct runner runner = {
        .arena = call->arena, .cancel = &call->cancel, .method = call->settings.observe};
    struct command command = {"/bin/sh", strings_from(call->arena, LIST("sh", "-c", ":")),
                              strings_from(call->arena, LIST("LC_ALL=C"))};
    AUTO(snapshot) snapshot = {.arena = call->arena};
    AUTO(trace) trace = {.snapshot = &snapshot};
    struct error err = {0};
    struct run run;
    if (!run_command(&runner, &command, &(struct watch){.trace = &trace}, &run, &err))
        trace.doubt = arena_strdup(call->arena, err.message);
    if (trace.doubt || !trace_find(&trace, command.program))
        return (struct finding){"observation", FINDING_PROBLEM,
                                arena_printf(call->arena,
                                             "%s, so hits are served and nothing is stored",
                                             trace.doubt ? trace.doubt : "no system call was seen"),
                                cure, NULL};
    if (runner.method != call->settings.observe)
        return (struct finding){"observation", FINDING_WARNING,
                                "ptrace, because seccomp is refused; misses are slower", cure,
                                NULL};
    return (struct finding){.check = "observation", .detail = runner_method_name(&runner)};
}

static void warn_of_setting(struct arena *arena, struct findings *findings,
                            enum finding_status status, const char *detail, const char *cure)
{
    PUSH(arena, findings, (struct finding){"settings", status, detail, cure, NULL});
}

/* A build calls its compilers in other folders than the one where it is checked. */
static void check_relative_paths(const struct config *config, struct findings *findings)
{
    for (size_t i = 0; i < config->count; i++) {
        const char *value = config->origins[i].value;
        if (config->table[i].type == SETTING_PATH && value && *value && !strchr("/~", *value))
            warn_of_setting(config->arena, findings, FINDING_WARNING,
                            arena_printf(config->arena,
                                         "'%s' is %s, which is another path in each folder of a "
                                         "build",
                                         config->table[i].name, value),
                            "write the path in full");
    }
}

/* Besides what was not understood, there are values that are valid and hardly what was meant. */
static void check_settings(const struct call *call, struct findings *findings)
{
    struct arena *arena = call->arena;
    const struct settings *settings = &call->settings;
    size_t before = findings->count;
    EACH (problem, &settings->config.problems)
        PUSH(arena, findings,
             (struct finding){"settings", FINDING_PROBLEM, *problem,
                              "correct it; 'cubby config' shows what applies", NULL});
    if (settings->disable)
        warn_of_setting(arena, findings, FINDING_NO_CACHING,
                        "'disable' is on, so nothing is cached",
                        "turn it off; 'cubby config' shows where it is set");
    if (settings->max_size < UINT64_C(1) << 20)
        warn_of_setting(arena, findings, FINDING_NO_CACHING,
                        arena_printf(arena, "'max_size' is %" PRIu64 " bytes", settings->max_size),
                        "give a size with its unit, such as 50G");
    if (settings->memory && settings->memory < UINT64_C(1) << 20)
        warn_of_setting(arena, findings, FINDING_WARNING,
                        arena_printf(arena,
                                     "'memory' is %" PRIu64 " bytes, so steps run one by one",
                                     settings->memory),
                        "give a size with its unit, such as 24G");
    check_relative_paths(&settings->config, findings);
    if (settings->root && access(settings->root, X_OK) != 0)
        warn_of_setting(arena, findings, FINDING_WARNING,
                        arena_printf(arena, "'root' is %s: %m", settings->root),
                        "name the project's top folder, or leave it unset");
    if (settings->foreign_file)
        warn_of_setting(arena, findings, FINDING_WARNING,
                        arena_printf(arena, "%s is ignored, because it belongs to another user",
                                     settings->foreign_file),
                        "if you trust it, make a copy of your own in the project's top folder");
    const char *log = settings->log;
    if (log && access(file_exists(log) ? log : path_dir(arena, log), W_OK) != 0)
        warn_of_setting(arena, findings, FINDING_WARNING,
                        arena_printf(arena, "cannot write the log %s: %m", log),
                        "set 'log' to a file in a folder that you can write to");
    if (findings->count == before)
        PUSH(arena, findings, (struct finding){.check = "settings", .detail = "all understood"});
}

void check_setup(struct daemon *daemon, struct findings *findings)
{
    static struct finding (*const checks[])(struct daemon *) = {check_store, check_daemon,
                                                                check_server, check_observation};
    check_settings(daemon->call, findings);
    for (size_t i = 0; i < COUNT(checks); i++)
        PUSH(daemon->call->arena, findings, checks[i](daemon));
}
