/* Compilers' plans, and the dependency file that follows from nvcc's. The first part is a command.
 * The others are what each program prints, where %S is the scratch folder, and then the text of
 * every pass. */
#include "targets.h"

#include "client/cache/manifest.h"
#include "client/drivers/planning.h"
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
    AUTO(client) client;
    struct error err = {0};
    client_start(&client, fuzz, &argv);
    if (strings_have(&argv, "-DRELATIVE"))
        client.call.settings.paths = PATHS_RELATIVE;
    if (!planning_run(&client.planner, NULL, &err)) {
        REQUIRE(err.code && *err.message);
        return;
    }
    const struct plan *plan = &client.planner.plan;
    REQUIRE(plan->steps.count);
    EACH (step, &plan->steps)
        REQUIRE((*step)->tool && (*step)->arch && (*step)->command.program);

    struct lookup lookup = manifest_lookup(plan, &client.daemon, false);
    REQUIRE(!manifest_restore(&lookup, &(struct output){0}, NULL));
    struct bytes text = fuzz_take(fuzz);
    AUTO(buf) copy = {0};
    buf_add(&copy, text.data, text.size);
    struct observations observations = {0};
    EACH (pass, &plan->passes)
        unit_text_read(&observations_add(&fuzz->arena, &observations, *pass)->unit, &plan->roots,
                       &copy);
    if (plan->after_passes && !plan->after_passes(plan, &observations, &err))
        REQUIRE(err.code);
    EACH (step, &plan->steps)
        if ((*step)->hooks.complete)
            (*step)->hooks.complete(plan, &observations, *step);
}
