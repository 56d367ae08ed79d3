#include "client/commands/command.h"
#include "client/commands/compile.h"
#include "client/remote/launcher.h"
#include "client/run/replay.h"
#include "client/run/wrapper.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/launch.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

/* If a standard descriptor is closed, the next file opened would receive what is printed.
 * Writing to the one in its place fails just the same. */
static void fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)!open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int dispatch(struct call *call, const char *const *argv)
{
    /* Through a link named after a compiler. */
    if (!text_starts(path_base(argv[0]), "cubby"))
        return command_compile(call, argv);
    if (text_equal(argv[1], "help") && command_named(argv[2]))
        return command_run(command_named(argv[2]), call, LIST("--help"));
    if (!argv[1] || text_matches(argv[1], LIST("--help", "-h", "help"))) {
        command_print_help(argv[1] ? stdout : stderr);
        return argv[1] ? 0 : 2;
    }
    if (text_matches(argv[1], LIST("--version", "-V"))) {
        puts("cubby " CUBBY_VERSION);
        return 0;
    }
    const struct subcommand *command = command_named(argv[1]);
    if (command)
        return command_run(command, call, argv + 2);
    if (text_equal(argv[1], "--json") && (command = command_named(argv[2]))) {
        struct strings args = strings_from(call->arena, argv + 2);
        args.items[0] = argv[1];
        return command_run(command, call, args.items);
    }
    if (argv[1][0] == '-')
        return command_refuse_option(argv[1]);
    return command_compile(call, argv + 1);
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    /* Without exit handlers: a leak check would need more than a sandbox allows. */
    if (argc == 3 && text_equal(argv[1], LAUNCHER_OPTION))
        _exit(launcher_main(argv[2]));
    if (argc == 3 && text_equal(argv[1], REPLAY_OPTION))
        _exit(replay_main(argv[2]));
    json_object_seed(1); /* Spares opening /dev/urandom. No key of ours is a stranger's choice. */
    AUTO(arena) arena = {0};
    struct call call;
    if (argc > 5 && text_equal(argv[1], WRAPPED_OPTION))
        return command_compile(&call,
                               wrapper_call_start(&call, &arena, (const char *const *)argv + 2,
                                                  (const char *const *)environ));
    call_start(&call, &arena, (const char *const *)environ);
    return argc ? dispatch(&call, (const char *const *)argv) : 2;
}
