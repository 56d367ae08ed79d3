/* The formats of a build's summary. In each of them, a user's text stays text. */
#pragma once

#include "proto/builds/build_file.h"

#include <jansson.h>

struct summary_format {
    const char *name;
    void (*write)(struct arena *arena, const struct build_file *file, struct buf *out);
};

/* The error lists the names. */
MUST_CHECK const struct summary_format *summary_format_named(const char *name, struct error *err);
json_t *summary_json(struct arena *arena, const struct build_file *file);

/* Each is in the file of its format. */
void page_write_text(const Cubby__Page *page, struct buf *out);
void page_write_markdown(const Cubby__Page *page, struct buf *out);
void page_write_html(const Cubby__Page *page, struct buf *out);
void trace_write(struct arena *arena, const struct build_file *file, struct buf *out);
