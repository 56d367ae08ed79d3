/* The handlers of the trust service, and what they share. Private to server/admin/. */
#pragma once

#include "proto/entry/paging.h"
#include "server/admin/admin.h"
#include "server/trust/result_set.h"
#include "server/trust/selection.h"

enum {
    MAX_LISTED = 100,
    MAX_NOTE = 2000
};

typedef bool admin_fn(struct admin_call *call, struct error *err);
admin_fn admin_record_calls, admin_builds, admin_get_build, admin_compare_builds;
admin_fn admin_sync, admin_dispute;
admin_fn admin_show, admin_entries, admin_fetches;
admin_fn admin_reports, admin_get_report, admin_evidence;
admin_fn admin_act, admin_log, admin_overview;

/* A query without an index, for a walk away from the page's end. */
struct ledger_query page_range(const struct paging *page);

/* view.c */

Cubby__Entry *view_entry(struct admin_call *call, const Cubby__Event *event); /* Of a write. */
/* Adds the result to a repeated field, unless that has MAX_LISTED. */
void view_list(struct admin_call *call, const struct result_ref *ref, Cubby__Entry ***entries,
               size_t *count);
/* The write's compile, with its steps. With a search, only the writes that match it count. */
Cubby__Entry *view_compile(struct admin_call *call, const Cubby__Event *member,
                           struct write_search *search);
void view_add_details(struct admin_call *call, Cubby__Entry *entry); /* Its origin and audit. */

/* The write with that serial, unless it is 0. Otherwise, of the writes that match the target, the
 * one that a person most likely means: one of `sources`, unless that is NULL, then a stored one
 * before a rival, and a manifest before its last step. Only an admin finds another's own result. */
MUST_CHECK Cubby__Event *view_find(struct admin_call *call, const char *target, uint64_t serial,
                                   const struct strings *sources, struct error *err);

/* exposure.c */

/* Completes the set to its exposure, and fills the readers of `exposure`. */
void view_readers(struct admin_call *call, struct result_set *results, uint64_t skip,
                  Cubby__Exposure *exposure);
Cubby__Exposure *view_exposure(struct admin_call *call, const Cubby__Event *event, uint64_t skip);
