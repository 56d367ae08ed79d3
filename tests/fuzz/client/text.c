/* The parts are preprocessed text with its line markers, a source with its macros, and a tool's
 * messages or a dependency file, in which folders are replaced. %R is the project's root. */
#include "targets.h"

#include "client/drivers/failures.h"
#include "client/keys/step_key.h"
#include "client/plan/markers.h"
#include "client/plan/sources.h"
#include "common/text.h"

#include <string.h>

static struct bytes take_rooted(struct fuzz *fuzz)
{
    struct bytes part = fuzz_take(fuzz);
    const char *text = arena_copy(&fuzz->arena, part.data, part.size);
    return strstr(text, "%R") ? bytes_of(text_replace(&fuzz->arena, text, "%R", fuzz->dir)) : part;
}

static void check_markers(struct bytes text)
{
    AUTO(buf) joined = {0};
    struct bytes rest = text;
    for (struct marker marker; marker_next(&rest, &marker);) {
        buf_add(&joined, marker.before.data, marker.before.size);
        buf_add(&joined, marker.name.data, marker.name.size);
    }
    buf_add(&joined, rest.data, rest.size);
    REQUIRE(bytes_equal(buf_bytes(&joined), text));
}

static void check_messages(const struct unit_text *unit, const struct roots *roots,
                           struct bytes text)
{
    AUTO(buf) hidden = {0};
    AUTO(buf) shown = {0};
    roots_hide_bytes(roots, text, &hidden);
    roots_show_bytes(roots, buf_bytes(&hidden), &shown);
    REQUIRE(bytes_equal(buf_bytes(&shown), text));

    buf_clear(&hidden);
    buf_clear(&shown);
    unit_hide_messages(unit, roots, text, &hidden);
    unit_show_messages(unit, buf_bytes(&hidden), &shown);
    REQUIRE(bytes_equal(buf_bytes(&shown), text));

    /* Hidden text may come from another machine, and be anything. */
    roots_show_bytes(roots, text, &shown);
    unit_show_messages(unit, text, &shown);
    unit_show_markers(unit, text, &shown);
    failure_in(text);
}

void fuzz_text(struct fuzz *fuzz)
{
    AUTO(client) client;
    AUTO(buf) hidden = {0};
    AUTO(buf) shown = {0};
    struct step *step = client_start_planned(&client, fuzz);
    const struct plan *plan = &client.planner.plan;
    struct unit_text *unit = &step->text->unit;
    struct bytes text = take_rooted(fuzz);
    check_markers(text);
    AUTO(buf) copy = {0};
    buf_add(&copy, text.data, text.size);
    unit_text_read(unit, &plan->roots, &copy);
    unit_folders(unit, &plan->roots, false);
    unit_hide_markers(unit, &plan->roots, text, &hidden);
    unit_show_markers(unit, buf_bytes(&hidden), &shown);

    struct cache_key key;
    AUTO(scanner) scanner = {0};
    step->pass->for_key_only = true;
    fuzz_write("b.h", fuzz_take(fuzz));
    trace_add(step->text->trace, "b.h", ACCESS_READ);
    REQUIRE(step_key(plan, step, &key, NULL));
    scanner_read(&scanner, &plan->roots, step->text->trace, &step->command);

    check_messages(unit, &plan->roots, take_rooted(fuzz));
}
