#include "common/resources.h"
#include "common/text.h"
#include "common/userns.h"
#include "server/agent/agent.h"
#include "server/core/settings.h"
#include "server/maintain/maintain.h"
#include "server/team/server.h"

#include <malloc.h>
#include <sys/prctl.h>

static int end(int code, const struct error *err)
{
    AUTO(buf) message = {0};
    text_add_printable(&message, err->message);
    if (code && err->code)
        fprintf(stderr, "cubbyd: %s\n", buf_text(&message));
    return code;
}

/* By default malloc keeps up to eight heaps for each core. As threads take turns at large blobs,
 * every one grows by some megabytes that are never given back. */
static void limit_heaps(void)
{
    mallopt(M_ARENA_MAX, (int)resources_available().cores);
}

/* `cubby doctor` has this program ask, because AppArmor answers by the program. */
static int check_userns(struct arena *arena)
{
    struct error err = {0};
    if (userns_check(&err))
        return 0;
    printf("%s\n%s\n", err.message, userns_cure(arena, "/proc"));
    return 1;
}

int main(int argc, char **argv)
{
    AUTO(arena) arena = {0};
    struct strings arguments = strings_from(&arena, (const char *const *)argv + (argc > 0));
    bool maintains = arguments.count && maintain_is_command(arguments.items[0]);
    if (strings_have(&arguments, "--help") || strings_have(&arguments, "-h")) {
        if (maintains)
            maintain_print_help(arguments.items[0]);
        else
            settings_print_help(stdout);
        return 0;
    }
    if (strings_have(&arguments, "--version") || strings_have(&arguments, "-V")) {
        puts("cubbyd " CUBBY_VERSION);
        return 0;
    }
    if (strings_have(&arguments, USERNS_CHECK_OPTION))
        return check_userns(&arena);
    struct settings settings = {0};
    struct error err = {0};
    if (maintains)
        return end(maintain_run(&arguments, &err), &err);
    limit_heaps();
    prctl(PR_SET_NAME, "cubbyd"); /* From a release archive, `top` would show the loader's name. */
    bool understood = settings_read(&settings, &arena, &arguments, &err);
    if (understood &&
        (settings.local ? agent_run(settings.dir, &err) : server_run(&settings, &arguments, &err)))
        return 0;
    return end(understood ? 1 : 2, &err);
}
