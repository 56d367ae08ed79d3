/* One page of a list whose rows are numbered, and are shown from the highest number down. A server
 * and a bucket page alike. Rows may be offered in any order. Those with one number share a page. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct paging_row {
    uint64_t number;
    void *item;
};

struct paging {
    struct arena *arena;
    uint64_t before, after; /* Exclusive. At most one is set, and the page lies next to it. */
    size_t size;
    VEC(struct paging_row) rows;
    uint64_t next, previous; /* The `before` and the `after` of its neighbours, or 0. */
};

size_t paging_size(uint32_t limit); /* A `limit` of 0 is the usual size. */
/* Fails with ERR_INVALID if both ends are given. */
MUST_CHECK bool paging_start(struct paging *page, struct arena *arena, uint64_t before,
                             uint64_t after, uint32_t limit, struct error *err);
/* Whether that row could still be on the page, or the first beyond it. A walk away from the page's
 * end can stop at the first row that is not. */
bool paging_wants(const struct paging *page, uint64_t number);
void paging_add(struct paging *page, uint64_t number, void *item); /* If it wants that row. */
void paging_shorten(struct paging *page); /* It ends before the row that was added last. */
/* Leaves the rows of the page, highest first, and sets `next` and `previous`. */
void paging_finish(struct paging *page);
