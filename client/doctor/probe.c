#include "client/doctor/probe.h"

#include "client/compile.h"
#include "client/drivers/arguments.h"
#include "client/wrapped.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static const char *suffix_for(const struct strings *words, const char *source)
{
    const char *name = path_base(words->items[0]), *language = arguments_value(words, LIST("-x"));
    const char *own = source ? strrchr(path_base(source), '.') : NULL;
    if (language && text_matches(language, LIST("cu", "cuda", "hip")))
        return text_equal(language, "hip") ? ".hip" : ".cu";
    if (own && text_matches(own, LIST(".c", ".cu", ".hip", ".cpp")))
        return own;
    if (strstr(name, "nvcc"))
        return ".cu";
    if (strstr(name, "hipcc") || arguments_find(words, LIST("--offload-arch=gfx*")))
        return ".hip";
    return own || strstr(name, "++") || text_equal(language, "c++") ||
                   arguments_find(words, LIST("-std=c++*", "-std=gnu++*"))
               ? ".cpp"
               : ".c";
}

bool probe_start(struct probe *probe, struct call *call, const char *const *argv, struct error *err)
{
    struct arena *arena = call->arena;
    if (!call_set_command(call, argv, err))
        return false;
    const struct strings *words = &call->command.argv;
    const char *temporary = env_get(&call->command.env, "TMPDIR");
    *probe = (struct probe){.call = call, .source = arguments_source(words)};
    probe->dir = mkdtemp((char *)path_join(arena, temporary && *temporary ? temporary : "/tmp",
                                           "cubby-probe-XXXXXX"));
    if (!probe->dir)
        return FAIL_ERRNO(err, "cannot make a temporary folder");

    const char *named = probe->source;
    strings_push(arena, &probe->flags, words->items[0]);
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        bool a_source = word[0] != '-' &&
                        text_matches(word, LIST("*.c", "*.cc", "*.cpp", "*.cxx", "*.cu", "*.hip"));
        if (text_matches(word,
                         LIST("-o", "-MF", "-MT", "-MQ", "--dependency-output", "--output-file")))
            i++;
        else if (a_source || word == probe->source)
            named = word;
        else if (!text_matches(word, LIST("-c", "-MD", "-MMD", "-MP",
                                          "--generate-dependencies-with-compile")))
            strings_push(arena, &probe->flags, word);
    }
    probe->suffix = suffix_for(words, named);
    return true;
}

const char *probe_product(const struct probe *probe)
{
    return path_join(probe->call->arena, probe->dir, "product");
}

static bool command_for(struct probe *probe, const char *text, bool link, struct strings *argv,
                        struct error *err)
{
    struct arena *arena = probe->call->arena;
    const char *source =
        text ? arena_printf(arena, "%s/probe%s", probe->dir, probe->suffix) : probe->source;
    bool has_mode =
        arguments_find(&probe->flags, LIST("-S", "-dc", "-ptx", "--ptx", "-cubin", "--cubin",
                                           "-fatbin", "--fatbin", "--genco"));
    struct strings rest = strings_from(
        arena, LIST(source, "-o", probe_product(probe), link || has_mode ? NULL : "-c"));
    *argv = (struct strings){0};
    strings_append(arena, argv, &probe->flags);
    strings_append(arena, argv, &rest);
    return !text || file_write(source, bytes_of(text), 0600, err);
}

bool probe_plan(struct probe *probe, struct build *build, struct error *err)
{
    if (!command_for(probe, probe->source ? NULL : "", false, &probe->call->command.argv, err))
        return false;
    /* The probe's other checks run the command as it was given. */
    struct call *call = probe->call;
    struct command given = call->command;
    bool planned = compile_plan(build, err);
    while (!planned && build->is_wrapper && wrapped_reveal(call, err)) {
        build_release(build);
        build_start(build, call);
        planned = compile_plan(build, err);
    }
    probe->compiler = call->command.program;
    call->command = given;
    if (planned)
        return true;
    struct bytes rest = build->complaint, line;
    while (bytes_next_line(&rest, &line))
        if (bytes_contain(line, "error") || bytes_contain(line, "fatal"))
            return FAIL(err, ERR_FAILED, "%s: %.*s", err->message, (int)strcspn(line.data, "\n"),
                        line.data);
    return false;
}

bool probe_run(struct probe *probe, const char *program, const struct strings *argv,
               struct run *run, struct error *err)
{
    struct call *call = probe->call;
    struct command command = {program, *argv,
                              env_with(call->arena, &call->command.env, "LC_ALL", "C")};
    command.env = env_with(call->arena, &command.env, NESTED_VARIABLE, "1");
    struct runner runner = {.arena = call->arena, .cancel = &call->cancel, .method = OBSERVE_NONE};
    struct trace unused = {0};
    return run_command(&runner, &command, &(struct watch){.trace = &unused}, run, err);
}

bool probe_compile(struct probe *probe, const char *text, bool link, struct run *run,
                   struct error *err)
{
    struct strings argv;
    return command_for(probe, text, link, &argv, err) &&
           probe_run(probe, probe->call->command.program, &argv, run, err);
}

void probe_release(struct probe *probe)
{
    if (probe->dir)
        tree_remove(probe->dir);
}
