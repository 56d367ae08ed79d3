#include "client/explain/explain.h"

#include "client/explain/record.h"
#include "client/explain/record_compare.h"
#include "client/explain/record_find.h"
#include "client/explain/record_setting.h"
#include "proto/wire/release.h"

#include <inttypes.h>

static void explain_verification(const struct settings *settings, const struct compilation *done,
                                 struct explanation *why)
{
    const struct verification *verification = &done->verification;
    const char *comparison = "is the same";
    if (verification->differed)
        comparison = "was another one; the fresh one is used";
    else if (verification->whole_by_chance)
        comparison = "came from another form of the PTX, so only an audit can check it; the fresh "
                     "one is used";
    else if (verification->by_chance)
        EACH (result, &done->results)
            if ((*result)->log.verification.by_chance)
                comparison =
                    arena_printf(why->arena, "is the same but for the form that %s gave the PTX",
                                 (*result)->step.tool);
    explanation_add(why,
                    settings->recache        ? CAUSE_RECACHE
                    : verification->differed ? CAUSE_DISPROVED
                                             : CAUSE_VERIFIED,
                    "it was compiled again, and the cached result %s", comparison);
    if (verification->report)
        explanation_add(why, CAUSE_NONE, "the server has report %" PRIu64, verification->report);
    /* Nobody wants the hit on a result that has proved wrong. */
    if (!verification->differed)
        why->setting = settings->recache ? "recache = false" : "verify = 0";
}

/* The result that a setting would have given may be another checkout's, and not the previous one.
 */
static void explain_setting(const struct earlier_compiles *earlier, struct comparison comparison)
{
    struct explanation *why = comparison.why;
    EACH (compile, earlier) {
        comparison.before = compile->record;
        if (!(why->setting = record_setting(&comparison)))
            continue;
        if (compile != earlier->items || why->cause != CAUSE_LOCATION)
            explanation_add(why, CAUSE_NONE, "with %s here and in %s, it would have been a hit",
                            why->setting, compile->name);
        return;
    }
}

static void explain_difference(const struct planner *planner, const struct compilation *done,
                               const Entry__CompileRecord *record, struct explanation *why)
{
    struct earlier_compiles earlier = record_find(planner, done, record);
    if (!earlier.count) {
        if (!planner->daemon->lost.code)
            explanation_add(why, CAUSE_FIRST, "first compile of this source");
        return;
    }
    struct comparison comparison = {&planner->plan,      done, record, earlier.items->record,
                                    earlier.items->name, why};
    if (comparison.before->key_version != KEY_VERSION) {
        explanation_blame(why, CAUSE_NOT_STORED, "the result is of a release with other keys");
        explanation_add(why, CAUSE_NONE, "%s was made by a release of Cubby with other keys",
                        comparison.there);
        return;
    }
    record_compare(&comparison);
    if (!why->cause && !done->inputs.dated && !done->inputs.unstorable)
        record_compare_keys(&comparison);
    else if (!planner->daemon->too_slow)
        explain_setting(&earlier, comparison);
}

static void explain_miss(const struct planner *planner, const struct compilation *done,
                         const Entry__CompileRecord *record, struct explanation *why)
{
    const struct daemon *daemon = planner->daemon;
    /* Before the look-up of a record, which could not have been a hit. */
    if (daemon->too_slow) {
        explanation_blame(why, CAUSE_SLOW_REMOTE, cause_label(CAUSE_SLOW_REMOTE));
        explanation_add(why, CAUSE_NONE, "%s", daemon->too_slow);
    }
    explain_difference(planner, done, record, why);

    const char *unstorable = done->inputs.unstorable;
    if (!unstorable && !why->cause && daemon->lost.code)
        unstorable = daemon->lost.message;
    if (done->inputs.dated)
        explanation_add(why, CAUSE_CLOCK, "it uses __DATE__, __TIME__ or __TIMESTAMP__");
    if (unstorable)
        explanation_add(why, CAUSE_UNSTORABLE, "the result was not stored: %s", unstorable);
    if (planner->plan.opaque_because)
        explanation_add(why, CAUSE_NONE, "it is cached only as a whole, because %s",
                        planner->plan.opaque_because);
    EACH (result, &done->results)
        if ((*result)->was_killed)
            explanation_add(why, CAUSE_NONE,
                            "%s was killed, probably for want of memory, and ran again alone",
                            (*result)->step.tool);
    const char *trouble = step_results_remote_failure(&done->results);
    if (trouble || (trouble = daemon->remote_trouble))
        explanation_add(why, CAUSE_NONE, "%s", trouble);
}

struct explanation explain_compile(const struct planner *planner, const struct compilation *done)
{
    struct explanation why = {.arena = planner->arena};
    if (done->verified) {
        explain_verification(&planner->call->settings, done, &why);
    } else if (done->inputs.files) {
        Entry__CompileRecord *record = record_of(&planner->plan, done);
        if (done->outcome != CALL_HIT)
            explain_miss(planner, done, record, &why);
        record_store(planner, done, record);
    }
    return why;
}

struct explanation explain_bypass(const struct daemon *daemon, const struct error *err)
{
    enum cause cause = err->code == ERR_CANCELLED     ? CAUSE_INTERRUPTED
                       : err->detail                  ? (enum cause)err->detail
                       : daemon->lost.code            ? CAUSE_NO_DAEMON
                       : err->code == ERR_UNSUPPORTED ? CAUSE_STREAM
                       : err->code == ERR_DENIED      ? CAUSE_COMPILER
                                                      : CAUSE_INTERNAL;
    struct explanation why = {.arena = daemon->call->arena};
    explanation_add(&why, cause, "%s%s", cause == CAUSE_COMPILE_ERROR ? "compile error: " : "",
                    err->message);
    return why;
}
