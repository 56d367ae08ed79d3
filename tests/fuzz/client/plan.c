/* Compilers' plans, and the dependency file that follows from nvcc's. The first part is a command.
 * The others are what each program prints, where %S is the scratch folder, and then the text of
 * every pass. */
#include "targets.h"

#include "client/compile.h"
#include "client/drivers/words.h"
#include "common/text.h"

__typeof__(run_command) __wrap_run_command;

bool __wrap_run_command(struct runner *runner, const struct command *command, struct watch *watch,
                        struct run *run, struct error *err)
{
    (void)command, (void)err;
    const char *text =
        text_replace(runner->arena, fuzz_take_text(fuzz_current()), "%S", watch->trace->scratch);
    *run = (struct run){.out = bytes_of(""), .err = bytes_of(text)};
    return true;
}

void fuzz_plan(struct fuzz *fuzz)
{
    struct strings argv = words_of_response(&fuzz->arena, fuzz_take_text(fuzz));
    if (!argv.count || !text_matches(argv.items[0], LIST("gcc", "clang", "hipcc", "nvcc")))
        return;
    AUTO(build) build;
    struct error err = {0};
    fuzz_build_start(fuzz, &build, &argv);
    if (strings_have(&argv, "-DRELATIVE"))
        build.call->settings.paths = PATHS_RELATIVE;
    if (!compile_plan(&build, &err)) {
        REQUIRE(err.code && *err.message);
        return;
    }
    REQUIRE(build.plan.steps.count);
    EACH (step, &build.plan.steps)
        REQUIRE((*step)->tool && (*step)->arch && (*step)->command.program);

    struct whole whole;
    REQUIRE(!manifest_find(&build, &whole));
    struct bytes text = fuzz_take(fuzz);
    AUTO(buf) copy = {0};
    buf_add(&copy, text.data, text.size);
    EACH (pass, &build.plan.passes)
        unit_text_read(&(*pass)->unit, &build.places, &copy);
    if (build.plan.preprocessed && !build.plan.preprocessed(&build, &err))
        REQUIRE(err.code);
}
