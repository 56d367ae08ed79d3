#include "server/diff/element.h"

#include "common/text.h"
#include "server/diff/fields.h"

/* Vectors and tables grow by doubling, so an element costs a few times its size. */
enum {
    GROWTH = 4
};

bool elements_add(struct budget *budget, struct elements *elements, struct element element)
{
    if (!element.name || !budget_keep(budget, GROWTH * sizeof element) ||
        !budget_read(budget, element.data.size + element.notes.size))
        return false;
    PUSH(budget->arena, elements, element);
    return true;
}

const char *unique_name(struct budget *budget, struct table *seen, const char *name)
{
    while (name && budget_keep(budget, GROWTH * sizeof(struct table_slot) + strlen(name))) {
        size_t *uses = table_get(seen, bytes_of(name));
        if (!uses) {
            table_put(seen, bytes_of(name), NEW(budget->arena, size_t));
            return name;
        }
        name = arena_printf(budget->arena, "%s#%zu", name, ++*uses + 1);
    }
    return NULL;
}

/* The name in ".visible .entry NAME(" or ".func (.param .b32 result) NAME(". Empty for other
 * lines. */
static struct bytes function_name(struct bytes line)
{
    if (!starts_with(line, ".") || starts_with(line, ".extern") ||
        !(bytes_contain(line, ".entry ") || bytes_contain(line, ".func ")))
        return (struct bytes){0};
    size_t end = line.size;
    while (end && strchr("() \t\r\n", line.data[end - 1]))
        end--;
    size_t start = end;
    while (start && (text_is_word_char(line.data[start - 1]) || line.data[start - 1] == '$'))
        start--;
    return (struct bytes){line.data + start, end - start};
}

bool elements_of_ptx(struct budget *budget, struct bytes text, struct elements *elements)
{
    AUTO(table) seen = {0};
    struct bytes name = {0};
    const char *start = NULL;
    for (struct bytes line; bytes_next_line(&text, &line);) {
        struct bytes declared = function_name(line);
        if (declared.size) {
            name = declared;
            start = line.data;
        } else if (start && starts_with(line, "}") && !starts_with(line, "};")) {
            struct element function = {
                .name = unique_name(budget, &seen, arena_copy(budget->arena, name.data, name.size)),
                .is_symbol = true,
                .data = {start, (size_t)(line.data + line.size - start)},
            };
            if (!elements_add(budget, elements, function))
                return false;
            start = NULL;
        }
    }
    return true;
}
