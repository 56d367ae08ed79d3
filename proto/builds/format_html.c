/* A page as one HTML file. It has no script and loads nothing, so it also shows where a CI system
 * forbids those. server/web/site/build.js makes the same elements, for the same style sheet. */
#include "proto/builds/formats.h"

#include <inttypes.h>

/* Embedded by the build. */
extern const char build_page_style[];

static void add_text(struct buf *out, const char *text)
{
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            buf_printf(out, "&#%d;", *text);
        else
            buf_add_char(out, *text);
}

static void add_element(struct buf *out, const char *tag, const char *text)
{
    buf_printf(out, "<%s>", tag);
    add_text(out, text);
    buf_printf(out, "</%s>", tag);
}

static void add_table(struct buf *out, const Cubby__Page__Table *table)
{
    buf_add_text(out, "<section class=\"card figures\"><table>\n<thead><tr>");
    for (size_t i = 0; i < table->n_columns; i++)
        add_element(out, "th", table->columns[i]);
    buf_add_text(out, "</tr></thead>\n<tbody>\n");
    for (size_t i = 0; i < table->n_rows; i++) {
        buf_add_text(out, table->rows[i]->is_detail ? "<tr class=\"detail\">" : "<tr>");
        for (size_t j = 0; j < table->n_columns; j++)
            add_element(out, "td", table->rows[i]->cells[j]);
        buf_add_text(out, "</tr>\n");
    }
    buf_add_text(out, "</tbody></table></section>\n");
}

static double percent(const Cubby__Page__Timeline *timeline, uint64_t in_us)
{
    return 100.0 * (double)in_us / (double)timeline->duration_us;
}

static void add_timeline(struct buf *out, const Cubby__Page__Timeline *timeline)
{
    unsigned lane_px = timeline->lane_px;
    buf_printf(out,
               "<section class=\"card timeline\"><h2>Timeline</h2>\n"
               "<div class=\"lanes\" style=\"height:%upx\">\n",
               lane_px * timeline->lanes);
    for (size_t i = 0; i < timeline->n_ticks; i++) {
        buf_printf(out, "<div class=\"tick\" style=\"left:%.3f%%\">",
                   percent(timeline, timeline->ticks[i]->offset_us));
        add_element(out, "span", timeline->ticks[i]->label);
        buf_add_text(out, "</div>\n");
    }
    for (size_t i = 0; i < timeline->n_bars; i++) {
        const Cubby__Page__Bar *bar = timeline->bars[i];
        buf_printf(out,
                   "<div class=\"call is-%s\" style=\"left:%.3f%%;width:%.3f%%;top:%upx;"
                   "height:%upx\" title=\"",
                   bar->outcome, percent(timeline, bar->offset_us),
                   percent(timeline, bar->duration_us), bar->lane * lane_px, lane_px - 1);
        add_text(out, bar->description);
        buf_add_text(out, "\">");
        add_text(out, bar->label);
        buf_add_text(out, "</div>\n");
    }
    buf_add_text(out, "</div>\n<p class=\"legend\">");
    for (size_t i = 0; i < timeline->n_legend; i++)
        buf_printf(out, "<span><i class=\"is-%s\"></i>%s</span>", timeline->legend[i]->name,
                   timeline->legend[i]->value);
    add_text(out, timeline->note);
    buf_add_text(out, "</p></section>\n");
}

void page_write_html(const Cubby__Page *page, struct buf *out)
{
    buf_add_text(out, "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                      "<meta http-equiv=\"Content-Security-Policy\" "
                      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                      "<meta name=\"color-scheme\" content=\"light dark\">\n<title>");
    add_text(out, page->title);
    buf_printf(out, " &middot; Cubby</title>\n<style>\n%s</style>\n</head>\n<body><main>\n",
               build_page_style);
    buf_add_text(out, "<h1>Build: ");
    add_text(out, page->title);
    buf_add_text(out, "</h1>\n<section class=\"card\"><dl>\n");
    for (size_t i = 0; i < page->n_facts; i++) {
        add_element(out, "dt", page->facts[i]->name);
        add_element(out, "dd", page->facts[i]->value);
        buf_add_char(out, '\n');
    }
    buf_add_text(out, "</dl></section>\n");
    if (page->timeline)
        add_timeline(out, page->timeline);
    for (size_t i = 0; i < page->n_tables; i++)
        add_table(out, page->tables[i]);
    buf_add_text(out, "</main></body>\n</html>\n");
}
