#include "client/explain/hint.h"

#include "client/drivers/failures.h"

const char *hint_for_messages(struct arena *arena, const char *compiler, struct bytes messages)
{
    const struct failure *failure = failure_in(messages);
    return failure ? arena_printf(arena, "%s; 'cubby doctor %s ARGS...' names the cure",
                                  failure->cause, compiler)
                   : NULL;
}
