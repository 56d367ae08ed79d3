#include "proto/entry/paging.h"

enum {
    USUAL_SIZE = 50,
    MAX_SIZE = 500
};

size_t paging_size(uint32_t limit)
{
    return !limit ? USUAL_SIZE : limit < MAX_SIZE ? limit : MAX_SIZE;
}

bool paging_start(struct paging *page, struct arena *arena, uint64_t before, uint64_t after,
                  uint32_t limit, struct error *err)
{
    *page = (struct paging){arena, before, after, .size = paging_size(limit)};
    return !before || !after || FAIL(err, ERR_INVALID, "give 'before' or 'after', not both");
}

static bool is_nearer(const struct paging *page, uint64_t number, uint64_t other)
{
    return page->after ? number < other : number > other;
}

/* How many of the rows, which are kept nearest first, belong to the page. */
static size_t extent(const struct paging *page)
{
    size_t count = page->rows.count < page->size ? page->rows.count : page->size;
    while (count < page->rows.count &&
           page->rows.items[count].number == page->rows.items[count - 1].number)
        count++;
    return count;
}

bool paging_wants(const struct paging *page, uint64_t number)
{
    size_t count = extent(page);
    return number > page->after && (!page->before || number < page->before) &&
           (count == page->rows.count || is_nearer(page, number, page->rows.items[count].number));
}

void paging_add(struct paging *page, uint64_t number, void *item)
{
    if (!paging_wants(page, number))
        return;
    struct paging_row row = {number, item};
    size_t at = page->rows.count;
    PUSH(page->arena, &page->rows, row);
    for (; at && is_nearer(page, number, page->rows.items[at - 1].number); at--)
        page->rows.items[at] = page->rows.items[at - 1];
    page->rows.items[at] = row;
    if (page->rows.count > extent(page) + 1)
        page->rows.count = extent(page) + 1;
}

void paging_shorten(struct paging *page)
{
    if (page->rows.count > 1 && page->rows.count <= page->size)
        page->size = page->rows.count - 1;
}

void paging_finish(struct paging *page)
{
    struct paging_row *rows = page->rows.items;
    size_t count = extent(page);
    bool more = count < page->rows.count;
    page->rows.count = count;
    for (size_t i = 0; page->after && i < count / 2; i++) {
        struct paging_row row = rows[i];
        rows[i] = rows[count - 1 - i];
        rows[count - 1 - i] = row;
    }
    if (page->after ? more : page->before)
        page->previous = count ? rows[0].number : page->before - 1;
    if (page->after || more)
        page->next = count ? rows[count - 1].number : page->after + 1;
}
