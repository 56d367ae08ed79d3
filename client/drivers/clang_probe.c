/* clang's probe writes the module as the optimiser would get it. The real run stays in one piece:
 * a second run that reads the module has lost the language's options, and can give other code. */
#include "client/drivers/clang_probe.h"

#include "client/drivers/arguments.h"
#include "client/drivers/clang_form.h"
#include "common/file.h"
#include "common/text.h"

/* The releases that have passed tests/e2e/cutoff_hip_mutations.bats. */
static const char *const *const proven_releases = LIST("clang 1[5-9].*", "clang 2[0-3].*");

enum {
    /* The front end of ggml's and rocPRIM's units takes 6 to 11 times as long as their pass. */
    FRONT_END_IN_PASSES = 8,
    /* Below this, a long run has been busy with templates. */
    LEAST_PRODUCT_SIZE = 32 << 10
};

static const char *action_of(const struct step *step)
{
    return arguments_find(&step->command.argv, LIST("-emit-obj", "-emit-llvm-bc"));
}

/* An option that binds no path is on the list in portable_options.c. All that such an option hands
 * from the source to the back end is in the module. Debug information is too, but has every line
 * number. So has the unit's id under -fgpu-rdc, since it follows the text. */
bool clang_probe_fits(const struct plan *plan, const struct step *step)
{
    const struct strings *argv = &step->command.argv;
    return plan->toolchain.host_version &&
           text_matches(plan->toolchain.host_version, proven_releases) && step->pass &&
           !(step->binds & (BIND_VERBATIM | BIND_DEBUG)) && action_of(step) &&
           text_equal(arguments_value(argv, LIST("-triple")), "amdgcn-amd-amdhsa") &&
           text_equal(arguments_value(argv, LIST("-x")), "hip") &&
           !strings_have(argv, "-fgpu-rdc") && step->outputs.count == 1 &&
           plan_in_scratch(plan, step->outputs.items[0]->path);
}

/* Where the link generates the code, the product is bitcode. That keeps the module's places. */
static bool digest_form(const struct step *step, const char *form, struct digest *digest)
{
    AUTO(buf) module = {0};
    AUTO(buf) text = {0};
    return file_read(form, &module, NULL) && file_read(step->pass->text, &text, NULL) &&
           clang_form_digest(buf_bytes(&module), buf_bytes(&text),
                             !text_equal(action_of(step), "-emit-obj"), digest);
}

static uint64_t guess_back_end_ms(const struct step *step, uint64_t run_ms, struct bytes messages)
{
    uint64_t front_end_ms =
        FRONT_END_IN_PASSES * (uint64_t)(step->text->done_ms - step->text->started_ms);
    bool small = seen_now(step->outputs.items[0]->path).stamp.size < LEAST_PRODUCT_SIZE;
    /* The back end's commonest warning. No probe will agree with such a run. */
    bool warned = bytes_contain(messages, "-Wpass-failed");
    return small || warned || run_ms < front_end_ms ? 0 : run_ms - front_end_ms;
}

bool clang_probe(const struct plan *plan, const struct step *step, struct probe_plan *probe)
{
    if (!clang_probe_fits(plan, step))
        return false;
    /* Optimisation follows the order of each value's uses, which is not written by default. */
    *probe = (struct probe_plan){
        .options = strings_from(plan->arena,
                                LIST("-emit-llvm", "-emit-llvm-uselists", "-disable-llvm-passes")),
        .dropped_option = action_of(step),
        .product = step->outputs.items[0]->path,
        .digest_form = digest_form,
        .guess_back_end_ms = guess_back_end_ms};
    return true;
}
