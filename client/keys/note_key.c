#include "client/keys/note_key.h"

struct digest peaks_key(const struct plan *plan)
{
    struct key key;
    key_start_lasting(&key, "peaks");
    key_add_text(&key, "unit", plan_unit_name(plan));
    return key_finish(&key);
}

struct digest record_key(const struct plan *plan, bool with_output)
{
    struct key key;
    key_start_lasting(&key, "note");
    key_add_text(&key, "unit",
                 with_output ? plan_unit_name(plan) : roots_source_name(&plan->roots));
    return key_finish(&key);
}
