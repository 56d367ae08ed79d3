#include "client/drivers/arguments.h"
#include "client/drivers/dry_run.h"
#include "client/drivers/nvcc.h"
#include "client/drivers/words.h"
#include "common/text.h"

#include <string.h>

static bool read_line(struct nvcc_script *script, struct planner *planner, const char *text,
                      struct error *err)
{
    struct arena *arena = planner->arena;
    const char *end = text;
    while (text_is_word_char(*end))
        end++;
    if (*end == '=') {
        const char *name = arena_copy(arena, text, (size_t)(end - text));
        const char *before = env_get(&script->env, name);
        if (before && strchr(before, '\n'))
            return FAIL(err, ERR_UNSUPPORTED, "the variable %s has several lines", name);
        /* nvcc only echoes these. */
        if (!text_matches(name, LIST("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")))
            script->env = env_with(arena, &script->env, name, end + 1);
        return true;
    }
    if (text_starts(text, "rm ") && strstr(text, plan_temporary_dir(&planner->plan)))
        return true;
    struct nvcc_line line = {.depfile = text_after(text, "-- Filter Dependencies -- > ")};
    if (!line.depfile && !words_of_shell(arena, text, &script->env, &line.words, err))
        return false;
    PUSH(arena, &script->lines, line);
    return true;
}

/* A dry run with threads prints a broken plan. The last value counts, wherever the others are. */
static bool undo_threads(struct planner *planner, const struct nvcc_options *options,
                         struct command *command, struct error *err)
{
    const char *last = arguments_value(&options->words, LIST("--threads"));
    if (!last)
        return true;
    /* The warning about Cubby's value is dropped, and one about the user's would go with it. */
    EACH (word, &options->words)
        if (text_starts(*word, "--threads=") && !text_equal(text_after(*word, "--threads="), last))
            return FAIL(err, ERR_UNSUPPORTED, "'--threads' has several values");
    const char *appended = env_get(&command->env, "NVCC_APPEND_FLAGS");
    command->env =
        env_with(planner->arena, &command->env, "NVCC_APPEND_FLAGS",
                 arena_printf(planner->arena, "%s --threads 1", appended ? appended : ""));
    return true;
}

/* An option that nvcc forwards is not one of its own. */
static bool check_forwarded(const struct nvcc_script *script, const struct strings *unknown,
                            struct error *err)
{
    EACH (option, unknown) {
        bool shown = false;
        EACH (line, &script->lines)
            shown =
                shown || (strings_have(&line->words, *option) &&
                          (strings_have(&line->words, "-E") || strings_have(&line->words, "-c")));
        if (!shown)
            return FAIL(err, ERR_UNSUPPORTED, "'%s' is not an option that Cubby knows", *option);
    }
    return true;
}

bool nvcc_script_read(struct nvcc_script *script, struct planner *planner,
                      const struct nvcc_options *options, struct error *err)
{
    *script = (struct nvcc_script){.env = options->command.env};
    struct command command = options->command;
    struct trace *trace = NULL;
    struct run run;
    AUTO(buf) messages = {0};
    if (!nvcc_options_admit(planner, options, err) ||
        !undo_threads(planner, options, &command, err) ||
        !drivers_dry_run(planner, &command, "--dryrun", &run, &trace, err))
        return false;
    for (struct bytes rest = run.err, line; bytes_next_line(&rest, &line);) {
        const char *text = text_after(
            arena_copy(planner->arena, line.data, line.size - (line.data[line.size - 1] == '\n')),
            "#$ ");
        if (text && !read_line(script, planner, text, err))
            return false;
        if (!text && !bytes_contain(line, "redefinition for option 'threads'"))
            buf_add(&messages, line.data, line.size);
    }
    plan_add_printed(planner->arena, &planner->plan, run.out, buf_bytes(&messages));
    return check_forwarded(script, &options->unknown, err);
}
