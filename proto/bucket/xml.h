/* Reads the small XML replies of S3 and STS, as a flat list of their elements. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct xml_element {
    const char *path; /* Such as "/Error/Code". */
    const char *text; /* What follows its last child. */
};

struct xml {
    struct xml_element *items;
    size_t count, capacity;
};

/* Fails with ERR_CORRUPT, also on a DOCTYPE, whose entities could grow without bound. */
MUST_CHECK bool xml_read(struct arena *arena, struct bytes text, struct xml *xml,
                         struct error *err);
/* The text of the first element whose path ends so. NULL if it is absent or empty. */
const char *xml_text(const struct xml *xml, const char *path_end);
const char *xml_escaped(struct arena *arena, const char *text);
/* "CODE: MESSAGE" of an error reply, short and printable. NULL if it is none. */
const char *xml_error_text(struct arena *arena, const struct xml *xml);
