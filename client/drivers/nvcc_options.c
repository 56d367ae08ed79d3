#include "client/drivers/arguments.h"
#include "client/drivers/nvcc.h"
#include "client/drivers/words.h"
#include "common/process.h"
#include "common/text.h"

#include <string.h>

enum {
    DEEPEST_OPTIONS_FILE = 15,
    MOST_OPTIONS_FILES = 1000, /* Files that name each other twice would multiply without end. */
};

static void gather(struct build *build, const struct strings *words, struct strings *all, int depth,
                   int *budget)
{
    EACH (word, words) {
        const char *files = NULL;
        if (text_matches(*word, LIST("-optf", "--options-file")) && word[1])
            files = *++word;
        else if (!(files = text_after(*word, "-optf=")) &&
                 !(files = text_after(*word, "--options-file=")))
            strings_push(build->arena, all, *word);
        struct strings paths = files && depth < DEEPEST_OPTIONS_FILE
                                   ? strings_split(build->arena, files, ',')
                                   : (struct strings){0};
        EACH (path, &paths) {
            struct strings inner = {0};
            if (*budget > 0 && arguments_read_file(build, *path, &inner)) {
                --*budget;
                gather(build, &inner, all, depth + 1, budget);
            }
        }
    }
}

static void gather_text(struct build *build, const char *text, struct strings *all)
{
    struct strings words = words_of_response(build->arena, text ? text : "");
    gather(build, &words, all, 0, &(int){MOST_OPTIONS_FILES});
}

struct nvcc_options nvcc_options_read(struct build *build, const struct command *command)
{
    struct nvcc_options options = {.command = *command};
    struct strings given = {command->argv.items + 1, command->argv.count - 1, 0};
    const char *appended = env_get(&command->env, "NVCC_APPEND_FLAGS");
    strings_push(build->arena, &options.words, command->argv.items[0]);
    gather_text(build, env_get(&command->env, "NVCC_PREPEND_FLAGS"), &options.words);
    gather(build, &given, &options.words, 0, &(int){MOST_OPTIONS_FILES});
    gather_text(build, appended, &options.words);

    /* A dry run with threads prints a broken plan. The last value counts, wherever the others
     * are. */
    if (arguments_find(&options.words,
                       LIST("--threads", "--threads=*", "-t", "-t=*", "-t0", "-t1*", "-t2*", "-t3*",
                            "-t4*", "-t5*", "-t6*", "-t7*", "-t8*", "-t9*")))
        options.command.env =
            env_with(build->arena, &command->env, "NVCC_APPEND_FLAGS",
                     arena_printf(build->arena, "%s --threads 1", appended ? appended : ""));
    return options;
}
