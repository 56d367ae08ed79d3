#include "client/ctl/print.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SHORT_HASH = 12,
    COLUMN_GAP = 2,
    MAX_COLUMN = 72, /* One long cell does not push all the other rows aside. */
};

PRINTF(2, 0) static void print_formatted(FILE *out, const char *format, va_list args)
{
    AUTO(buf) raw = {0};
    AUTO(buf) line = {0};
    buf_vprintf(&raw, format, args);
    text_add_printable(&line, buf_text(&raw));
    fprintf(out, "%s\n", buf_text(&line));
}

void print_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_formatted(stdout, format, args);
    va_end(args);
}

void print_heading(const char *format, ...)
{
    putchar('\n');
    va_list args;
    va_start(args, format);
    print_formatted(stdout, format, args);
    va_end(args);
}

void print_warning(const char *format, ...)
{
    fputs("cubbyctl: warning: ", stderr);
    va_list args;
    va_start(args, format);
    print_formatted(stderr, format, args);
    va_end(args);
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(value);
}

void print_pages(const char *total, uint64_t previous, uint64_t next)
{
    if (previous || next)
        print_heading("In all: %s.", total);
    if (previous)
        print_line("For the previous page, add --after %" PRIu64, previous);
    if (next)
        print_line("For the next page, add --before %" PRIu64, next);
}

void grid_row(struct grid *grid, const char *const *cells)
{
    struct strings row = strings_from(grid->arena, cells);
    EACH (cell, &row)
        *cell = text_printable(grid->arena, *cell);
    if (grid->headings && !grid->rows.count)
        PUSH(grid->arena, &grid->rows, strings_from(grid->arena, grid->headings));
    PUSH(grid->arena, &grid->rows, row);
}

void grid_field(struct grid *grid, const char *name, const char *format, ...)
{
    AUTO(buf) value = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&value, format, args);
    va_end(args);
    if (value.size)
        GRID_ROW(grid, name, buf_text(&value));
}

void grid_print(const struct grid *grid)
{
    VEC(size_t) widths = {0};
    EACH (row, &grid->rows)
        for (size_t i = 0; i < row->count; i++) {
            if (i >= widths.count)
                PUSH(grid->arena, &widths, 0);
            size_t width = text_width(row->items[i]);
            if (width > widths.items[i] && width <= MAX_COLUMN)
                widths.items[i] = width;
        }
    EACH (row, &grid->rows) {
        size_t blanks = 0;
        fputs(grid->indent ? grid->indent : "", stdout);
        for (size_t i = 0; i < row->count && i < widths.count; i++) {
            size_t width = text_width(row->items[i]);
            if (width) {
                printf("%*s%s", (int)blanks, "", row->items[i]);
                blanks = 0;
            }
            blanks += COLUMN_GAP + (width < widths.items[i] ? widths.items[i] - width : 0);
        }
        putchar('\n');
    }
}

const char *shown_time(struct arena *arena, int64_t time_ms)
{
    const char *text = text_time(arena, time_ms);
    return time_ms && *text ? text : "-";
}

const char *shown_hash(struct arena *arena, const char *hash)
{
    return arena_printf(arena, "%.*s", SHORT_HASH, shown_or(hash, "-"));
}

const char *shown_or(const char *text, const char *if_empty)
{
    return *text ? text : if_empty;
}
