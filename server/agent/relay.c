/* The requests of the local socket that go on to the remote. */
#include "server/agent/exchange.h"

#include "server/agent/shared.h"
#include "server/cache/result_id.h"
#include "server/remote/transfer.h"

#include <poll.h>

enum {
    ERROR_TEXT_SIZE = 16 << 10,
    UNASKED_SIZE = 16 << 10, /* Sending so much in vain costs less than a round trip. */
};

static bool has_hung_up(void *context)
{
    const struct caller *caller = context;
    struct pollfd socket = {caller->socket_fd, POLLRDHUP, 0};
    return caller->agent->stopping || poll(&socket, 1, 0) > 0;
}

static bool reach(struct exchange *exchange, struct transfer *via, struct error *err)
{
    struct caller *caller = exchange->caller;
    if (!caller->link)
        return FAIL(err, ERR_INVALID, "no remote is set");
    *via = (struct transfer){.store = exchange->store,
                             .wait = {caller->timeout_ms, has_hung_up, caller}};
    return (via->remote = link_remote(caller->link, err));
}

static bool failed(struct exchange *exchange, const struct error *err)
{
    struct agent *agent = exchange->caller->agent;
    if (err->code != ERR_NOT_FOUND && err->code != ERR_CANCELLED && exchange->caller->link) {
        links_note_error(&agent->links, err);
        counters_add_one(&agent->counters, "remote_errors", 1);
    }
    return false;
}

bool relay_entry(struct exchange *exchange)
{
    struct transfer via;
    struct error err = {0};
    /* What comes before the first word of withdrawals would seem older than all of them. */
    feed_await(link_feed(exchange->caller->link), 2 * exchange->caller->timeout_ms);
    if (reach(exchange, &via, &err) &&
        shared_fetch(&via, exchange->withdrawals, exchange->request->get->key.data, &err))
        return true;
    if (err.code != ERR_NOT_FOUND)
        exchange->reply->warning = field_of_text(arena_strdup(exchange->arena, err.message));
    return failed(exchange, &err);
}

bool relay_find_missing(struct exchange *exchange, struct error *err)
{
    const Local__Blobs *asked = exchange->request->find_missing;
    struct arena *arena = exchange->arena;
    struct transfer via;
    if (!reach(exchange, &via, err))
        return failed(exchange, err);
    struct digests blobs = {0}, unasked = {0}, missing;
    uint64_t room = UNASKED_SIZE;
    for (size_t i = 0; i < asked->n_blobs; i++) {
        struct digest digest;
        if (!local_blob_read(asked->blobs[i], &digest, err))
            return false;
        bool assumed = asked->blobs[i]->made && digest.size && digest.size <= room &&
                       !remote_seems_present(via.remote, &digest);
        room -= assumed ? digest.size : 0;
        struct digests *list = assumed ? &unasked : &blobs;
        PUSH(arena, list, digest);
    }
    if (!remote_guess_missing(via.remote, &via.wait, &blobs, arena, &missing, err))
        return failed(exchange, err);
    EACH (digest, &unasked)
        PUSH(arena, &missing, *digest);
    digests_unique(&missing);
    Local__Blobs *answer = exchange->reply->missing = message_new(arena, &local__blobs__descriptor);
    EACH (digest, &missing) {
        Local__Blob *blob = local_blob_of(arena, digest);
        blob->stored = store_has(exchange->store, digest);
        MESSAGE_ADD(arena, answer, blobs, blob);
    }
    return true;
}

static bool read_parcel(const Local__Blob *blob, struct parcel *parcel, struct error *err)
{
    *parcel = (struct parcel){.data = field_bytes(blob->data),
                              .hint = field_bytes(blob->hint),
                              .kin = field_bytes(blob->kin)};
    return local_blob_read(blob, &parcel->digest, err);
}

static bool upload_inlined(struct exchange *exchange, const struct transfer *via, bool patches,
                           struct error *err)
{
    const Local__Blobs *blobs = exchange->request->upload;
    struct parcels parcels = {0};
    for (size_t i = 0; i < blobs->n_blobs; i++) {
        struct parcel parcel;
        if (!read_parcel(blobs->blobs[i], &parcel, err))
            return false;
        struct digest actual = digest_of(parcel.data);
        if (!digest_equal(&parcel.digest, &actual))
            return FAIL(err, ERR_CORRUPT, "the contents do not match the digest %s",
                        digest_text(exchange->arena, &parcel.digest));
        PUSH(exchange->arena, &parcels, parcel);
    }
    return parcels_send(via, patches, &parcels, err);
}

bool relay_upload(struct exchange *exchange, struct error *err)
{
    const Local__Blobs *blobs = exchange->request->upload;
    struct caller *caller = exchange->caller;
    struct transfer via;
    struct parcel parcel;
    if (!reach(exchange, &via, err))
        return failed(exchange, err);
    bool patches = feed_await(link_feed(caller->link), 2 * caller->timeout_ms).is_cubby;
    if (blobs->n_blobs != 1 || blobs->blobs[0]->inlined)
        return upload_inlined(exchange, &via, patches, err) || failed(exchange, err);
    if (!read_parcel(blobs->blobs[0], &parcel, err) || !exchange_has_descriptor(exchange, err))
        return false;
    if (!patches)
        parcel.hint = (struct bytes){0};
    return parcel_send_file(&caller->agent->depot, &via, parcel, exchange->passed, err) ||
           failed(exchange, err);
}

static struct bytes error_text(const struct transfer *via, const Reapi__ActionResult *result,
                               struct arena *arena)
{
    struct bytes text = field_bytes(result->stderr_raw);
    struct digest digest;
    AUTO(store_reader) reader = {0};
    if (!text.size && reapi_digest_read(result->stderr_digest, &digest, NULL) && digest.size &&
        store_reader_start(&reader, via->store, &digest, ENCODING_PLAIN, NULL)) {
        char *start = arena_alloc(arena, ERROR_TEXT_SIZE);
        text.data = start;
        if (!store_reader_read(&reader, start, ERROR_TEXT_SIZE, &text.size, NULL))
            text.size = 0;
    }
    if (text.size > ERROR_TEXT_SIZE)
        text.size = ERROR_TEXT_SIZE;
    return text;
}

static bool describe(struct exchange *exchange, const struct transfer *via,
                     const Reapi__ExecuteResponse *response, struct error *err)
{
    struct arena *arena = exchange->arena;
    const Reapi__ActionResult *result = response->result;
    Local__Execution *execution = message_new(arena, &local__execution__descriptor);
    execution->exit_code = result->exit_code;
    execution->cached = response->cached_result;
    execution->error_text = field_of(error_text(via, result, arena));
    for (size_t i = 0; i < result->n_output_files; i++) {
        struct digest digest;
        if (!reapi_digest_read(result->output_files[i]->digest, &digest, err))
            return false;
        Local__Execution__Output *output =
            message_new(arena, &local__execution__output__descriptor);
        output->path = result->output_files[i]->path;
        output->blob = local_blob_of(arena, &digest);
        MESSAGE_ADD(arena, execution, outputs, output);
    }
    exchange->reply->execution = execution;
    return true;
}

bool relay_execute(struct exchange *exchange, struct error *err)
{
    struct digest action;
    struct transfer via;
    struct digests blobs;
    if (!local_blob_read(exchange->request->execute, &action, err))
        return false;
    if (!reach(exchange, &via, err))
        return failed(exchange, err);

    /* Another engine's cache may hold what a client wrote. */
    const struct caller *caller = exchange->caller;
    bool afresh = !feed_await(link_feed(caller->link), 2 * caller->timeout_ms).own_workers &&
                  caller->require_worker;
    uint64_t epoch = exchange->withdrawals->epoch;
    Reapi__ExecuteResponse *response =
        remote_run_action(via.remote, &via.wait, &action, afresh, exchange->arena, err);
    if (!response || !remote_response_check(response, err)) {
        /* Engines differ in how they say that an input is missing. */
        if (err->code != ERR_CANCELLED)
            remote_forget_present(via.remote);
        return failed(exchange, err);
    }
    if (!transfer_result_down(&via, response->result, exchange->arena, &blobs, err) ||
        !describe(exchange, &via, response, err))
        return failed(exchange, err);
    EACH (blob, &blobs)
        remote_mark_present(via.remote, blob);
    struct digest id = result_id(&action, response->result);
    exchange->reply->execution->source = source_new(exchange->arena, &id, epoch);
    return !withdrawals_distrust(exchange->withdrawals, &id) ||
           FAIL(err, ERR_DENIED, "the worker's result has been reported as wrong");
}

bool relay_check(struct exchange *exchange, struct error *err)
{
    struct transfer via;
    struct remote_features features;
    if (!reach(exchange, &via, err))
        return failed(exchange, err);
    remote_reset(via.remote);
    if (!remote_features(via.remote, &via.wait, &features, err))
        return failed(exchange, err);
    Local__Remote *remote = message_new(exchange->arena, &local__remote__descriptor);
    remote->executes = features.executes;
    remote->accepts_results = features.accepts_results;
    exchange->reply->remote = remote;
    return true;
}
