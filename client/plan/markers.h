/* Line markers, such as `# 12 "dir/file.h" 1 3`, in preprocessed text. */
#pragma once

#include "common/buf.h"

struct marker {
    struct bytes before; /* The text since the previous marker's name, up to this one's quote. */
    struct bytes name;   /* Between the quotes, still escaped. */
    struct bytes flags;  /* The rest of the line. It also starts the next `before`. */
};

/* Takes the next marker from `rest`. When there is none, `rest` is the remaining text. */
bool marker_next(struct bytes *rest, struct marker *marker);
bool marker_has_flag(const struct marker *marker, char flag);
bool marker_is_at_first_line(const struct marker *marker);
void marker_unescape(struct bytes name, struct buf *path); /* Replaces `path`. */
void marker_escape(const char *path, struct buf *out);
