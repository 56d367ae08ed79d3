#include "client/drivers/clang_split.h"

#include "client/plan/builtins.h"
#include "common/text.h"

/* The release for which tests/bench/rows/hip-split shows both equal code and a gain. Later ones put
 * the unit id, which follows the text, into the bitcode. */
#define PROVEN_CLANG "clang 15.0.6"

/* A back end that reads bitcode ignores language options, and some of them decide the code: with
 * -ffp-contract=fast it fuses less. So an option that is not listed here rules the split out. */
static const char *const *const front_options =
    LIST("-W*", "-pedantic", "-std=*", "-cuid=*", "-pthread");
static const char *const *const shared_options = LIST(
    "-cc1", "-triple", "-aux-triple", "-aux-target-cpu", "-target-cpu", "-target-feature", "-xnack",
    "-sramecc", "-emit-obj", "-O0", "-O1", "-O2", "-O3", "-vectorize-loops", "-vectorize-slp", "-w",
    "--mrelax-relocations", "-mrelax-all", "-disable-free", "-clear-ast-before-backend",
    "-disable-llvm-verifier", "-discard-value-names", "-main-file-name", "-mrelocation-model",
    "-pic-level", "-fhalf-no-semantic-interposition", "-mframe-pointer=*", "-fno-rounding-math",
    "-mconstructor-aliases", "-fcuda-is-device", "-fcuda-allow-variadic-functions", "-fvisibility",
    "-fapply-global-visibility-to-externs", "-debugger-tuning=gdb", "-resource-dir",
    "-fdeprecated-macro", "-fno-autolink", "-ferror-limit", "-fhip-new-launch-api",
    "-fgnuc-version=*", "-fcxx-exceptions", "-fexceptions", "-faddrsig", "-mllvm",
    "-amdgpu-internalize-symbols", "-amdgpu-early-inline-all=true", "-amdgpu-function-calls=false",
    "-treat-scalable-fixed-error-as-warning");

/* False if the step has an option that is not known to be safe. */
static bool select_back_options(struct arena *arena, const struct step *step, struct strings *out)
{
    for (size_t i = 0; i < step->options.keyed.count; i++) {
        const char *word = step->options.keyed.items[i];
        if (text_matches(word, LIST("-x", "-mlink-builtin-bitcode")))
            i++;
        else if (text_equal(word, step->source) &&
                 !(i && text_equal(step->options.keyed.items[i - 1], "-main-file-name")))
            continue;
        else if (word[0] != '-' || text_matches(word, shared_options))
            strings_push(arena, out, word);
        else if (!text_matches(word, front_options))
            return false;
    }
    return strings_have(out, "amdgcn-amd-amdhsa") && strings_have(out, "-fcuda-is-device") &&
           strings_have(out, "-emit-obj");
}

const struct split *clang_split(const struct plan *plan, const struct step *step)
{
    struct arena *arena = plan->arena;
    const struct settings *settings = &plan->call->settings;
    struct strings options = {0};
    /* A step that may go to a worker must keep its own command. */
    if (!settings->split_hip || settings->exec != EXEC_LOCAL || settings->require != REQUIRE_ANY ||
        !text_equal(plan->toolchain.host_version, PROVEN_CLANG) || !step->text ||
        (step->text->unit.asks & ASKS_FILE) || step->binds || step->outputs.count != 1 ||
        !plan_in_scratch(plan, step->outputs.items[0]->path) ||
        !select_back_options(arena, step, &options))
        return NULL;

    const char *object = step->outputs.items[0]->path;
    struct split *split = NEW(arena, struct split);
    *split =
        (struct split){step->command, step->command, options, arena_printf(arena, "%s.bc", object)};
    /* Optimisation follows the order of each value's uses, which bitcode drops by default. */
    struct strings more = strings_from(arena, LIST("-emit-llvm-uselists", "-disable-llvm-passes")),
                   files = strings_from(arena, LIST("-o", object, "-x", "ir", split->between));
    split->front.argv = (struct strings){0};
    EACH (word, &step->command.argv)
        strings_push(arena, &split->front.argv,
                     text_equal(*word, "-emit-obj") ? "-emit-llvm-bc"
                     : text_equal(*word, object)    ? split->between
                                                    : *word);
    strings_append(arena, &split->front.argv, &more);
    split->back.argv = strings_from(arena, LIST(step->command.argv.items[0]));
    strings_append(arena, &split->back.argv, &options);
    strings_append(arena, &split->back.argv, &files);
    return split;
}
