#include "client/cache/step_result.h"

#include <string.h>

struct step_result *step_results_add(struct arena *arena, struct step_results *results,
                                     const struct step *planned)
{
    struct step_result *result = NEW(arena, struct step_result);
    *result = (struct step_result){planned, .step = *planned};
    PUSH(arena, results, result);
    return result;
}

struct step_result *step_results_of(const struct step_results *results, const struct step *planned)
{
    EACH (result, results)
        if ((*result)->planned == planned)
            return *result;
    return NULL;
}

const char *step_results_remote_failure(const struct step_results *results)
{
    const char *failure = NULL;
    EACH (result, results)
        failure = (*result)->remote_failure ? (*result)->remote_failure : failure;
    return failure;
}

char *step_result_repeatable(const struct step_result *result)
{
    return !result->step.traits.follows_layout ? "" : result->repeatable ? "yes" : "no";
}

void step_result_add_lookup(struct step_result *result, const struct lookup *lookup)
{
    struct arena *arena = lookup->plan->arena;
    result->key =
        (struct cache_key){lookup->key.digest, result->key.names_root || lookup->key.names_root};
    EACH (dependency, &lookup->met)
        PUSH(arena, &result->met, *dependency);
    ancestry_add(arena, &result->ancestry, lookup->ancestry.items, lookup->ancestry.count);
    entry_log_append(arena, &result->log, &lookup->log);
}

const struct step_result *step_results_first_failure(const struct plan *plan,
                                                     const struct step_results *results)
{
    EACH (speaker, &plan->transcript) {
        const struct step_result *result = step_results_of(results, speaker->step);
        if (speaker->step && !(result && result->succeeded))
            return result && result->status ? result : NULL;
    }
    return NULL;
}

/* Mostly one tool alone has spoken, and its words need no copy. */
static struct bytes joined(struct arena *arena, struct bytes first, struct bytes second)
{
    if (!first.size || !second.size)
        return second.size ? second : first;
    char *both = arena_alloc(arena, first.size + second.size + 1);
    memcpy(mempcpy(both, first.data, first.size), second.data, second.size);
    return (struct bytes){both, first.size + second.size};
}

struct printed step_results_printed(const struct plan *plan,
                                    const struct observations *observations,
                                    const struct step_results *results)
{
    struct printed all = {bytes_of(""), bytes_of("")};
    EACH (speaker, &plan->transcript) {
        const struct preprocessed *text = observations_of(observations, speaker->pass);
        const struct step_result *result = step_results_of(results, speaker->step);
        struct printed printed = text ? text->printed : result ? result->printed : speaker->printed;
        all = (struct printed){joined(plan->arena, all.out, printed.out),
                               joined(plan->arena, all.err, printed.err)};
        if (result && result->status)
            break;
    }
    return all;
}
