#include "client/drivers/arguments.h"
#include "client/drivers/dry_run.h"
#include "client/drivers/nvcc.h"
#include "client/drivers/words.h"
#include "common/process.h"
#include "common/text.h"

#include <string.h>

static bool read_line(struct nvcc_script *script, struct build *build, const char *text,
                      struct error *err)
{
    struct arena *arena = build->arena;
    const char *end = text;
    while (text_is_word_char(*end))
        end++;
    if (*end == '=') {
        script->env =
            env_with(arena, &script->env, arena_copy(arena, text, (size_t)(end - text)), end + 1);
        return true;
    }
    if (text_starts(text, "rm ") && strstr(text, build_temporary_dir(build)))
        return true;
    struct nvcc_line line = {.depfile = text_after(text, "-- Filter Dependencies -- > ")};
    if (!line.depfile && !words_of_shell(arena, text, &script->env, &line.words, err))
        return false;
    PUSH(arena, &script->lines, line);
    return true;
}

bool nvcc_script_read(struct nvcc_script *script, struct build *build,
                      const struct nvcc_options *options, struct error *err)
{
    *script = (struct nvcc_script){.env = options->command.env};
    struct trace *trace = NULL;
    struct run run;
    AUTO(buf) messages = {0};
    if (arguments_find(&options->words, LIST("--keep", "-keep", "--save-temps", "-save-temps",
                                             "-objtemp", "--objdir-as-tempdir")))
        return FAIL(err, ERR_UNSUPPORTED, "the intermediate files are kept");

    if (!drivers_dry_run(build, &options->command, "--dryrun", &run, &trace, err))
        return false;
    for (struct bytes rest = run.err, line; bytes_next_line(&rest, &line);) {
        const char *text = text_after(
            arena_copy(build->arena, line.data, line.size - (line.data[line.size - 1] == '\n')),
            "#$ ");
        if (text && !read_line(script, build, text, err))
            return false;
        if (!text && !bytes_contain(line, "redefinition for option 'threads'"))
            buf_add(&messages, line.data, line.size);
    }
    plan_add_printed(build->arena, &build->plan, run.out, buf_bytes(&messages));
    return true;
}
