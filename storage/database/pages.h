/* Checks an LMDB file without LMDB, from the page layout of version 0.9. Checksums and traps cannot
 * do this job. LMDB writes by copying a page to the heap and trusting the offsets in it, so a
 * damaged page corrupts the heap. A damaged branch hides records without any error.
 *
 * Each check returns what is wrong, or NULL. No other process may write meanwhile. */
#pragma once

#include "storage/database/database.h"

const char *pages_check_start(int fd); /* The two pages that LMDB reads to open the file. */
/* Every page in use, the list of free ones, and every checksum. `visit` may be NULL. */
const char *pages_check_all(int fd, const struct schema *schema, database_visit_fn *visit,
                            void *context);

/* A disk can change a page long after that check. So each write also checks the pages that it is
 * about to copy, as they were at the last commit. */
struct page_check *pages_start_write(int fd, const struct schema *schema);
/* Checks the pages from the root to `key`. A removal may merge them with their neighbours. */
const char *pages_check_path(struct page_check *check, size_t table, struct bytes key,
                             bool neighbours);
void pages_end_write(struct page_check *check);
