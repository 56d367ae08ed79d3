/* What the kinds of bucket parse: a URL, a reply in XML, and a file of AWS profiles. */
#include "targets.h"

#include "common/text.h"
#include "common/url.h"
#include "proto/bucket/aws_settings.h"
#include "proto/bucket/xml.h"

#include <string.h>

void fuzz_bucket(struct fuzz *fuzz)
{
    struct arena *arena = &fuzz->arena;
    const char *typed = fuzz_take_text(fuzz), *url = NULL, *again = NULL;
    const char *shown = url_shown(arena, typed);
    REQUIRE(!text_starts(typed, "http") || !strchr(shown, '@'));
    REQUIRE(strlen(url_decoded(arena, typed)) <= strlen(typed));
    if (url_parse(arena, typed, &url, NULL))
        REQUIRE(url_parse(arena, url, &again, NULL) && text_equal(url, again));

    struct xml xml;
    if (xml_read(arena, fuzz_take(fuzz), &xml, NULL))
        EACH (element, &xml)
            REQUIRE(*element->path == '/');
    const char *message = xml_error_text(arena, &xml);
    REQUIRE(!message || !strchr(message, '\n'));

    struct aws_settings settings;
    struct strings env = strings_from(arena, LIST("AWS_CONFIG_FILE=config"));
    fuzz_write("config", fuzz_take(fuzz));
    if (aws_settings_read(&settings, arena, &env, &(struct error){0}))
        EACH (key, &settings.keys)
            REQUIRE(strchr(*key, '='));
}
