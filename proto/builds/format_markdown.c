/* A page in the Markdown of GitHub and GitLab. */
#include "common/text.h"
#include "proto/builds/formats.h"

static bool is_inside_word(const char *start, const char *at)
{
    return at > start && at[-1] != '_' && text_is_word_char(at[-1]) && at[1] != '_' &&
           text_is_word_char(at[1]);
}

static void add_text(struct buf *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '<' || *at == '&') {
            buf_add_text(out, *at == '<' ? "&lt;" : "&amp;");
            continue;
        }
        if (strchr("\\`*[]|~$#@", *at) || (*at == '_' && !is_inside_word(text, at)))
            buf_add_char(out, '\\');
        buf_add_char(out, *at);
    }
}

static void add_row(struct buf *out, const char *before, char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buf_printf(out, "| %s", i ? "" : before);
        add_text(out, cells[i]);
        buf_add_char(out, ' ');
    }
    buf_add_text(out, "|\n");
}

static void add_table(struct buf *out, const Cubby__Page__Table *table)
{
    buf_add_char(out, '\n');
    add_row(out, "", table->columns, table->n_columns);
    for (size_t i = 0; i < table->n_columns; i++)
        buf_add_text(out, i ? "|--:" : "|---");
    buf_add_text(out, "|\n");
    for (size_t i = 0; i < table->n_rows; i++)
        add_row(out, table->rows[i]->is_detail ? "&emsp;" : "", table->rows[i]->cells,
                table->n_columns);
}

void page_write_markdown(const Cubby__Page *page, struct buf *out)
{
    buf_add_text(out, "### Cubby: ");
    add_text(out, page->title);
    buf_add_text(out, "\n\n");
    for (size_t i = 0; i < page->n_facts; i++) {
        buf_printf(out, "- **%s:** ", page->facts[i]->name);
        add_text(out, page->facts[i]->value);
        buf_add_char(out, '\n');
    }
    for (size_t i = 0; i < page->n_tables; i++)
        add_table(out, page->tables[i]);
}
