#include "client/explain/explanation.h"

#include "client/explain/record.h"
#include "client/explain/record_compare.h"
#include "proto/wire/release.h"

#include <inttypes.h>

void explanation_add(struct explanation *why, enum cause cause, const char *format, ...)
{
    AUTO(buf) text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (!why->cause)
        why->cause = cause;
    strings_push(why->arena, &why->reasons, arena_strdup(why->arena, buf_text(&text)));
}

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
}

static void explain_miss(const struct planner *planner, const struct compilation *done,
                         const Entry__CompileRecord *record, struct explanation *why)
{
    const struct daemon *daemon = planner->daemon;
    const char *unstorable = done->inputs.unstorable;
    /* Before the look-up of a record, which could not have been a hit. */
    if (daemon->too_slow)
        explanation_add(why, CAUSE_SLOW_REMOTE, "%s", daemon->too_slow);
    struct comparison comparison = {&planner->plan, done, .now = record, .why = why};
    comparison.before = record_previous(planner, &comparison.there);
    if (comparison.before && comparison.before->key_version != KEY_VERSION)
        explanation_add(why, CAUSE_NOT_STORED, "%s was made by a release of Cubby with other keys",
                        comparison.there);
    else if (comparison.before)
        record_compare(&comparison);
    else if (!daemon->lost.code)
        explanation_add(why, CAUSE_FIRST, "first compile of this source");
    else if (!unstorable)
        unstorable = daemon->lost.message;

    if (done->inputs.dated)
        explanation_add(why, CAUSE_CLOCK, "it uses __DATE__, __TIME__ or __TIMESTAMP__");
    if (unstorable)
        explanation_add(why, CAUSE_UNSTORABLE, "the result was not stored: %s", unstorable);
    if (!why->cause)
        explanation_add(why, CAUSE_NOT_STORED, "%s",
                        dependencies_have(&done->inputs.others, DEPENDS_ON_STYLE)
                            ? "its messages are not in the store for this terminal and language"
                            : "its sources, flags and toolchain are unchanged, but the result is "
                              "not in the store");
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
        Entry__CompileRecord *record = record_of(&planner->plan, &done->inputs);
        if (done->outcome != OUTCOME_HIT)
            explain_miss(planner, done, record, &why);
        /* After a hit the server has a record already. */
        record_store(planner, record, done->outcome != OUTCOME_HIT);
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
