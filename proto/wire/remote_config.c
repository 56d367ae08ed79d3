#include "proto/wire/remote_config.h"

#include "common/text.h"

struct strings remote_variables(struct arena *arena, const struct strings *env, const char *url)
{
    struct strings chosen = {0};
    if (!url)
        return chosen;
    EACH (variable, env)
        if (text_matches(*variable, LIST("http_proxy=*", "https_proxy=*", "all_proxy=*",
                                         "no_proxy=*", "HTTP_PROXY=*", "HTTPS_PROXY=*",
                                         "ALL_PROXY=*", "NO_PROXY=*", "SSL_CERT_*")) ||
            (text_starts(url, "s3://") && text_matches(*variable, LIST("AWS_*", "HOME=*"))))
            strings_push(arena, &chosen, *variable);
    strings_sort(&chosen);
    return chosen;
}
