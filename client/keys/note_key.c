#include "client/keys/note_key.h"

struct digest peaks_key(const struct plan *plan)
{
    struct key key;
    key_start_lasting(&key, "peaks");
    key_add_text(&key, "unit", plan_unit_name(plan));
    return key_finish(&key);
}

struct digest record_key(const struct plan *plan, bool exact)
{
    struct key key;
    key_start_lasting(&key, "note");
    key_add_text(&key, "unit", exact ? plan_unit_name(plan) : roots_source_name(&plan->roots));
    const struct strings *argv = &plan->call->command.argv;
    for (size_t i = 1; exact && i < argv->count; i++)
        key_add_text(&key, "argument", roots_hide(&plan->roots, argv->items[i]));
    return key_finish(&key);
}
