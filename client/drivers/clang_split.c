#include "client/drivers/clang_split.h"

#include "client/cache/result.h"
#include "client/drivers/clang_offload.h"
#include "client/keys/environment.h"
#include "client/keys/key.h"
#include "client/keys/tool.h"
#include "client/scratch.h"
#include "client/steps/effects.h"
#include "client/steps/slots.h"
#include "common/clock.h"
#include "common/file.h"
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

struct split {
    struct split *next;
    const struct step *step;
    struct command whole;
    struct strings back_options;
    const char *object, *bitcode;
    struct digest key;
    Local__Entry *memo; /* To be stored. Without a file, it says to compile in one piece. */
};

static struct split *split_of(const struct build *build, const struct step *step)
{
    struct split *split = ((struct offload *)build->plan.driver_data)->splits;
    while (split->step != step)
        split = split->next;
    return split;
}

static bool key_of(struct build *build, struct split *split, struct error *err)
{
    AUTO(buf) bitcode = {0};
    if (!file_read(split->bitcode, &bitcode, err))
        return false;
    struct strings variables = environment_select(build->arena, &split->whole.env, VARIABLES_CODE);
    struct key key;
    key_start(&key, "device back end");
    key_add_number(&key, "check", build->call->settings.check);
    EACH (tool, &split->step->tools)
        key_add_digest(&key, "tool", &(*tool)->digest);
    key_add_list(&key, "argument", &split->back_options);
    key_add_list(&key, "variable", &variables);
    key_add(&key, "bitcode", buf_bytes(&bitcode));
    split->key = key_finish(&key);
    return true;
}

/* `contained` says that the run touched no file beyond those that `known` accounts for. */
static bool run_part(struct build *build, const struct step *known, struct run *run,
                     bool *contained, struct error *err)
{
    AUTO(slot) slot = {0};
    struct watch watch = {.trace = build_new_trace(build)};
    if (!slot_wait(build->slots, &slot, err) ||
        !run_command(&build->runner, &known->command, &watch, run, err))
        return false;
    if (scratch_is_full(build->scratch))
        return FAIL(err, ERR_LIMIT, "clang filled the temporary folder");
    struct needs needs = {0};
    struct strings written = {0};
    effects_add_file_needs(build, known, watch.trace, &needs);
    *contained = !effects_find_side_files(build, known, watch.trace, &written) && !needs.count &&
                 written.count <= (known->depfile != NULL);
    return true;
}

/* From bitcode, messages lose their place in the source, so only a silent run counts. It has no -W
 * options, since a pragma may switch on what they switch off. */
static bool run_back_end(struct build *build, const struct split *split, bool *usable,
                         struct error *err)
{
    struct step back = {.command = split->whole};
    struct strings files =
        strings_from(build->arena, LIST("-o", split->object, "-x", "ir", split->bitcode));
    back.command.argv = strings_from(build->arena, LIST(split->whole.argv.items[0]));
    strings_append(build->arena, &back.command.argv, &split->back_options);
    strings_append(build->arena, &back.command.argv, &files);
    EACH (tool, &split->step->tools)
        PUSH(build->arena, &back.tools, *tool);
    struct run run;
    if (!run_part(build, &back, &run, usable, err))
        return false;
    *usable = *usable && !run.status && !run.out.size && !run.err.size;
    return true;
}

static bool run_whole(struct build *build, struct step *step, struct error *err)
{
    struct run run;
    bool contained = false;
    if (!run_part(build, step, &run, &contained, err))
        return false;
    step->printed = (struct printed){run.out, run.err};
    step->status = run.status;
    build_note_failure(build, &run);
    if (run.status)
        return FAIL(err, ERR_FAILED, "%s failed", step->tool);
    /* The step's entry will list the front end's needs alone. */
    return contained || DECLINE(build, CAUSE_OPTION, err,
                                "split_hip is on, and the device compile uses further files");
}

static bool reuse(struct build *build, struct step *step, const struct split *split,
                  Local__Entry *memo)
{
    struct result result;
    if (!result_open(build->arena, memo, NULL, &result) || memo->n_files != 1 ||
        !result_restore(&build->daemon, &result, &(struct destination){.path = split->object},
                        NULL))
        return false;
    step->cost_ms += memo->cost_ms;
    ancestry_add(build->arena, &step->ancestry, memo->sources, memo->n_sources);
    return true;
}

/* `object` may be NULL. Returns NULL if it cannot be stored. */
static Local__Entry *memo_of(struct build *build, const char *object, uint64_t cost_ms)
{
    AUTO(buf) contents = {0};
    Local__Blob *blob = NULL;
    struct result result = result_new(build->arena);
    if (object && (!file_read(object, &contents, NULL) ||
                   !daemon_store_bytes(&build->daemon, buf_bytes(&contents), &blob, NULL)))
        return NULL;
    if (object)
        result_add_output(build->arena, &result,
                          &(Entry__Result__Output)ENTRY__RESULT__OUTPUT__INIT, blob);
    result.entry->kind = LOCAL__KIND__KIND_MEMO;
    result.entry->cost_ms = cost_ms;
    result_seal(build->arena, &result);
    return result.entry;
}

/* The front end has run. Makes the object. */
static bool make_object(struct build *build, struct step *step, struct error *err)
{
    struct split *split = split_of(build, step);
    step->command = split->whole;
    if (!key_of(build, split, err))
        return false;
    Local__Entry *memo = daemon_get(&build->daemon, &split->key, false);
    bool silent = memo && memo->n_files, checking = build->check.on, made = false;
    if (silent && !checking && reuse(build, step, split, memo))
        return true;

    /* Verification compiles in one piece, and its object replaces the one that was kept. */
    int64_t start = clock_steady_ms();
    bool tries = !checking && (!memo || silent);
    if ((tries && !run_back_end(build, split, &made, err)) ||
        (!made && !run_whole(build, step, err)))
        return false;
    uint64_t cost_ms = (uint64_t)(clock_steady_ms() - start);
    step->cost_ms = made ? step->cost_ms + cost_ms : cost_ms;
    if (tries)
        split->memo = memo_of(build, made ? split->object : NULL, cost_ms);
    else if (silent)
        split->memo = memo_of(build, split->object, memo->cost_ms);
    return true;
}

/* Only now has the step's result an id, so that withdrawing it ends the memo too. */
static bool remember(struct build *build, struct step *step, bool *repeat, struct error *err)
{
    (void)err;
    *repeat = false;
    struct split *split = split_of(build, step);
    step->command = split->whole;
    if (split->memo) {
        ancestry_give(&step->ancestry, split->memo);
        (void)!daemon_put(&build->daemon, &split->key, split->memo, NULL);
    }
    return true;
}

/* False if the step has an option that is not known to be safe. */
static bool select_back_options(struct arena *arena, const struct step *step, struct strings *out)
{
    for (size_t i = 0; i < step->keyed.count; i++) {
        const char *word = step->keyed.items[i];
        if (text_matches(word, LIST("-x", "-mlink-builtin-bitcode")))
            i++;
        else if (text_equal(word, step->source) &&
                 !(i && text_equal(step->keyed.items[i - 1], "-main-file-name")))
            continue;
        else if (word[0] != '-' || text_matches(word, shared_options))
            strings_push(arena, out, word);
        else if (!text_matches(word, front_options))
            return false;
    }
    return strings_have(out, "amdgcn-amd-amdhsa") && strings_have(out, "-fcuda-is-device") &&
           strings_have(out, "-emit-obj");
}

static void split_step(struct build *build, struct step *step, const struct strings *back_options)
{
    struct arena *arena = build->arena;
    struct offload *offload = build->plan.driver_data;
    struct split *split = NEW(arena, struct split);
    const char *object = step->outputs.items[0]->path;
    *split = (struct split){.next = offload->splits,
                            .step = step,
                            .whole = step->command,
                            .back_options = *back_options,
                            .object = object,
                            .bitcode = arena_printf(arena, "%s.bc", object)};
    offload->splits = split;

    /* Optimisation follows the order of each value's uses, which bitcode drops by default. */
    struct strings front = {0},
                   more = strings_from(arena, LIST("-emit-llvm-uselists", "-disable-llvm-passes"));
    EACH (word, &step->command.argv)
        strings_push(arena, &front,
                     text_equal(*word, "-emit-obj") ? "-emit-llvm-bc"
                     : text_equal(*word, object)    ? split->bitcode
                                                    : *word);
    strings_append(arena, &front, &more);
    step->command.argv = front;
    step->polish = make_object;
    step->again = remember;
}

void clang_split_steps(struct build *build)
{
    const struct settings *settings = &build->call->settings;
    /* A step that may go to a worker must keep its own command. */
    if (!settings->split_hip || settings->exec != EXEC_LOCAL || settings->require != REQUIRE_ANY ||
        !text_equal(build->plan.toolchain.host_version, PROVEN_CLANG))
        return;
    EACH (item, &build->plan.steps) {
        struct step *step = *item;
        struct strings options = {0};
        if (step->pass && !step->pass->deferred && !(step->pass->unit.asks & ASKS_FILE) &&
            !step->binds && step->outputs.count == 1 &&
            build_in_scratch(build, step->outputs.items[0]->path) &&
            select_back_options(build->arena, step, &options))
            split_step(build, step, &options);
    }
}
