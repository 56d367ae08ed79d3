/* The lines around the first difference of two byte strings, as short printable text. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

bool looks_like_text(struct bytes data); /* Judges by the start. */
size_t first_difference(struct bytes left, struct bytes right);
size_t line_number_at(struct bytes text, size_t offset);
/* Numbered lines if both sides are text, and otherwise rows of hex. */
void excerpts_of(struct arena *arena, struct bytes left, struct bytes right,
                 struct strings *left_lines, struct strings *right_lines);
/* At most `most` bytes of `text`, with escapes, and "..." if more follow. */
char *printable(struct arena *arena, struct bytes text, size_t most);
