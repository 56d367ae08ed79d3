#include "server/maintain/maintain.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "common/tokens.h"
#include "server/maintain/task.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    REDRAW_MS = 100
};

struct command {
    const char *name, *usage, *help;
    int (*run)(struct task *task, struct error *err);
    struct option options[4];
};

static const struct command COMMANDS[] = {
    {"fsck",
     "cubbyd fsck --dir DIR [--repair] [--json]",
     "Checks every blob, index and ledger of a folder that is not in use: a server's\n"
     "--dir, or CUBBY_DIR after `cubby stop`.\n\n"
     "  cubbyd fsck --dir /var/lib/cubby\n\n"
     "  --repair   drop what is damaged, and restore what has a copy\n"
     "  --json     print the counts and the problems as JSON\n\n"
     "Exits with 0 if it is whole or repaired, 1 if problems are left, and 2 if it\n"
     "could not be checked.\n",
     task_fsck,
     {{"dir", required_argument, NULL, 'd'}, {"repair", .val = 'r'}, {"json", .val = 'j'}}},
    {"backup",
     "cubbyd backup --dir DIR --to DEST",
     "Copies a folder, also while a server uses it. DEST must not exist, and appears\n"
     "when it is complete. To restore, start the server with --dir DEST.\n\n"
     "  cubbyd backup --dir /var/lib/cubby --to /srv/backups/cubby-monday\n",
     task_backup,
     {{"dir", required_argument, NULL, 'd'}, {"to", required_argument, NULL, 't'}}},
};

static const struct command *find_command(const char *word)
{
    for (size_t i = 0; i < COUNT(COMMANDS); i++)
        if (text_equal(COMMANDS[i].name, word))
            return &COMMANDS[i];
    return NULL;
}

bool maintain_is_command(const char *word)
{
    return find_command(word) != NULL;
}

void maintain_print_help(const char *word)
{
    const struct command *command = find_command(word);
    printf("usage: %s\n\n%s", command->usage, command->help);
}

void task_progress(void *context, const char *part, uint64_t done, uint64_t total)
{
    struct task *task = context;
    int64_t now = clock_steady_ms();
    if (now - task->shown_ms < REDRAW_MS || !isatty(STDERR_FILENO))
        return;
    task->shown_ms = now;
    fprintf(stderr, "\r\033[K%s: %s %" PRIu64 " %%", task->store, part, 100 * done / total);
}

void task_clear_progress(struct task *task)
{
    if (task->shown_ms)
        fputs("\r\033[K", stderr);
    task->shown_ms = 0;
}

static bool read_arguments(struct task *task, const struct command *command,
                           const struct strings *arguments, struct error *err)
{
    opterr = 0;
    while ((size_t)optind < arguments->count) {
        const char *word = arguments->items[optind];
        /* "-" keeps the words in their order, and gives 1 for one that is no option. */
        int option = getopt_long((int)arguments->count, (char **)arguments->items, "-",
                                 command->options, NULL);
        if (option == 'd' || (option == 1 && !task->dir))
            task->dir = optarg;
        else if (option == 't')
            task->to = optarg;
        else if (option == 'r' || option == 'j')
            *(option == 'r' ? &task->repair : &task->json) = true;
        else
            return FAIL(err, ERR_INVALID, "cannot use '%s'; usage: %s", word, command->usage);
    }
    return (task->dir && *task->dir && (command->run != task_backup || (task->to && *task->to))) ||
           FAIL(err, ERR_INVALID, "usage: %s", command->usage);
}

static bool find_stores(struct task *task, struct error *err)
{
    struct arena *arena = &task->arena;
    struct strings top, names = {0};
    if (!dir_list(arena, task->dir, &top, err) ||
        (strings_have(&top, "namespaces") &&
         !dir_list(arena, path_join(arena, task->dir, "namespaces"), &names, err)))
        return false;
    EACH (name, &names)
        if (namespace_name_check(*name, NULL))
            strings_push(arena, &task->stores, path_join(arena, "namespaces", *name));
    if (strings_have(&top, "store"))
        strings_push(arena, &task->stores, "store");
    return task->stores.count ||
           FAIL(err, ERR_NOT_FOUND, "%s holds no store: give a server's --dir, or CUBBY_DIR",
                task->dir);
}

int maintain_run(const struct strings *arguments, struct error *err)
{
    const struct command *command = find_command(arguments->items[0]);
    struct task task = {0};
    int code = read_arguments(&task, command, arguments, err) && find_stores(&task, err)
                   ? command->run(&task, err)
                   : EXIT_NOT_RUN;
    task_clear_progress(&task);
    arena_release(&task.arena);
    return code;
}
