/* A driver for the Tiny C Compiler. With one row in a copy of drivers/table.c it makes the `cubby`
 * of tcc.bats, which shows that a compiler needs nothing else. tcc has no plan to ask for: it is
 * one program, and so one step. */
#include "client/drivers/arguments.h"
#include "client/drivers/cc_options.h"
#include "client/drivers/driver.h"
#include "common/text.h"

/* These do what they do in gcc. Any other option makes the call one that is cached as a whole. */
static const char *const *const known_options = LIST("-c", "-o", "-D?*", "-U?*", "-I?*", "-Wall");

static bool plan(struct planner *planner, const struct command *command, struct error *err)
{
    struct plan *plan = &planner->plan;
    struct strings line = strings_from(planner->arena, LIST(command->program));
    size_t files = 0;
    for (const char **word = command->argv.items + 1; *word; word++) {
        if (**word == '@' || (**word == '-' && !text_matches(*word, known_options)))
            return FAIL(err, ERR_UNSUPPORTED, "the option %s is not known", *word);
        files += **word != '-';
        if (!text_equal(*word, "-c"))
            strings_push(planner->arena, &line, *word);
    }

    struct step *step = plan_add_step(planner->arena, plan, "tcc", command);
    const char *output = cc_options_sort(planner, step, &line);
    step->source = arguments_source(&line);
    if (!output || files != 2 || !step->source || !text_ends(step->source, ".c"))
        return FAIL(err, ERR_UNSUPPORTED, "the command does not turn one source into one output");
    if (!tool_add_to_step(planner, step, command->program, err))
        return false;
    cc_options_add_pass(planner, step, &line, LIST(NULL));
    step_bind(step, BIND_NAMES, "the object's file symbol");
    plan->output = step_add_output(planner->arena, step, output)->path;

    plan->toolchain.host_version = "tcc";
    plan->toolchain.header_dirs = strings_from(planner->arena, LIST("/usr/include"));
    PUSH(planner->arena, &plan->toolchain.host_tools, step->tools.items[0]);
    return true;
}

const struct driver driver_tcc = {
    .names = LIST("tcc"),
    .signatures = LIST("Tiny C Compiler"),
    .plan = plan,
};
