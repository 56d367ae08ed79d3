#include "client/cache/peaks.h"

#include "client/cache/result.h"
#include "client/keys/note_key.h"

const Entry__Peaks *peaks_find(struct daemon *daemon, const struct plan *plan)
{
    struct digest key = peaks_key(plan);
    Local__Entry *entry = daemon_get(daemon, &key, true);
    Entry__Peaks *peaks = entry ? message_unpack(plan->arena, &entry__peaks__descriptor,
                                                 field_bytes(entry->body), NULL)
                                : NULL;
    return peaks && peaks->version == ENTRY_VERSION
               ? peaks
               : message_new(plan->arena, &entry__peaks__descriptor);
}

static Entry__Peaks__Step *find(const Entry__Peaks *peaks, const struct step *step)
{
    for (size_t i = 0; i < peaks->n_steps; i++)
        if (bytes_equal(field_bytes(peaks->steps[i]->tool), bytes_of(step->tool)) &&
            bytes_equal(field_bytes(peaks->steps[i]->arch), bytes_of(step->arch)))
            return peaks->steps[i];
    return NULL;
}

uint64_t peaks_of(const Entry__Peaks *peaks, const struct step *step)
{
    const Entry__Peaks__Step *known = find(peaks, step);
    return known ? known->bytes : 0;
}

bool peaks_say_probe(const Entry__Peaks *peaks, const struct step *step)
{
    const Entry__Peaks__Step *known = find(peaks, step);
    return known && known->probe;
}

void peaks_store(struct daemon *daemon, const struct plan *plan, const Entry__Peaks *known,
                 const struct step_results *results)
{
    Entry__Peaks peaks = ENTRY__PEAKS__INIT;
    peaks.version = ENTRY_VERSION;
    bool news = false;
    EACH (item, results) {
        const struct step_result *result = *item;
        uint64_t before = peaks_of(known, &result->step), now = result->peak_bytes;
        Entry__Peaks__Step *step = find(&peaks, &result->step);
        bool probed = peaks_say_probe(known, &result->step),
             probes = result->probes_next || (probed && result->outcome != STEP_LOCAL);
        if (!now && !before && !probes)
            continue;
        if (!step) {
            step = message_new(plan->arena, &entry__peaks__step__descriptor);
            step->tool = field_of_text(result->step.tool);
            step->arch = field_of_text(result->step.arch);
            MESSAGE_ADD(plan->arena, &peaks, steps, step);
        }
        now = now ? now : before;
        step->bytes = now > step->bytes ? now : step->bytes;
        step->probe |= probes;
        news |= probes != probed || now - now / 16 > before || now < before / 4 * 3;
    }
    struct digest key = peaks_key(plan);
    if (news)
        (void)!daemon_put(daemon, &key,
                          daemon_entry(plan->arena, LOCAL__KIND__KIND_NOTE,
                                       message_bytes(plan->arena, &peaks.base)),
                          NULL);
}
