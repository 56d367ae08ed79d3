/* The paging that all of the admins' lists share, and what counts as a note. */
#include "support.h"

#include "proto/entry/paging.h"
#include "proto/entry/selection.h"

#include <inttypes.h>

/* The page's numbers, between its `previous` and its `next`. */
static const char *page_of(struct world *world, const char *numbers, uint64_t before,
                           uint64_t after)
{
    struct paging page;
    assert_true(paging_start(&page, &world->arena, before, after, 3, &world->err));
    for (const char *digit = numbers; *digit; digit++)
        paging_add(&page, (uint64_t)(*digit - '0'), NULL);
    paging_finish(&page);
    AUTO(buf) rows = {0};
    EACH (row, &page.rows)
        buf_printf(&rows, "%" PRIu64, row->number);
    return arena_printf(&world->arena, "%" PRIu64 " %s %" PRIu64, page.previous, buf_text(&rows),
                        page.next);
}

static void pages_lead_to_each_other_whatever_order_the_rows_come_in(void **state)
{
    for (const char *const *rows = LIST("1234567", "7654321", "4172635"); *rows; rows++) {
        assert_string_equal(page_of(*state, *rows, 0, 0), "0 765 5");
        assert_string_equal(page_of(*state, *rows, 5, 0), "4 432 2");
        assert_string_equal(page_of(*state, *rows, 2, 0), "1 1 0");
        assert_string_equal(page_of(*state, *rows, 0, 1), "4 432 2");
        assert_string_equal(page_of(*state, *rows, 0, 4), "0 765 5");
        assert_string_equal(page_of(*state, *rows, 0, 7), "0  8");
    }
    assert_string_equal(page_of(*state, "", 0, 0), "0  0");
    assert_false(paging_start(&(struct paging){0}, NULL, 1, 1, 0, NULL));
}

static void rows_with_one_number_share_a_page(void **state)
{
    assert_string_equal(page_of(*state, "5195585", 0, 0), "0 985555 5");
    assert_string_equal(page_of(*state, "5195585", 5, 0), "1 1 0");
    assert_string_equal(page_of(*state, "5195585", 0, 1), "5 5555 5");
}

static void a_note_that_shows_nothing_is_blank(void **state)
{
    (void)state;
    for (const char *const *note = LIST("", " \t\r\n", "\u00a0\u200b\u3000\ufeff"); *note; note++)
        assert_true(note_is_blank(*note));
    for (const char *const *note = LIST(" x ", "\u00a0\u00e9", "\u2026", "\xe2"); *note; note++)
        assert_false(note_is_blank(*note));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pages_lead_to_each_other_whatever_order_the_rows_come_in),
        TEST(rows_with_one_number_share_a_page),
        cmocka_unit_test(a_note_that_shows_nothing_is_blank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
