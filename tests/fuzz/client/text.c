/* The parts are preprocessed text with its line markers, a source with its macros, and a tool's
 * messages or a dependency file, in which folders are replaced. %R is the project's root. */
#include "targets.h"

#include "client/doctor/failures.h"
#include "client/keys/markers.h"
#include "client/keys/sources.h"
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

static void check_messages(const struct unit_text *unit, const struct places *places,
                           struct bytes text)
{
    AUTO(buf) hidden = {0};
    AUTO(buf) shown = {0};
    places_hide_bytes(places, text, &hidden);
    places_show_bytes(places, buf_bytes(&hidden), &shown);
    REQUIRE(bytes_equal(buf_bytes(&shown), text));

    buf_clear(&hidden);
    buf_clear(&shown);
    unit_hide_messages(unit, places, text, &hidden);
    unit_show_messages(unit, buf_bytes(&hidden), &shown);
    REQUIRE(bytes_equal(buf_bytes(&shown), text));

    /* Hidden text may come from another machine, and be anything. */
    places_show_bytes(places, text, &shown);
    unit_show_messages(unit, text, &shown);
    unit_show_markers(unit, text, &shown);
    failure_in(text);
}

void fuzz_text(struct fuzz *fuzz)
{
    AUTO(build) build;
    AUTO(buf) hidden = {0};
    AUTO(buf) shown = {0};
    struct step *step = fuzz_build_planned(fuzz, &build);
    struct unit_text *unit = &step->pass->unit;
    struct bytes text = take_rooted(fuzz);
    check_markers(text);
    AUTO(buf) copy = {0};
    buf_add(&copy, text.data, text.size);
    unit_text_read(unit, &build.places, &copy);
    unit_folders(unit, &fuzz->arena);
    unit_hide_markers(unit, &build.places, text, &hidden);
    unit_show_markers(unit, buf_bytes(&hidden), &shown);

    struct key key;
    key_start(&key, "fuzz");
    fuzz_write("b.h", fuzz_take(fuzz));
    trace_add(step->pass->trace, "b.h", ACCESS_READ);
    REQUIRE(sources_add_to_key(&build, step, &key, NULL));
    sources_directives(&build, step->pass->trace, &step->command);

    check_messages(unit, &build.places, take_rooted(fuzz));
}
