/* A page for a terminal. */
#include "proto/builds/formats.h"

#include "common/text.h"

enum {
    WIDEST_TEXT = 64, /* A longer one has its figures on the next line. */
    MOST_COLUMNS = 8,
};

static void pad(struct buf *out, size_t from, size_t to)
{
    for (; from < to; from++)
        buf_add_char(out, ' ');
}

static size_t indent_of(const Cubby__Page__Row *row)
{
    return row->is_detail ? 4 : 2;
}

static void add_line(struct buf *out, size_t indent, char *const *cells, size_t count,
                     const size_t *widths)
{
    size_t used = indent + text_width(cells[0]);
    pad(out, 0, indent);
    buf_add_text(out, cells[0]);
    while (count > 1 && !*cells[count - 1])
        count--;
    if (count > 1 && used > widths[0]) {
        buf_add_char(out, '\n');
        used = 0;
    }
    for (size_t i = 1; i < count; i++) {
        pad(out, i == 1 ? used : 0, i == 1 ? widths[0] : 0);
        pad(out, text_width(cells[i]), widths[i] + 2);
        buf_add_text(out, cells[i]);
    }
    buf_add_char(out, '\n');
}

static void add_table(struct buf *out, const Cubby__Page__Table *table)
{
    size_t widths[MOST_COLUMNS] = {0},
           columns = table->n_columns < MOST_COLUMNS ? table->n_columns : MOST_COLUMNS;
    for (size_t i = 0; i < columns; i++) {
        widths[i] = text_width(table->columns[i]);
        for (size_t j = 0; j < table->n_rows; j++) {
            size_t width =
                text_width(table->rows[j]->cells[i]) + (i ? 0 : indent_of(table->rows[j]));
            if (width > widths[i])
                widths[i] = width < WIDEST_TEXT ? width : WIDEST_TEXT;
        }
    }
    if (out->size)
        buf_add_char(out, '\n');
    add_line(out, 0, table->columns, columns, widths);
    for (size_t j = 0; j < table->n_rows; j++)
        add_line(out, indent_of(table->rows[j]), table->rows[j]->cells, columns, widths);
}

void page_write_text(const Cubby__Page *page, struct buf *out)
{
    if (*page->title)
        buf_printf(out, "%-12s%s\n", "Build", page->title);
    for (size_t i = 0; i < page->n_facts; i++)
        buf_printf(out, "%-12s%s\n", page->facts[i]->name, page->facts[i]->value);
    for (size_t i = 0; i < page->n_tables; i++)
        add_table(out, page->tables[i]);
}
