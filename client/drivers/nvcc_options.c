#include "client/base/cause.h"
#include "client/drivers/arguments.h"
#include "client/drivers/dry_run.h"
#include "client/drivers/nvcc.h"
#include "client/drivers/nvcc_classes.h"
#include "client/drivers/words.h"
#include "common/file.h"
#include "common/text.h"

#include <string.h>

enum {
    DEEPEST_OPTIONS_FILE = 15,
    MOST_OPTIONS_FILES = 1000, /* Files that name each other twice would multiply without end. */
};

struct gathering {
    struct planner *planner;
    struct nvcc_options *options;
    int files;
};

static void doubt(struct gathering *gathering, const char *word, const char *why)
{
    if (!gathering->options->doubt)
        gathering->options->doubt = arena_printf(gathering->planner->arena, "'%s' %s", word, why);
}

static void gather(struct gathering *gathering, const struct strings *words, int depth);

static void gather_files(struct gathering *gathering, const char *list, int depth)
{
    struct strings paths = strings_split(gathering->planner->arena, list, ',');
    EACH (path, &paths) {
        const char *text = depth < DEEPEST_OPTIONS_FILE && ++gathering->files <= MOST_OPTIONS_FILES
                               ? arguments_read_text(gathering->planner->arena,
                                                     gathering->planner->plan.trace, *path)
                               : NULL;
        struct strings words = words_of_nvcc_file(gathering->planner->arena, text ? text : "");
        if (text)
            gather(gathering, &words, depth + 1);
        else
            doubt(gathering, *path, "cannot be read as a file of options");
    }
}

static void gather(struct gathering *gathering, const struct strings *words, int depth)
{
    struct arena *arena = gathering->planner->arena;
    struct nvcc_options *options = gathering->options;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *value = NULL;
        const struct nvcc_option *option = nvcc_classes_find(word, &value);
        if (option && option->takes_value && !value && i + 1 < words->count)
            value = words->items[++i];
        /* nvcc drops some escaped quotes from a file, and Cubby's copy of the value must be exact.
         */
        if (depth && option && option->class == NVCC_IMITATED && value && strchr(value, '"'))
            doubt(gathering, word, "has a quote in its value");

        if (!option && word[0] == '-') {
            strings_push(arena, &options->unknown, word);
        } else if (!option) {
            /* If it is no file, nvcc may split or unquote the text in another way. */
            if (!file_exists(word))
                doubt(gathering, word, "is neither an option nor a file");
            strings_push(arena, &options->words, word);
        } else if (option->takes_value && !value) {
            doubt(gathering, word, "lacks its value");
        } else if (value && text_equal(option->name, "options-file")) {
            gather_files(gathering, value, depth);
        } else {
            strings_push(arena, &options->words,
                         arena_printf(arena, "--%s%s%s", option->name, value ? "=" : "",
                                      value ? value : ""));
        }
    }
}

static void gather_variable(struct gathering *gathering, const char *name)
{
    const char *text = env_get(&gathering->options->command.env, name);
    struct strings words = words_of_nvcc_variable(gathering->planner->arena, text ? text : "");
    gather(gathering, &words, 0);
    /* If it takes a value, it would take what Cubby adds for the dry run. */
    const struct strings *unknown = &gathering->options->unknown;
    if (words.count && unknown->count &&
        unknown->items[unknown->count - 1] == words.items[words.count - 1])
        doubt(gathering, words.items[words.count - 1], "is not an option that Cubby knows");
}

struct nvcc_options nvcc_options_read(struct planner *planner, const struct command *command)
{
    struct nvcc_options options = {.command = *command};
    struct gathering gathering = {planner, &options, 0};
    strings_push(planner->arena, &options.words, command->argv.items[0]);
    gather_variable(&gathering, "NVCC_PREPEND_FLAGS");
    gather(&gathering, &(struct strings){command->argv.items + 1, command->argv.count - 1, 0}, 0);
    gather_variable(&gathering, "NVCC_APPEND_FLAGS");
    return options;
}

static const struct {
    enum cause cause;
    const char *because;
} refusals[] = {
    [NVCC_NO_OBJECT] = {CAUSE_NO_OBJECT, "makes no object"},
    [NVCC_LINKS] = {CAUSE_LINK, "links"},
    [NVCC_REPORTS] = {CAUSE_OPTION, "reports on this very run"},
    [NVCC_OWN_WORK] = {CAUSE_OPTION, "is carried out by the driver itself"},
};

bool nvcc_options_admit(struct planner *planner, const struct nvcc_options *options,
                        struct error *err)
{
    const char *whole = NULL;
    EACH (word, &options->words) {
        const char *value = NULL;
        const struct nvcc_option *option = nvcc_classes_find(*word, &value);
        if (option && refusals[option->class].cause)
            return DECLINE(err, refusals[option->class].cause, "'%s' %s", *word,
                           refusals[option->class].because);
        if (option && option->class == NVCC_WHOLE)
            whole = *word;
    }
    if (text_equal(whole, "--device-link"))
        return FAIL(err, ERR_UNSUPPORTED, "it is a device link");
    if (whole)
        return FAIL(err, ERR_UNSUPPORTED, "nvcc itself has a part in '%s'", whole);
    if (options->doubt)
        return FAIL(err, ERR_UNSUPPORTED, "%s", options->doubt);
    if (options->unknown.count &&
        !arguments_find(&options->words,
                        LIST("--forward-unknown-to-host-compiler", "--forward-unknown-opts")))
        return FAIL(err, ERR_UNSUPPORTED, "'%s' is not an option that Cubby knows",
                    options->unknown.items[0]);
    return dry_run_admit_variables(planner, &options->command.env, LIST("NVCC_*"), err);
}
