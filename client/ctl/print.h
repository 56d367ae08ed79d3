/* What cubbyctl writes for people. Most of it is other users' text, so everything that passes
 * through here is made printable. */
#pragma once

#include "common/text.h"

PRINTF(1, 2) void print_line(const char *format, ...);
PRINTF(1, 2) void print_heading(const char *format, ...); /* After an empty line. */
PRINTF(1, 2) void print_warning(const char *format, ...); /* To standard error. */
void print_json(json_t *value);                           /* Releases it. */
/* If a list has several pages: its size, such as "70 reports", and how to get the others. */
void print_pages(const char *total, uint64_t previous, uint64_t next);

/* Rows whose columns line up. */
struct grid {
    struct arena *arena;
    const char *indent;          /* May be NULL. */
    const char *const *headings; /* NULL, or a LIST() to print above the rows if there are any. */
    VEC(struct strings) rows;
};

#define GRID_ROW(grid, ...) grid_row(grid, LIST(__VA_ARGS__))
void grid_row(struct grid *grid, const char *const *cells);
/* A row of a name and its value, unless the value is empty. */
PRINTF(3, 4) void grid_field(struct grid *grid, const char *name, const char *format, ...);
void grid_print(const struct grid *grid);

const char *shown_time(struct arena *arena, int64_t time_ms);  /* "2026-12-25 10:00:00Z" */
const char *shown_hash(struct arena *arena, const char *hash); /* Its first digits. */
const char *shown_or(const char *text, const char *if_empty);
