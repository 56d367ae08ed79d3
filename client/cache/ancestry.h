/* The shared results that something was built from. The daemon ends an entry when one of its
 * sources is withdrawn. */
#pragma once

#include "proto/wire/message.h"

struct ancestry {
    Local__Source **items;
    size_t count, capacity;
};

/* Each id stays once, with its oldest epoch. */
void ancestry_add(struct arena *arena, struct ancestry *ancestry, Local__Source *const *more,
                  size_t count);
void ancestry_give(const struct ancestry *ancestry, Local__Entry *entry); /* Which borrows it. */
