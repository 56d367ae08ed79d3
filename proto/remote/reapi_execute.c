/* Running an action by REAPI's Execute, and resuming by WaitExecution if the connection breaks. */
#include "proto/remote/reapi.h"

#include "common/clock.h"
#include "common/text.h"

enum {
    ATTEMPTS = 3,
    BALANCED_ATTEMPTS = 6,
    RETRY_PAUSE_MS = 50,
};

struct execution {
    struct remote_op *op;
    const struct reapi *reapi;
    Reapi__ExecuteRequest request;
    const char *name; /* Of the operation, once the service has said it. */
    bool silent;      /* The service stopped answering, so a retry would only wait again. */
};

/* Many services say nothing while an action runs, so silence alone is no failure. Among balanced
 * nodes another one could answer the question; those are cubbyd, which is never silent. */
static bool is_alive(void *context)
{
    struct execution *execution = context;
    if (execution->reapi->balanced)
        return false;
    AUTO(arena) arena = {0};
    Reapi__GetCapabilitiesRequest request = REAPI__GET_CAPABILITIES_REQUEST__INIT;
    request.instance_name = execution->request.instance_name;
    struct rpc_unary call = {METHOD_CAPABILITIES, &request.base,
                             &reapi__server_capabilities__descriptor, 0};
    struct error cause = {0};
    execution->silent =
        !rpc_call_unary(execution->reapi->channel, &call, execution->op->wait, &arena, &cause) &&
        cause.code == ERR_UNAVAILABLE;
    return !execution->silent;
}

static Reapi__ExecuteResponse *response_of(const Google__Operation *operation, struct arena *arena,
                                           struct error *err)
{
    if (operation->error && operation->error->code) {
        Reapi__ExecuteResponse *response = message_new(arena, &reapi__execute_response__descriptor);
        response->status = message_unpack(arena, &google__status__descriptor,
                                          message_bytes(arena, &operation->error->base), err);
        return response->status ? response : NULL;
    }
    if (operation->response)
        return message_unpack(arena, &reapi__execute_response__descriptor,
                              field_bytes(operation->response->value), err);
    error_set(err, ERR_IO, "an operation ended without a response");
    return NULL;
}

static Reapi__ExecuteResponse *attempt(struct execution *execution, struct error *err)
{
    Reapi__WaitExecutionRequest resume = REAPI__WAIT_EXECUTION_REQUEST__INIT;
    resume.name = (char *)execution->name;
    AUTO(rpc_stream) stream = {0};
    reapi_stream_start(execution->op, &stream,
                       execution->name ? METHOD_WAIT_EXECUTION : METHOD_EXECUTE);
    stream.keep_waiting = is_alive;
    stream.keep_waiting_context = execution;
    rpc_stream_send(&stream, execution->name ? &resume.base : &execution->request.base, true);
    for (;;) {
        AUTO(arena) scratch = {0};
        const Google__Operation *operation =
            rpc_stream_receive(&stream, &google__operation__descriptor, 0, &scratch);
        if (!operation)
            break;
        if (operation->done) {
            /* Reading the end keeps the call from counting as cancelled. */
            stream.keep_waiting = NULL;
            rpc_stream_receive(&stream, &google__operation__descriptor, 0, &scratch);
            return response_of(operation, execution->op->arena, err);
        }
        if (!execution->name && *operation->name && !execution->reapi->balanced)
            execution->name = arena_strdup(execution->op->arena, operation->name);
    }
    if (rpc_stream_finish(&stream, err))
        error_set(err, ERR_UNAVAILABLE, "the stream ended before the action did");
    return NULL;
}

static bool is_worth_retrying(struct execution *execution, const struct error *cause)
{
    if (execution->name && (cause->code == ERR_NOT_FOUND || cause->code == ERR_UNSUPPORTED)) {
        execution->name = NULL;
        return true;
    }
    return (cause->code == ERR_UNAVAILABLE && !execution->silent) ||
           (cause->code == ERR_LIMIT && execution->reapi->balanced);
}

Reapi__ExecuteResponse *reapi_run_action(struct remote_op *op, const struct remote_action *action)
{
    struct execution execution = {op, op->state, REAPI__EXECUTE_REQUEST__INIT, NULL, false};
    execution.request.instance_name = reapi_instance(op);
    execution.request.action_digest = reapi_digest_of(op->arena, &action->digest);
    execution.request.skip_cache_lookup = action->skip_cache;
    execution.request.cubby_expected_memory = action->expected_memory;

    Reapi__ExecuteResponse *response = NULL;
    for (int left = execution.reapi->balanced ? BALANCED_ATTEMPTS : ATTEMPTS; left; left--) {
        if ((response = attempt(&execution, &op->err)) || !is_worth_retrying(&execution, &op->err))
            break;
        clock_sleep_ms(RETRY_PAUSE_MS);
    }
    /* Some services report missing inputs as the status of the call. */
    if (!response && op->err.code == ERR_FAILED) {
        response = message_new(op->arena, &reapi__execute_response__descriptor);
        response->status = rpc_status_new(op->arena, RPC_FAILED_PRECONDITION, op->err.message);
    }
    return response;
}

static bool misses_inputs(const Google__Status *status)
{
    for (size_t i = 0; i < status->n_details; i++)
        if (text_ends(status->details[i]->type_url, "PreconditionFailure") &&
            bytes_contain(field_bytes(status->details[i]->value), "MISSING"))
            return true;
    return false;
}

bool remote_response_check(const Reapi__ExecuteResponse *response, struct error *err)
{
    const Google__Status *status = response->status;
    struct error cause = {0};
    if (rpc_status_check(status, &cause))
        return response->result || FAIL(err, ERR_IO, "an action ended without a result");
    if (misses_inputs(status))
        cause.code = ERR_NOT_FOUND;
    else if (status->code == RPC_DEADLINE_EXCEEDED)
        cause.code = ERR_LIMIT;
    return FAIL(err, cause.code, "%s", cause.message);
}
