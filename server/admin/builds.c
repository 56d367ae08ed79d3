/* The methods of proto/builds.proto: local daemons send their calls, and admins read the builds. */
#include "server/admin/methods.h"

#include "common/text.h"
#include "proto/builds/comparison.h"
#include "proto/builds/formats.h"
#include "proto/builds/summary.h"
#include "proto/builds/summary_page.h"

enum {
    LARGEST_CALL = 64 << 10,
    MOST_RECORDS = 10000, /* In one request, which has 64 KiB from a local daemon. */
    MOST_BUILDS = 1000,   /* Likewise. Each may be a new file. */
};

static bool check_records(const Cubby__RecordCallsRequest *request, struct error *err)
{
    size_t builds = 0;
    for (size_t i = 0; i < request->n_records; i++) {
        const Cubby__BuildRecord *record = request->records[i];
        builds += record->build != NULL;
        if (record->call && (!builds || !record->call->number))
            return FAIL(err, ERR_INVALID, "each call needs a number, and a build before it");
    }
    return (request->n_records <= MOST_RECORDS && builds <= MOST_BUILDS) ||
           FAIL(err, ERR_INVALID, "a request may have %d records, and %d builds among them",
                MOST_RECORDS, MOST_BUILDS);
}

/* The ledger knows which of the clock's jumps are not yet to be believed. */
static void expire(const struct trust *trust)
{
    uint64_t retention_ms = trust->set->settings->retention;
    build_store_expire(trust->ns->builds,
                       (int64_t)((uint64_t)ledger_ago(trust->ledger, retention_ms) + retention_ms));
}

bool admin_record_calls(struct admin_call *call, struct error *err)
{
    const Cubby__RecordCallsRequest *request = call->message;
    Cubby__Build about = CUBBY__BUILD__INIT;
    struct digest_hex key = {0};
    if (!check_records(request, err))
        return false;
    expire(call->trust);
    for (size_t i = 0; i < request->n_records; i++) {
        const Cubby__BuildRecord *record = request->records[i];
        if (record->build) {
            /* With the caller in the key, nobody can add to another's build. */
            about = *record->build;
            about.writer = (char *)call->caller->name;
            key = digest_hex_of(
                bytes_of(arena_printf(call->arena, "%s\n%s", about.writer, about.id)));
        }
        if (record->call && protobuf_c_message_get_packed_size(&record->call->base) <= LARGEST_CALL)
            build_store_add(call->trust->ns->builds,
                            &(struct build_addition){key.text, .about = &about, record->call});
    }
    return true;
}

static void add_if_wanted(void *context, const Cubby__BuildRecord *head)
{
    struct admin_call *call = context;
    const Cubby__Build *build = head->build;
    const Cubby__BuildsRequest *request = call->message;
    Cubby__BuildsResponse *reply = call->reply;
    if ((strcasestr(build->ci_job, request->job) || strcasestr(build->name, request->job)) &&
        strcasestr(build->commit, request->commit) && strcasestr(build->runner, request->runner) &&
        (!*request->cause || build_has_cause(head, request->cause)) &&
        (!*request->id || text_equal(build->id, request->id)) && reply->total++ >= request->skip &&
        reply->n_builds < paging_size(request->limit))
        MESSAGE_ADD(call->arena, reply, builds, message_copy(call->arena, &build->base));
}

bool admin_builds(struct admin_call *call, struct error *err)
{
    (void)err;
    expire(call->trust);
    build_store_list(call->trust->ns->builds, add_if_wanted, call);
    return true;
}

static bool read_build(struct admin_call *call, const char *id, struct build_file *file,
                       struct error *err)
{
    AUTO(buf) contents = {0};
    expire(call->trust);
    return build_store_read(call->trust->ns->builds, id, &contents, err) &&
           build_file_read(call->arena, buf_bytes(&contents), file, err);
}

bool admin_get_build(struct admin_call *call, struct error *err)
{
    const Cubby__GetBuildRequest *request = call->message;
    Cubby__GetBuildResponse *reply = call->reply;
    const struct summary_format *format = NULL;
    struct build_file file;
    if ((*request->format && !(format = summary_format_named(request->format, err))) ||
        !read_build(call, request->id, &file, err))
        return false;
    reply->build = file.head->build;
    if (format) {
        AUTO(buf) text = {0};
        format->write(call->arena, &file, &text);
        reply->text = arena_strdup(call->arena, buf_text(&text));
    } else {
        reply->summary = summary_of(call->arena, &file);
        reply->page = summary_page(call->arena, &file, reply->summary, PAGE_FULL);
    }
    return true;
}

bool admin_compare_builds(struct admin_call *call, struct error *err)
{
    const Cubby__CompareBuildsRequest *request = call->message;
    Cubby__CompareBuildsResponse *reply = call->reply;
    struct build_file before, after;
    if (!read_build(call, request->before, &before, err) ||
        !read_build(call, request->after, &after, err))
        return false;
    reply->before = before.head->build;
    reply->after = after.head->build;
    reply->page = comparison_page(call->arena, &before, &after);
    return true;
}
