#include "client/explain/explanation.h"

#include "common/text.h"

void explanation_add(struct explanation *why, enum cause cause, const char *format, ...)
{
    AUTO(buf) text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    const char *reason = arena_strdup(why->arena, buf_text(&text));
    strings_push(why->arena, &why->reasons, reason);
    if (cause)
        explanation_blame(why, cause, reason);
}

void explanation_blame(struct explanation *why, enum cause cause, const char *text)
{
    if (!why->cause)
        why->cause = cause;
    PUSH(why->arena, &why->roots, (struct root_cause){cause, text});
}

const char *step_outcome_name(enum step_outcome outcome)
{
    static const char *const names[] = {
        [STEP_HIT] = "hit", [STEP_REMOTE] = "remote", [STEP_LOCAL] = "local"};
    return names[outcome];
}
