/* An element is a section or a symbol of an image, in a form that does not change when the things
 * around it move. */
#pragma once

#include "common/table.h"
#include "server/diff/budget.h"

struct element {
    const char *name; /* Unique among the image's sections, or among its symbols. */
    bool is_symbol;
    bool is_debug; /* No program behaves differently for it. */
    struct bytes data;
    struct bytes notes; /* Text that counts too, such as a function's relocations. */
};

struct elements {
    struct element *items;
    size_t count, capacity;
};

MUST_CHECK bool elements_add(struct budget *budget, struct elements *elements,
                             struct element element);
/* Adds the kernels and functions of PTX text. */
MUST_CHECK bool elements_of_ptx(struct budget *budget, struct bytes text,
                                struct elements *elements);
/* `name` the first time that `seen` meets it, then "name#2" and so on. NULL if it is too dear. */
const char *unique_name(struct budget *budget, struct table *seen, const char *name);
