#include "server/diff/summary.h"

#include "server/diff/arch.h"
#include "server/diff/excerpt.h"

enum {
    MOST_NAMED = 8
};

static char *plain_summary(struct arena *arena, struct bytes left, struct bytes right)
{
    size_t offset = first_difference(left, right);
    if (looks_like_text(left) && looks_like_text(right))
        return arena_printf(arena, "the text first differs in line %zu",
                            line_number_at(left, offset));
    return arena_printf(arena, "the contents first differ at offset %zu", offset);
}

static char *code_summary(struct arena *arena, const struct strings *archs, bool only, bool debug)
{
    AUTO(buf) text = {0};
    size_t named = archs->count > MOST_NAMED ? MOST_NAMED - 1 : archs->count;
    buf_add_text(&text, only ? "only the " : "the ");
    for (size_t i = 0; i < named; i++)
        buf_printf(&text, "%s%s", !i ? "" : i + 1 < archs->count ? ", " : " and ", archs->items[i]);
    if (named < archs->count)
        buf_printf(&text, " and %zu other architectures'", archs->count - named);
    return arena_printf(arena, "%s code differs%s", text.data,
                        debug ? ", and with it the host's debug information" : "");
}

void summary_write(struct arena *arena, Cubby__Diff *diff, const struct pairs *pairs,
                   struct bytes left, struct bytes right)
{
    struct strings archs = {0};
    bool unreadable = false, debug = false, some_code_same = false;
    EACH (pair, pairs) {
        const char *arch = (pair->left ? pair->left : pair->right)->arch;
        unreadable |= !*arch;
        debug |= pair->debug_only;
        if (pair->same || pair->debug_only)
            some_code_same = true;
        else if (*arch && !strings_have(&archs, arch))
            strings_push(arena, &archs, arena_strdup(arena, arch));
    }

    if (unreadable && archs.count) {
        diff->summary = arena_strdup(arena, "only one of the files can be read as code");
    } else if (unreadable) {
        diff->summary = plain_summary(arena, left, right);
    } else if (archs.count) {
        diff->summary = code_summary(arena, &archs, some_code_same || archs.count == 1, debug);
    } else if (debug) {
        diff->summary = arena_strdup(arena, "only the host's debug information differs");
        strings_push(arena, &archs, ARCH_HOST);
    } else {
        diff->summary = arena_strdup(
            arena, "the code is the same: only order, compression, padding or file names differ");
    }
    diff->archs = (char **)archs.items;
    diff->n_archs = archs.count;
}
