#include "proto/builds/page.h"

#include "common/text.h"

#include <inttypes.h>
#include <time.h>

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

char *page_number(struct arena *arena, uint64_t number)
{
    return arena_printf(arena, "%" PRIu64, number);
}

char *page_count(struct arena *arena, uint64_t number, const char *one, const char *many)
{
    return arena_printf(arena, "%" PRIu64 " %s", number, number == 1 ? one : many);
}

char *page_duration(struct arena *arena, uint64_t in_ms)
{
    if (in_ms < 1000)
        return arena_printf(arena, "%" PRIu64 " ms", in_ms);
    AUTO(buf) text = {0};
    text_add_duration(&text, in_ms);
    return arena_strdup(arena, buf_text(&text));
}

char *page_size_text(struct arena *arena, uint64_t bytes)
{
    AUTO(buf) text = {0};
    if (bytes)
        text_add_size(&text, bytes);
    return arena_strdup(arena, buf_text(&text));
}

char *page_time(struct arena *arena, int64_t time_ms)
{
    char text[64] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){time_ms / 1000}, &parts))
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%SZ", &parts);
    return arena_strdup(arena, text);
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
