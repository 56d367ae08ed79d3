#include "client/ctl/commands.h"

#include "client/explain/connection.h"
#include "common/text.h"

#include <stdio.h>

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
};

static void print_help(FILE *out)
{
    fputs("usage: cubbyctl [--json] COMMAND\n\n", out);
    for (const struct command *command = ctl_commands; command->name[0]; command++)
        fprintf(out, "  cubbyctl %s\n      %s\n", command->usage, command->help);
    fputs(
        "  cubbyctl [COMMAND] --help | --version\n\n"
        "All but 'run', 'token' and 'key' take --json. Times are in UTC. The server or bucket is\n"
        "CUBBY_REMOTE, with the client's other settings. An incident may go like this:\n\n"
        "    export CUBBY_REMOTE=grpc://127.0.0.1:9092 CUBBY_TOKEN=...\n"
        "    cubbyctl reports --open\n"
        "    cubbyctl report 3\n"
        "    cubbyctl revoke --writer main-ci --dry-run\n"
        "    cubbyctl revoke --writer main-ci --confirm PREVIEW --note 'leaked token'\n"
        "    cubbyctl resolve 3 --note 'token replaced'\n",
        out);
}

static void print_command_help(const struct command *command)
{
    printf("usage: cubbyctl %s%s\n\n%s\n", command->usage,
           text_matches("--json", command->options) ? " [--json]" : "", command->help);
    if (command->details)
        printf("\n%s\n", command->details);
    putchar('\n');
    for (const char *const *example = command->examples; *example; example++)
        printf("    cubbyctl %s\n", *example);
}

static const struct command *find_command(const char *const *words)
{
    for (const struct command *command = ctl_commands; command->name[0]; command++)
        if (text_equal(words[0], command->name[0]) &&
            (!command->name[1] || text_equal(words[1], command->name[1])))
            return command;
    return NULL;
}

static int complain(const struct error *err, const char *usage)
{
    AUTO(buf) message = {0};
    text_add_printable(&message, err->message);
    fflush(stdout);
    fprintf(stderr, "cubbyctl: %s\n", buf_text(&message));
    const char *cure = connection_cure(err->message);
    if (cure)
        fprintf(stderr, "cubbyctl: %s\n", cure);
    if (usage)
        fprintf(stderr, "usage: cubbyctl %s\n", usage);
    return usage ? EXIT_USAGE : EXIT_FAILED;
}

static int refuse_command(const char *const *words)
{
    struct error err = {0};
    bool token = text_equal(words[0], "token"), key = text_equal(words[0], "key"),
         pair = (token || key) && words[1];
    error_set(&err, ERR_INVALID, "unknown command '%s%s%s'", words[0], pair ? " " : "",
              pair ? words[1] : "");
    return complain(&err, token ? "token add | token remove | token list; see --help"
                          : key ? "key new | key show; see --help"
                                : "COMMAND; see --help");
}

static int run_command(const struct command *command, const char *const *words, bool json)
{
    AUTO(arena) arena = {0};
    AUTO(ctl) ctl = {.arena = &arena, .args.arena = &arena};
    struct error err = {0};
    struct strings argv = strings_from(&arena, LIST("cubbyctl", json ? "--json" : NULL));
    struct strings rest = strings_from(&arena, words + (command->name[1] ? 2 : 1));
    strings_append(&arena, &argv, &rest);
    if (!arguments_read(&ctl.args, &argv, command->options, &err))
        return complain(&err, command->usage);
    size_t count = ctl.args.words.count;
    count += arguments_get(&ctl.args, "--write") != NULL; /* It stands for KEY. */
    if (count < command->words.least || count > command->words.most) {
        error_set(&err, ERR_INVALID, "too %s arguments",
                  count < command->words.least ? "few" : "many");
        return complain(&err, command->usage);
    }
    ctl.json = arguments_get(&ctl.args, "--json");
    if (!command->run(&ctl, &err) ||
        (fflush(stdout) != 0 && !FAIL_ERRNO(&err, "cannot write the output")))
        return complain(&err, NULL);
    return ctl.exit_code;
}

static bool asks_for_help(const char *const *words)
{
    for (; *words && !text_equal(*words, "--"); words++)
        if (text_matches(*words, LIST("--help", "-h")))
            return true;
    return false;
}

int main(int argc, char **argv)
{
    bool json = argc > 1 && text_equal(argv[1], "--json");
    if (argc < 2 + json) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *const *words = (const char *const *)argv + 1 + json;
    bool help = text_equal(words[0], "help");
    const struct command *command = find_command(words + help);
    if (help || asks_for_help(words)) {
        if (command)
            print_command_help(command);
        else
            print_help(stdout);
        return 0;
    }
    if (text_matches(words[0], LIST("--version", "-V"))) {
        puts("cubbyctl " CUBBY_VERSION);
        return 0;
    }
    return command ? run_command(command, words, json) : refuse_command(words);
}
