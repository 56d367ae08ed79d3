/* The handlers of the trust service, and what they share. Private to server/admin/. */
#pragma once

#include "server/admin/admin.h"
#include "server/trust/result_set.h"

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

size_t page_size(uint32_t asked);
void *copy_message(struct arena *arena, const ProtobufCMessage *message);

/* view.c */

Cubby__Entry *view_entry(struct admin_call *call, const Cubby__Event *event); /* Of a write. */
/* For a repeated field: MAX_LISTED of the set at most, from its `first`. */
Cubby__Entry **view_entries(struct admin_call *call, const struct result_set *set, size_t first,
                            size_t *count);
void view_add_details(struct admin_call *call, Cubby__Entry *entry); /* Its origin and audit. */
/* Fills the readers of `exposure` with those who fetched any of the results. */
void view_readers(struct admin_call *call, const struct result_set *results,
                  Cubby__Exposure *exposure);
Cubby__Exposure *view_exposure(struct admin_call *call, const Cubby__Entry *entry);

/* Of the writes that match, the one that a person most likely means: one of `sources`, unless that
 * is NULL, then a stored one before a rival, and a manifest before its last step. Only an admin
 * finds another's own result. */
MUST_CHECK Cubby__Event *view_find(struct admin_call *call, const char *target,
                                   const struct strings *sources, struct error *err);
