#include "client/base/settings.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SETTING(key, kind, field)                                                                  \
    .name = key, .type = SETTING_##kind, .offset = offsetof(struct settings, field)

/* `project` is for settings that are safe from a stranger's repository: they name no server, secret
 * or path, and their other values make Cubby no less careful than the default. One that changes a
 * result must be in direct_key(). */
static const struct setting table[] = {
    {SETTING("dir", PATH, dir), .help = "the local store (default: ~/.cache/cubby)"},
    {SETTING("max_size", SIZE, max_size), .fallback = "10 GiB",
     .help = "the local store's size limit"},
    {SETTING("remote", URL, remote), .help = "the shared server"},
    {SETTING("token", TEXT, token), .help = "bearer token for the shared server", .secret = true},
    {SETTING("oidc", CHOICE, oidc), .fallback = "auto",
     .help = "whether a CI job without a token signs in with its ID token",
     .choices = LIST("off", "auto", "plaintext")},
    {SETTING("id_token", TEXT, id_token), .help = "the job's ID token, where it is given one",
     .secret = true},
    {SETTING("namespace", TEXT, namespace),
     .help = "the server's namespace, or REAPI instance name"},
    {SETTING("headers", TEXT, headers), .help = "NAME=VALUE headers for the server, with commas",
     .secret = true},
    {SETTING("tls_ca", PATH, tls_ca), .help = "the authority that signed the server's certificate"},
    {SETTING("tls_cert", PATH, tls_cert), .help = "a client certificate"},
    {SETTING("tls_key", PATH, tls_key), .help = "that certificate's key"},
    {SETTING("sign_key", PATH, sign_key),
     .help = "the private key that signs entries for a bucket or a pack"},
    {SETTING("trust_keys", TEXT, trust_keys),
     .help = "the public keys whose entries are taken from a bucket or a pack, with commas"},
    {SETTING("remote_timeout", DURATION, remote_timeout_ms), .fallback = "3 s",
     .help = "how long to wait for one look-up at the server"},
    {SETTING("fetch_grace", DURATION, fetch_grace_ms), .fallback = "1 s",
     .help = "how much longer than its compile a download may take"},
    {SETTING("stop_timeout", DURATION, stop_timeout_ms), .fallback = "1 min",
     .help = "how long 'cubby stop' lets uploads go on"},
    {SETTING("read_only", BOOL, read_only), .fallback = "false",
     .help = "upload no results to the server"},
    {SETTING("exec", CHOICE, exec), .fallback = "local", .help = "where missed steps run",
     .choices = LIST("local", "remote", "auto")},
    {SETTING("platform", TEXT, platform),
     .help = "NAME=VALUE platform properties for remote steps, with commas"},
    {SETTING("ship_toolchain", BOOL, ship_toolchain), .fallback = "true",
     .help = "send compilers and system headers to workers that lack them"},
    {SETTING("ship_sources", BOOL, ship_sources), .fallback = "true",
     .help = "as a trusted writer, send a compile's inputs so that it can be audited"},
    {SETTING("verify", SHARE, verify), .fallback = "0",
     .help = "the share of hits that are compiled again and compared"},
    {SETTING("recache", BOOL, recache), .fallback = "false",
     .help = "compile everything again, and replace what differs"},
    {SETTING("require", CHOICE, require), .fallback = "any", .help = "whose results are accepted",
     .choices = LIST("any", "worker"), .project = true},
    {SETTING("ci_job", TEXT, ci_job),
     .help = "this job's name in the server's ledger (default: from the CI system)"},
    {SETTING("commit", TEXT, commit),
     .help = "the commit for the server's ledger (default: from the CI system or git)"},
    {SETTING("build", TEXT, build),
     .help = "the build that a call belongs to, for 'cubby summary' (default: the CI job)"},
    {SETTING("jobs", COUNT, jobs), .fallback = "0",
     .help = "local steps at one time, over all calls (0: one for each core)"},
    {SETTING("memory", SIZE, memory), .fallback = "0",
     .help = "what local steps may use together (0: four fifths of the machine's or the cgroup's)"},
    {SETTING("root", PATH, root), .help = "the project's root, where it is not found by itself"},
    {SETTING("paths", CHOICE, paths), .fallback = "exact",
     .help = "whether objects name sources in full or from the root",
     .choices = LIST("exact", "relative"), .project = true},
    {SETTING("early_cutoff", CHOICE, early_cutoff), .fallback = "auto",
     .help = "skip the device back end where an edit leaves the device code unchanged",
     .choices = LIST("auto", "always", "never")},
    {SETTING("split_hip", BOOL, split_hip), .fallback = "false",
     .help = "has no effect; see early_cutoff", .project = true},
    {SETTING("log", PATH, log), .help = "file that gets one JSON line for each call"},
    {SETTING("observe", CHOICE, observe), .fallback = "seccomp",
     .help = "the first method of observation to try",
     .choices = LIST("seccomp", "ptrace", "none")},
    {SETTING("check", CHOICE, check), .fallback = "stamps",
     .help = "how an input is known to be unchanged", .choices = LIST("stamps", "contents"),
     .project = true},
    {SETTING("relax", FLAGS, relax), .help = "what may differ between compiles that share a result",
     .choices = RELAX_NAMES},
    {SETTING("idle_timeout", DURATION, idle_ms), .fallback = "10 min",
     .help = "how long the local daemon stays without a call"},
    {SETTING("disable", BOOL, disable), .fallback = "false", .help = "run every command as it is"},
};

/* Follows the XDG base directory rules. NULL without a home. */
static const char *user_path(struct arena *arena, const struct strings *env, const char *variable,
                             const char *in_home, const char *name)
{
    const char *base = env_get(env, variable), *home = env_get(env, "HOME");
    if (base && base[0] == '/')
        return path_join(arena, base, name);
    return home && home[0] == '/' ? arena_printf(arena, "%s/%s/%s", home, in_home, name) : NULL;
}

/* A container that is started under another user's id has "/" for a home, or its image's. */
static bool is_foreign_home(const char *home)
{
    return home && access(home, X_OK) != 0 && errno == EACCES;
}

/* Whether the folder can be neither written nor made. One that is only mounted read-only may have a
 * daemon outside. */
static bool is_out_of_reach(struct arena *arena, const char *dir)
{
    for (const char *at = dir; access(at, W_OK | X_OK) != 0; at = path_dir(arena, at))
        if (errno != ENOENT || !at[1])
            return errno != EROFS || at != dir;
    return false;
}

/* Without such a file, the server would be trusted or entered in another way than was asked. */
static void require_readable(struct settings *settings, const char *path)
{
    struct config *config = &settings->config;
    if (!path || !settings->remote)
        return;
    struct stat status;
    /* Docker makes a folder in place of a file to mount that is missing. */
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        errno = EISDIR;
    else if (access(path, R_OK) == 0)
        return;
    strings_push(config->arena, &config->problems,
                 arena_printf(config->arena, "cannot read %s: %m; the server is not used", path));
    settings->remote = NULL;
}

bool settings_check_trust_keys(const struct settings *settings, struct error *err)
{
    return settings->trust_keys || !config_is_maybe_meant(&settings->config, "trust_keys") ||
           FAIL(err, ERR_DENIED,
                "what is ignored in the settings may have been trust_keys, so nothing is "
                "taken from a bucket or a pack");
}

static void require_trust_keys(struct settings *settings)
{
    struct config *config = &settings->config;
    struct error err = {0};
    if (!settings->remote || text_starts(settings->remote, "grpc") ||
        settings_check_trust_keys(settings, &err))
        return;
    strings_push(config->arena, &config->problems, arena_strdup(config->arena, err.message));
    settings->remote = NULL;
}

void settings_load(struct settings *settings, struct arena *arena, const struct strings *env,
                   const char *cwd)
{
    struct config *config = &settings->config;
    config_start(config, arena, table, COUNT(table), settings);

    const char *chosen = env_get(env, "CUBBY_CONFIG");
    const char *own = user_path(arena, env, "XDG_CONFIG_HOME", ".config", "cubby/config");
    if (chosen && *chosen) {
        config_read_file(config, chosen, true);
    } else {
        config_read_file(config, "/etc/cubby/config", false);
        if (own && (file_exists(own) || !is_foreign_home(env_get(env, "HOME"))))
            config_read_file(config, own, false);
    }
    config_read_env(config, env);
    settings->variables = *env;
    settings->base = cwd;

    const char *usual = user_path(arena, env, "XDG_CACHE_HOME", ".cache", "cubby");
    if (!settings->dir && usual && !is_out_of_reach(arena, usual))
        settings->dir = usual;
    settings->dir_is_public = !settings->dir;
    if (settings->dir_is_public)
        settings->dir = arena_printf(arena, "/var/tmp/cubby-%u", (unsigned)geteuid());
    settings->dir = path_tidy(arena, path_join(arena, cwd, settings->dir));
    if (settings->root)
        settings->root = path_fold(arena, path_join(arena, cwd, settings->root));
    if (!settings->max_size)
        strings_push(arena, &config->problems,
                     "max_size cannot be 0, so the limit stays as it was; give the most that the "
                     "store may take, such as 500 GiB");
    require_readable(settings, settings->tls_ca);
    require_readable(settings, settings->tls_cert);
    require_readable(settings, settings->tls_key);
    require_readable(settings, settings->sign_key);
    require_trust_keys(settings);
}

void settings_add_project(struct settings *settings, const char *path)
{
    settings->project_file = path;
    config_read_project(&settings->config, path);
    require_trust_keys(settings);
}

void settings_make_absolute(struct settings *settings)
{
    for (size_t i = 0; i < COUNT(table); i++) {
        void *field = (char *)settings + table[i].offset;
        if (table[i].type == SETTING_PATH && *(const char **)field)
            *(const char **)field =
                path_join(settings->config.arena, settings->base, *(const char **)field);
    }
}

void settings_complain(const struct settings *settings)
{
    EACH (problem, &settings->config.problems) {
        AUTO(buf) line = {0};
        text_add_printable(&line, *problem);
        fprintf(stderr, "cubby: %s\n", buf_text(&line));
    }
}
