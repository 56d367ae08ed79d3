#include "proto/builds/page.h"

#include "common/text.h"

#include <inttypes.h>

Cubby__Page__Fact *page_fact(struct arena *arena, const char *name, const char *value)
{
    Cubby__Page__Fact *fact = message_new(arena, &cubby__page__fact__descriptor);
    fact->name = (char *)name;
    fact->value = text_printable(arena, value);
    return fact;
}

Cubby__Page__Table *page_table(struct arena *arena, const char *const *columns)
{
    Cubby__Page__Table *table = message_new(arena, &cubby__page__table__descriptor);
    for (; *columns; columns++)
        MESSAGE_ADD(arena, table, columns, (char *)*columns);
    return table;
}

Cubby__Page__Row *page_add_row(struct arena *arena, Cubby__Page *page, Cubby__Page__Table *table,
                               const char *const *cells)
{
    Cubby__Page__Row *row = message_new(arena, &cubby__page__row__descriptor);
    for (size_t i = 0; i < table->n_columns; i++)
        MESSAGE_ADD(arena, row, cells, text_printable(arena, *cells ? *cells++ : ""));
    if (!table->n_rows)
        MESSAGE_ADD(arena, page, tables, table);
    MESSAGE_ADD(arena, table, rows, row);
    return row;
}

char *page_duration(struct arena *arena, uint64_t in_ms)
{
    return in_ms < 1000 ? arena_printf(arena, "%" PRIu64 " ms", in_ms)
                        : text_duration(arena, in_ms);
}

char *page_size_text(struct arena *arena, uint64_t bytes)
{
    return bytes ? text_size(arena, bytes) : "";
}

const char *page_outcome(const char *outcome)
{
    return text_equal(outcome, call_outcome_name(CALL_PARTIAL))  ? "partial hit"
           : text_equal(outcome, call_outcome_name(CALL_BYPASS)) ? "passed through"
                                                                 : outcome;
}

char *page_step_name(struct arena *arena, const char *tool, const char *arch)
{
    return arena_printf(arena, "%s%s%s", tool, *arch ? " " : "", arch);
}

const char *page_build_name(const Cubby__Build *build)
{
    return *build->name ? build->name : "single calls";
}
