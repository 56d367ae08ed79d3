#include "client/commands/command.h"

#include "client/run/project_file.h"
#include "common/file.h"
#include "common/text.h"

#include <stdio.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2
};

static const struct subcommand *const commands[] = {
    &command_stats,  &command_explain, &command_summary, &command_fingerprint,
    &command_doctor, &command_report,  &command_config,  &command_export,
    &command_import, &command_clear,   &command_start,   &command_stop};

const struct subcommand *command_named(const char *name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (text_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}

void command_print_help(FILE *stream)
{
    fprintf(stream, "Cubby caches and shares CUDA, HIP, C and C++ compiles.\n\n  %-46s %s\n",
            "cubby COMPILER ARGS...", "compile through the cache");
    for (size_t i = 0; i < COUNT(commands); i++) {
        AUTO_FREE char *usage = xprintf("cubby %s %s", commands[i]->name, commands[i]->arguments);
        fprintf(stream, "  %-46s %s\n", usage, commands[i]->summary);
    }
    fputs("\nEach command takes --json first, and has its own --help. Examples:\n\n"
          "  cubby nvcc -arch=sm_90 -c kernel.cu\n"
          "  cmake -B build -DCMAKE_CXX_COMPILER_LAUNCHER=cubby "
          "-DCMAKE_CUDA_COMPILER_LAUNCHER=cubby\n"
          "  CUBBY_REMOTE=grpc://cache.example:9092 make CC='cubby gcc'\n",
          stream);
}

int command_refuse_option(const char *option)
{
    static const struct {
        const char *instead, *options[5];
    } theirs[] = {
        {"use 'cubby stats'", {"-s", "-sv", "--show-stats", "--show-adv-stats"}},
        {"use 'cubby stats --json'", {"--print-stats"}},
        {"use 'cubby stats --zero'", {"-z", "--zero-stats"}},
        {"use 'cubby clear'", {"-C", "--clear"}},
        {"use 'cubby config'", {"-p", "--show-config", "-k", "--get-config*"}},
        {"use 'cubby stop'", {"--stop-server"}},
        {"use 'cubby start'", {"--start-server"}},
        {"set max_size; see 'cubby config --help'", {"-M", "--max-size*"}},
        {"see 'cubby config --help'", {"--set-config*"}},
    };
    const char *instead = "see 'cubby --help'";
    for (size_t i = 0; i < COUNT(theirs); i++)
        if (text_matches(option, theirs[i].options))
            instead = theirs[i].instead;
    fprintf(stderr, "cubby: unknown option '%s'; %s\n", option, instead);
    return EXIT_USAGE;
}

static void print_usage(const struct subcommand *command, FILE *stream)
{
    fprintf(stream, "usage: cubby %s [--json]%s%s\n  %s\n\n%s\n\n", command->name,
            *command->arguments ? " " : "", command->arguments, command->summary, command->details);
    for (const char *const *example = command->examples; *example; example++)
        fprintf(stream, "  %s\n", *example);
}

static void complain(const struct subcommand *command, const char *problem)
{
    AUTO(buf) text = {0};
    text_add_printable(&text, problem);
    fprintf(stderr, "cubby %s: %s\n", command->name, buf_text(&text));
}

static int refuse(const struct subcommand *command, const char *problem)
{
    complain(command, problem);
    print_usage(command, stderr);
    return EXIT_USAGE;
}

/* Returns whether --json was among the command's own arguments. The others go to `rest`. */
static bool take_json(const struct subcommand *command, struct arena *arena,
                      const char *const *args, struct strings *rest)
{
    bool found = false;
    for (; *args; args++) {
        if (text_equal(*args, "--json") && (command->most != SIZE_MAX || !rest->count))
            found = true;
        else
            strings_push(arena, rest, *args);
    }
    return found;
}

int command_run(const struct subcommand *command, struct call *call, const char *const *args)
{
    struct arena *arena = call->arena;
    struct strings rest = {0};
    bool as_json = take_json(command, arena, args, &rest);
    struct request request = {.call = call,
                              .daemon = {.call = call, .may_start = true, .after_others = true},
                              .args = rest.count ? rest.items : LIST(NULL),
                              .as_json = as_json};
    const char *first = request.args[0];
    if (first && text_matches(first, LIST("--help", "-h"))) {
        print_usage(command, stdout);
        return 0;
    }
    if (first && first[0] == '-' && !text_matches(first, LIST(command->option)))
        return refuse(command, arena_printf(arena, "unknown option '%s'", first));
    if (rest.count > command->most)
        return refuse(command,
                      arena_printf(arena, "unexpected argument '%s'", rest.items[command->most]));
    if (rest.count < command->fewest)
        return refuse(command, "an argument is missing");

    project_file_apply(call, command->most == SIZE_MAX ? &rest : &(struct strings){0});
    if (!command->checks_settings)
        settings_complain(&call->settings);
    struct error err = {0};
    json_t *answer = command->gather(&request, &err);
    daemon_release(&request.daemon);
    AUTO(buf) out = request.text;
    if (!answer) {
        complain(command, err.message);
        return err.code == ERR_INVALID ? EXIT_USAGE : 1;
    }
    if (request.as_json) {
        AUTO_FREE char *text = json_dumps(answer, JSON_INDENT(2) | JSON_REAL_PRECISION(14));
        buf_printf(&out, "%s\n", text);
    } else if (command->show) {
        command->show(answer, &out);
    }
    json_decref(answer);
    bool written = fd_write_all(STDOUT_FILENO, buf_bytes(&out), NULL);
    if (request.exit_code && err.code)
        complain(command, err.message);
    return written ? request.exit_code : 1;
}

void show_text(struct buf *out, const json_t *object, const char *field)
{
    const char *text = json_string_value(field ? json_object_get(object, field) : object);
    text_add_printable(out, text ? text : "");
}

uint64_t show_number(const json_t *object, const char *field)
{
    return (uint64_t)json_integer_value(json_object_get(object, field));
}
