#include "client/commands/command.h"

#include "common/file.h"
#include "common/text.h"

#include <unistd.h>

enum {
    EXIT_USAGE = 2
};

static const struct subcommand *const commands[] = {
    &command_stats,  &command_explain, &command_fingerprint, &command_doctor,
    &command_report, &command_config,  &command_clear,       &command_stop};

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
    fputs("\nEach command takes --json first. Examples:\n\n"
          "  cubby nvcc -arch=sm_90 -c kernel.cu\n"
          "  cmake -B build -DCMAKE_CXX_COMPILER_LAUNCHER=cubby "
          "-DCMAKE_CUDA_COMPILER_LAUNCHER=cubby\n"
          "  CUBBY_REMOTE=grpc://cache.example:9092 make CC='cubby gcc'\n",
          stream);
}

static int usage(const struct subcommand *command, FILE *stream, int exit_code)
{
    fprintf(stream, "usage: cubby %s [--json] %s\n  %s\n", command->name, command->arguments,
            command->summary);
    return exit_code;
}

int command_run(const struct subcommand *command, struct call *call, const char *const *args)
{
    bool as_json = text_equal(args[0], "--json");
    struct request request = {.call = call,
                              .daemon = {.call = call, .may_start = true, .after_others = true},
                              .args = args + as_json};
    size_t count = strings_from(call->arena, request.args).count;
    if (count && text_matches(request.args[0], LIST("--help", "-h")))
        return usage(command, stdout, 0);
    if (count < command->fewest || count > command->most)
        return usage(command, stderr, EXIT_USAGE);

    if (command != &command_doctor)
        settings_complain(&call->settings);
    struct error err = {0};
    json_t *answer = command->gather(&request, &err);
    daemon_release(&request.daemon);
    AUTO(buf) out = {0};
    if (!answer) {
        text_add_printable(&out, err.message);
        fprintf(stderr, "cubby %s: %s\n", command->name, buf_text(&out));
        return err.code == ERR_INVALID ? EXIT_USAGE : 1;
    }
    if (as_json) {
        AUTO_FREE char *text = json_dumps(answer, JSON_INDENT(2) | JSON_REAL_PRECISION(14));
        buf_printf(&out, "%s\n", text);
    } else {
        command->show(answer, &out);
    }
    json_decref(answer);
    return fd_write_all(STDOUT_FILENO, buf_bytes(&out), NULL) ? request.exit_code : 1;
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
