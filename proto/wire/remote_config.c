#include "proto/wire/remote_config.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <string.h>

static const char *absolute(struct arena *arena, const struct strings *env, const char *path)
{
    const char *home = env_get(env, "HOME"), *below = text_after(path, "~/");
    if (home && below)
        path = path_join(arena, home, below);
    const char *here = *path && *path != '/' ? file_real_path(arena, ".") : NULL;
    return here ? path_join(arena, here, path) : path;
}

/* The daemon that will open the file runs in another folder. */
static const char *anchored(struct arena *arena, const struct strings *env, const char *variable)
{
    if (!text_matches(variable,
                      LIST("HOME=*", "SSL_CERT_*=*", "AWS_CA_BUNDLE=*", "AWS_CONFIG_FILE=*",
                           "AWS_SHARED_CREDENTIALS_FILE=*", "AWS_WEB_IDENTITY_TOKEN_FILE=*",
                           "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=*")))
        return variable;
    const char *value = strchr(variable, '=') + 1;
    struct strings paths = text_starts(variable, "SSL_CERT_DIR=")
                               ? strings_split(arena, value, ':')
                               : strings_from(arena, LIST(value));
    EACH (path, &paths)
        *path = absolute(arena, env, *path);
    return arena_printf(arena, "%.*s%s", (int)(value - variable), variable,
                        strings_join(arena, &paths, ":"));
}

struct strings remote_variables(struct arena *arena, const struct strings *env, const char *url)
{
    struct strings chosen = {0};
    if (!url || text_starts(url, "file://"))
        return chosen;
    EACH (variable, env)
        if (text_matches(*variable, LIST("http_proxy=*", "https_proxy=*", "all_proxy=*",
                                         "no_proxy=*", "HTTP_PROXY=*", "HTTPS_PROXY=*",
                                         "ALL_PROXY=*", "NO_PROXY=*", "SSL_CERT_*")) ||
            (text_starts(url, "grpc") && text_starts(*variable, "ACTIONS_ID_TOKEN_REQUEST_")) ||
            (text_starts(url, "s3://") && text_matches(*variable, LIST("AWS_*", "HOME=*"))))
            strings_push(arena, &chosen, anchored(arena, env, *variable));
    strings_sort(&chosen);
    return chosen;
}
