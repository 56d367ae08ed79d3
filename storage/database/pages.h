/* Checks an LMDB file without LMDB, which would follow any number that it finds there. This knows
 * the page layout of LMDB 0.9. Private to storage/database/. */
#pragma once

#include "storage/database/database.h"

/* Each returns what is wrong, or NULL. No process may write meanwhile. */
const char *pages_check_start(int fd); /* The two pages that LMDB reads to open the file. */
/* Every page in use, the list of free ones, and every seal. `visit` may be NULL. */
const char *pages_check(int fd, const struct table_spec *tables, size_t count,
                        database_visit_fn *visit, void *context);

/* The pages that one write is about to change, as they were at the last commit. */
struct paths *paths_start(int fd, const struct table_spec *tables, size_t count);
/* Checks the pages from the root to `key`. A removal may merge them with their neighbours. */
const char *paths_check(struct paths *paths, size_t table, struct bytes key, bool neighbours);
void paths_end(struct paths *paths); /* Accepts NULL. */
