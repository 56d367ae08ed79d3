/* The requests of the local socket that go on to the remote. */
#include "server/agent/requests.h"

#include "common/clock.h"
#include "proto/entry/result_id.h"
#include "proto/rpc/client.h"
#include "proto/signed/signed_bucket.h"
#include "proto/wire/launch.h"
#include "proto/wire/methods.h"
#include "server/agent/remote_entries.h"

#include <poll.h>

enum {
    ERROR_TEXT_SIZE = 16 << 10,
    UNASKED_SIZE = 16 << 10, /* Sending so much in vain costs less than a round trip. */
};

bool caller_has_hung_up(void *context)
{
    const struct caller *caller = context;
    struct pollfd socket = {caller->socket_fd, POLLRDHUP, 0};
    return caller->agent->stopping || poll(&socket, 1, 0) > 0;
}

/* A hang-up of the caller cancels what is done through `via`. */
static bool reach(struct local_request *request, struct transfer *via, struct error *err)
{
    struct caller *caller = request->caller;
    if (!caller->remote)
        return FAIL(err, ERR_INVALID, "no remote is set");
    request->blames_remote = true;
    struct wait_limit wait = {caller->timeout_ms, caller_has_hung_up, .context = caller};
    return pooled_remote_reach(caller->remote, wait, via, err);
}

static struct poll_result await_first_poll(const struct caller *caller)
{
    return poller_await(&caller->remote->poller, 2 * caller->timeout_ms);
}

/* The context of a wait that the fetch's budget can end. */
struct timed_fetch {
    struct caller *caller;
    struct fetch fetch;
};

static bool is_overdue(void *context)
{
    struct timed_fetch *timed = context;
    fetch_measure_load(&timed->fetch, clock_steady_ms());
    return caller_has_hung_up(timed->caller) || !fetch_goes_on(&timed->fetch, clock_steady_ms());
}

static void expect(void *context, uint64_t work_ms, uint64_t size)
{
    struct timed_fetch *timed = context;
    fetch_expect(&timed->fetch, work_ms, size, clock_steady_ms());
}

/* A hang-up of the caller cancels what is done through `via`, and so does the remote's budget. */
static bool timed_start(struct timed_fetch *timed, struct local_request *request,
                        struct transfer *via, struct error *err)
{
    struct caller *caller = request->caller;
    uint64_t overspent_ms = request->message->overspent_ms;
    if (!reach(request, via, err))
        return false;
    *timed = (struct timed_fetch){
        caller,
        {&caller->remote->budget, caller->grace_ms,
         .overspent_ms = overspent_ms < INT32_MAX ? (int64_t)overspent_ms : INT32_MAX}};
    fetch_start(&timed->fetch, clock_steady_ms());
    if (!timed->fetch.verdict)
        upload_pace_note_look_up(&caller->remote->pace);
    via->wait = (struct wait_limit){caller->timeout_ms, is_overdue, timed, .expect = expect};
    return true;
}

static bool check_time(struct timed_fetch *timed, struct error *err)
{
    return !is_overdue(timed) || FAIL(err, ERR_CANCELLED, "the look-up was cancelled");
}

/* `failure` is NULL after a success. Returns whether the fetch was given up. */
static bool timed_end(struct timed_fetch *timed, struct local_request *request,
                      const struct error *failure)
{
    struct fetch *fetch = &timed->fetch;
    enum fetch_result result = !failure                                           ? FETCH_HIT
                               : failure->code == ERR_NOT_FOUND                   ? FETCH_MISS
                               : failure->code == ERR_CANCELLED && fetch->verdict ? FETCH_GIVEN_UP
                                                                                  : FETCH_FAILED;
    fetch_measure_load(fetch, clock_steady_ms());
    fetch_end(fetch, result, clock_steady_ms());
    if (result != FETCH_GIVEN_UP)
        upload_pace_note_look_up(&request->caller->remote->pace);
    request->reply->overspent_ms = (uint64_t)fetch->overspent_ms;
    return result == FETCH_GIVEN_UP;
}

bool request_fetch_entry(struct local_request *request, struct error *err)
{
    struct caller *caller = request->caller;
    struct timed_fetch timed;
    struct transfer via;
    if (!timed_start(&timed, request, &via, err))
        return false;
    /* What comes before the first word of withdrawals would seem older than all of them. */
    int64_t patience_ms = fetch_patience_ms(&timed.fetch, clock_steady_ms());
    poller_await(&caller->remote->poller,
                 patience_ms < 2 * caller->timeout_ms ? patience_ms : 2 * caller->timeout_ms);
    bool fetched = check_time(&timed, err) &&
                   entry_fetch(&via, request->cache, request->message->get->key.data, err);
    if (!timed_end(&timed, request, fetched ? NULL : err))
        return fetched;
    const char *why = fetch_describe(&timed.fetch, request->arena);
    request->reply->too_slow = field_of_text(why);
    counters_add_one(&caller->agent->counters, "fetches_given_up", 1);
    return FAIL(err, ERR_NOT_FOUND, "%s", why);
}

/* For a compile's inputs, which are uploaded later. The upload asks again, so while the remote is
 * too slow to be asked now, all may be called missing. */
static bool guess_missing_in_time(struct local_request *request, const struct digests *blobs,
                                  struct digests *missing, struct error *err)
{
    struct timed_fetch timed;
    struct transfer via;
    if (!timed_start(&timed, request, &via, err))
        return false;
    bool answered = check_time(&timed, err) && remote_guess_missing(via.remote, &via.wait, blobs,
                                                                    request->arena, missing, err);
    if (!timed_end(&timed, request, answered ? NULL : err))
        return answered;
    *missing = (struct digests){0};
    EACH (blob, blobs)
        if (!existence_cache_has(remote_existence_cache(via.remote), blob))
            PUSH(request->arena, missing, *blob);
    return true;
}

bool request_find_missing(struct local_request *request, struct error *err)
{
    const Local__Blobs *asked = request->message->find_missing;
    struct arena *arena = request->arena;
    struct transfer via;
    if (!reach(request, &via, err) ||
        (asked->to_execute &&
         !runners_check(&request->caller->remote->runners, clock_steady_ms(), err)))
        return false;
    struct digests blobs = {0}, unasked = {0}, missing;
    uint64_t room = UNASKED_SIZE;
    for (size_t i = 0; i < asked->n_blobs; i++) {
        struct digest digest;
        if (!local_blob_read(asked->blobs[i], &digest, err))
            return false;
        bool assumed = asked->blobs[i]->made && digest.size && digest.size <= room &&
                       !existence_cache_has(remote_existence_cache(via.remote), &digest);
        room -= assumed ? digest.size : 0;
        struct digests *list = assumed ? &unasked : &blobs;
        PUSH(arena, list, digest);
    }
    if (asked->to_execute
            ? !remote_guess_missing(via.remote, &via.wait, &blobs, arena, &missing, err)
            : !guess_missing_in_time(request, &blobs, &missing, err))
        return false;
    EACH (digest, &unasked)
        PUSH(arena, &missing, *digest);
    digests_unique(&missing);
    Local__Blobs *answer = request->reply->missing = message_new(arena, &local__blobs__descriptor);
    EACH (digest, &missing) {
        Local__Blob *blob = local_blob_of(arena, digest);
        blob->stored = store_has(request->cache->store, digest);
        MESSAGE_ADD(arena, answer, blobs, blob);
    }
    return true;
}

static bool upload_inlined(struct local_request *request, const struct transfer *via,
                           struct error *err)
{
    const Local__Blobs *blobs = request->message->upload;
    struct upload_batch batch = {0};
    for (size_t i = 0; i < blobs->n_blobs; i++) {
        struct hinted_blob blob;
        if (!hinted_blob_read(blobs->blobs[i], &blob, err))
            return false;
        struct digest actual = digest_of(blob.data);
        if (!digest_equal(&blob.digest, &actual))
            return FAIL(err, ERR_CORRUPT, "the contents do not match the digest %s",
                        digest_text(request->arena, &blob.digest));
        PUSH(request->arena, &batch, blob);
    }
    return upload_batch_send(via, &batch, err);
}

bool request_upload(struct local_request *request, struct error *err)
{
    const Local__Blobs *blobs = request->message->upload;
    struct transfer via;
    struct hinted_blob blob;
    if (!reach(request, &via, err))
        return false;
    via.wait.purpose = WAIT_UPLOAD;
    await_first_poll(request->caller); /* It shows whether the remote takes patches. */
    if (blobs->n_blobs != 1 || blobs->blobs[0]->inlined)
        return upload_inlined(request, &via, err);
    return hinted_blob_read(blobs->blobs[0], &blob, err) && request_check_passed(request, err) &&
           upload_file(&request->caller->agent->file_uploads, &via, blob, request->passed, err);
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

static bool describe(struct local_request *request, const struct transfer *via,
                     const Reapi__ExecuteResponse *response, struct error *err)
{
    struct arena *arena = request->arena;
    const Reapi__ActionResult *result = response->result;
    Local__Execution *execution = message_new(arena, &local__execution__descriptor);
    execution->exit_code = result->exit_code;
    execution->cached = response->cached_result;
    execution->peak_memory =
        result->execution_metadata ? result->execution_metadata->cubby_peak_memory : 0;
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
    request->reply->execution = execution;
    return true;
}

/* The launcher's result shows that a step was started, however it ended. */
static void judge_runners(struct local_request *request)
{
    struct runners *runners = &request->caller->remote->runners;
    const Local__Execution *execution = request->reply->execution;
    if (execution->cached)
        return;
    for (size_t i = 0; i < execution->n_outputs; i++)
        if (bytes_equal(field_bytes(execution->outputs[i]->path), bytes_of(LAUNCHER_RESULT))) {
            runners_reset(runners);
            return;
        }
    runners_note_failure(runners, clock_steady_ms(), execution->exit_code == LAUNCHER_UNFIT,
                         execution->error_text.len
                             ? field_text(request->arena, execution->error_text)
                             : arena_printf(request->arena, "exit code %d", execution->exit_code));
}

/* Some engines fail the whole action if its program cannot be executed. A lack of inputs, time or
 * memory is the step's own, and a remote that is unavailable is skipped anyway. */
static bool may_be_runners_fault(enum error_code code)
{
    return code != ERR_NOT_FOUND && code != ERR_LIMIT && code != ERR_UNAVAILABLE;
}

bool request_execute(struct local_request *request, struct error *err)
{
    struct digest action;
    struct transfer via;
    struct digests blobs;
    if (!local_blob_read(request->message->execute, &action, err) || !reach(request, &via, err))
        return false;

    /* Another engine's cache may hold what a client wrote. */
    bool foreign = !await_first_poll(request->caller).own_workers;
    bool afresh = foreign && request->caller->require_worker;
    uint64_t epoch = request->cache->epoch;
    Reapi__ExecuteResponse *response = remote_run_action(
        via.remote, &via.wait,
        &(struct remote_action){action, afresh, request->message->expected_memory}, request->arena,
        err);
    if (!response || !remote_response_check(response, err)) {
        /* Engines differ in how they say that an input is missing. */
        if (err->code != ERR_CANCELLED)
            existence_cache_clear(remote_existence_cache(via.remote));
        if (foreign && response && may_be_runners_fault(err->code))
            runners_note_failure(&request->caller->remote->runners, clock_steady_ms(), false,
                                 err->message);
        return false;
    }
    if (!transfer_result_down(&via, response->result, request->arena, &blobs, err) ||
        !describe(request, &via, response, err))
        return false;
    if (foreign)
        judge_runners(request);
    EACH (blob, &blobs)
        existence_cache_add(remote_existence_cache(via.remote), blob);
    struct digest id = result_id(&action, response->result);
    request->reply->execution->source = source_new(request->arena, &id, epoch);
    request->blames_remote = false;
    return !tombstones_is_banned(request->cache, &id) ||
           FAIL(err, ERR_DENIED, "the worker's result has been reported as wrong");
}

/* Only a Cubby server can say. */
static void add_identity(struct local_request *request, const struct transfer *via,
                         Local__Remote *remote)
{
    Cubby__StatusRequest question = CUBBY__STATUS_REQUEST__INIT;
    struct rpc_unary call = {METHOD_STATUS, &question.base, &cubby__status_response__descriptor, 0};
    const Cubby__StatusResponse *status =
        remote_call(via->remote, &call, &via->wait, request->arena, NULL);
    if (status) {
        remote->caller = status->caller;
        remote->role = status->role;
    }
}

static char *key_warning(const struct keyring *keyring, bool writes)
{
    if (!keyring->own)
        return writes && keyring->trusted.count
                   ? "trust_keys is set without sign_key, so readers refuse what this caller writes"
                   : "";
    if (!writes)
        return "sign_key is set, but this caller cannot write";
    if (!keyring->trusted.count)
        return "sign_key is set without trust_keys, so this writer takes anyone's entries";
    return keyring_accepts(keyring, keyring->own->public.text)
               ? ""
               : "sign_key's public key is not in trust_keys";
}

static void add_warning(struct signed_bucket *bucket, struct arena *arena, Local__Remote *remote)
{
    struct error cause = {0};
    if (signed_bucket_check_decisions(bucket, &cause)) {
        remote->warning = key_warning(&bucket->keyring, remote->accepts_results);
        remote->cure = "give each writer its key, the right to write, and trust_keys with the "
                       "public keys of all writers and admins; set read_only for the others";
    } else {
        remote->warning = arena_strdup(arena, cause.message);
        remote->cure = "check that the URL leads to a cache, and not to a web page; if it does, "
                       "have an admin make the decisions again";
    }
}

/* A caller that may only read still gets hits, so that is no failure. */
static bool try_writing(struct local_request *request, const struct transfer *via,
                        struct error *err)
{
    struct error cause = {0};
    if (signed_bucket_try_writing(remote_bucket(via->remote), &via->wait, &cause))
        return true;
    if (cause.code == ERR_CORRUPT || cause.detail == BUCKET_SETTINGS_WRONG)
        return FAIL(err, cause.code, "%s", cause.message);
    request->reply->remote->warning =
        arena_printf(request->arena, "this caller cannot write: %s", cause.message);
    request->reply->remote->cure = "let it write, or set read_only";
    return true;
}

bool request_check_remote(struct local_request *request, struct error *err)
{
    struct transfer via;
    struct remote_features features;
    if (!reach(request, &via, err))
        return false;
    remote_reset(via.remote);
    runners_reset(&request->caller->remote->runners);
    fetch_budget_reset(&request->caller->remote->budget);
    if (!remote_features(via.remote, &via.wait, &features, err))
        return false;
    upload_queue_retry(&request->caller->agent->uploads);
    Local__Remote *remote = message_new(request->arena, &local__remote__descriptor);
    remote->executes = features.executes;
    remote->accepts_results = features.accepts_results;
    add_identity(request, &via, remote);
    request->reply->remote = remote;
    struct signed_bucket *bucket = remote_bucket(via.remote);
    if (!(remote->is_bucket = bucket != NULL))
        return true;
    add_warning(bucket, request->arena, remote);
    return !features.accepts_results ||
           (signed_bucket_check_key(bucket, err) && try_writing(request, &via, err));
}
