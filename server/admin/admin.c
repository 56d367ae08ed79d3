#include "server/admin/methods.h"

#include "common/text.h"

#define METHOD(name, least, request, reply)                                                        \
    name, ROLE_##least, &cubby__##request##__descriptor, &cubby__##reply##__descriptor

const struct admin_method admin_methods[] = {
    {METHOD("Sync", ANONYMOUS, sync_request, sync_response), admin_sync, false},
    {METHOD("Dispute", READER, dispute_request, dispute_response), admin_dispute, false},
    {METHOD("Show", ADMIN, show_request, show_response), admin_show, true},
    {METHOD("Entries", ADMIN, entries_request, entries_response), admin_entries, true},
    {METHOD("Fetches", ADMIN, fetches_request, fetches_response), admin_fetches, true},
    {METHOD("Reports", ADMIN, reports_request, reports_response), admin_reports, true},
    {METHOD("GetReport", ADMIN, get_report_request, report_details), admin_get_report, true},
    {METHOD("Evidence", ADMIN, evidence_request, evidence_response), admin_evidence, false},
    {METHOD("Act", ADMIN, act_request, act_response), admin_act, true},
    {METHOD("Log", ADMIN, log_request, log_response), admin_log, true},
    {METHOD("Overview", ADMIN, overview_request, overview_response), admin_overview, true},
    {METHOD("RecordCalls", READER, record_calls_request, record_calls_response), admin_record_calls,
     false},
    {METHOD("Builds", ADMIN, builds_request, builds_response), admin_builds, true},
    {METHOD("GetBuild", ADMIN, get_build_request, get_build_response), admin_get_build, true},
    {METHOD("CompareBuilds", ADMIN, compare_builds_request, compare_builds_response),
     admin_compare_builds, true},
    {0},
};

bool admin_method_run(const struct admin_method *method, struct admin_call *call, struct error *err)
{
    const int64_t patience_ms = 5000;
    bool needs_index =
        method->least == ROLE_ADMIN && !text_matches(method->name, LIST("Log", "Evidence"));
    return (!needs_index || ledger_await_index(call->trust->ledger, patience_ms, err)) &&
           method->handle(call, err);
}

const struct admin_method *admin_method_named(const char *name)
{
    for (const struct admin_method *method = admin_methods; method->name; method++)
        if (text_equal(method->name, name))
            return method;
    return NULL;
}

struct ledger_query page_range(const struct paging *page)
{
    return (struct ledger_query){
        .after = page->after, .before = page->before, .oldest_first = page->after != 0};
}
