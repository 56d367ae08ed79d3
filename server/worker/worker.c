#include "server/worker/worker.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/path.h"
#include "common/resources.h"
#include "common/text.h"
#include "proto/rpc/status.h"
#include "server/worker/gpus.h"
#include "server/worker/memory.h"
#include "server/worker/outputs.h"
#include "server/worker/sandbox.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

#define GIB (UINT64_C(1) << 30)

enum {
    MAX_PROCESSES = 1024,
    GPU_POLL_MS = 20,
};

struct worker {
    struct arena arena;
    const struct settings *settings;
    const char *dir, *actions_dir, *files_dir;
    struct utsname machine;
    struct file_cache files;
    struct sandbox sandbox;
    struct gpus gpus;
    atomic_bool gpus_taken;
    uint64_t memory_budget;
    _Atomic uint64_t memory, unexpected_memory;
};

static void remove_folders(const struct worker *worker)
{
    tree_remove(worker->actions_dir);
    tree_remove(worker->files_dir);
    rmdir(worker->dir);
}

static bool prepare(struct worker *worker, struct error *err)
{
    const struct settings *settings = worker->settings;
    struct arena *arena = &worker->arena;
    const char *real = file_real_path(arena, settings->dir);
    worker->dir = path_join(arena, real ? real : settings->dir, "worker");
    worker->actions_dir = path_join(arena, worker->dir, "actions");
    worker->files_dir = path_join(arena, worker->dir, "files");
    uint64_t cache_size =
        settings->file_cache_size ? settings->file_cache_size : (2 + settings->workers) * GIB;
    remove_folders(worker);
    AUTO(workspace) probe = {0};
    return dir_make(worker->actions_dir, 0700, err) && dir_make(worker->files_dir, 0700, err) &&
           file_cache_open(&worker->files, worker->files_dir, cache_size, err) &&
           workspace_open(&probe, worker->actions_dir, &worker->files, err) &&
           sandbox_open(&worker->sandbox, arena, settings, &probe, err);
}

struct worker *worker_open(const struct settings *settings, struct error *err)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->settings = settings;
    worker->files.dir_fd = -1;
    if (!prepare(worker, err)) {
        worker_close(worker);
        return NULL;
    }
    uname(&worker->machine);
    worker->memory_budget =
        settings->worker_memory ? settings->worker_memory : resources_available().memory / 4 * 3;
    struct strings patterns = settings_list(&worker->arena, settings->gpu_devices);
    worker->gpus = gpus_find(&worker->arena, &patterns);
    EACH (name, &worker->gpus.names)
        LOG_INFO("gpu_found", "gpu", *name);
    if (geteuid() == 0)
        LOG_WARN("workers_run_as_root", "advice", "an ordinary user is a second barrier");
    return worker;
}

void worker_close(struct worker *worker)
{
    if (!worker)
        return;
    file_cache_release(&worker->files);
    remove_folders(worker);
    arena_release(&worker->arena);
    free(worker);
}

const struct strings *worker_gpus(const struct worker *worker)
{
    return &worker->gpus.names;
}

uint64_t worker_memory(const struct worker *worker)
{
    return worker->memory;
}

bool worker_has_room(const struct worker *worker, uint64_t expected_memory)
{
    return worker->unexpected_memory + expected_memory < worker->memory_budget;
}

static bool is_our_isa(const struct worker *worker, const char *isa)
{
    const char *ours = worker->machine.machine;
    return text_equal(isa, ours) ||
           (text_equal(ours, "x86_64") && text_matches(isa, LIST("x86-64", "amd64"))) ||
           (text_equal(ours, "aarch64") && text_matches(isa, LIST("arm-a64", "arm64")));
}

static bool read_platform(const struct worker *worker, struct job *job, bool *wants_gpu,
                          struct error *err)
{
    for (size_t i = 0; job->platform && i < job->platform->n_properties; i++) {
        const char *name = field_text(&job->arena, job->platform->properties[i]->name);
        const char *value = field_text(&job->arena, job->platform->properties[i]->value);
        if (!name || !value)
            return FAIL(err, ERR_INVALID, "a platform property holds a NUL byte");
        if (text_equal(name, "gpu"))
            *wants_gpu = !text_matches(value, LIST("", "0", "false"));
        else if (!(text_equal(name, "OSFamily") && strcasecmp(value, "linux") == 0) &&
                 !(text_matches(name, LIST("ISA", "Arch")) && is_our_isa(worker, value)))
            return FAIL(err, ERR_INVALID,
                        "the workers cannot meet the platform property %s=%s; they know "
                        "OSFamily=linux, ISA=%s and gpu=1",
                        name, value, worker->machine.machine);
    }
    return !*wants_gpu || worker->gpus.names.count ||
           FAIL(err, ERR_FAILED, "the action asks for a GPU, and this worker has none");
}

bool worker_accepts(const struct worker *worker, struct job *job, struct error *err)
{
    bool wants_gpu = false;
    return read_platform(worker, job, &wants_gpu, err);
}

struct attempt {
    struct worker *worker;
    struct job *job;
    uint64_t memory, unexpected_memory, peak_memory;
    bool has_gpus;
};

static void set_memory(struct attempt *attempt, uint64_t memory)
{
    uint64_t expected = attempt->job->expected_memory,
             unexpected = memory > expected ? memory - expected : 0;
    attempt->worker->memory += memory - attempt->memory;
    attempt->worker->unexpected_memory += unexpected - attempt->unexpected_memory;
    attempt->memory = memory;
    attempt->unexpected_memory = unexpected;
    attempt->peak_memory = memory > attempt->peak_memory ? memory : attempt->peak_memory;
}

static void attempt_release(struct attempt *attempt)
{
    set_memory(attempt, 0);
    if (attempt->has_gpus)
        attempt->worker->gpus_taken = false;
}

static bool watch(void *context, uint64_t memory, size_t processes, struct error *err)
{
    struct attempt *attempt = context;
    uint64_t most = attempt->worker->settings->action_memory;
    set_memory(attempt, memory);
    if (attempt->job->cancelled)
        return FAIL(err, ERR_CANCELLED, "the action was cancelled");
    if (memory > most)
        return FAIL(err, ERR_LIMIT,
                    "the action used more than %" PRIu64 " bytes of memory (action_memory)", most);
    return processes <= MAX_PROCESSES ||
           FAIL(err, ERR_LIMIT, "the action ran more than %d processes", MAX_PROCESSES);
}

static bool run_command(struct worker *worker, struct job *job, const struct workspace *workspace,
                        struct sandbox_outcome *outcome, uint64_t *peak_memory, struct error *err)
{
    AUTO(attempt) attempt = {.worker = worker, .job = job};
    bool wants_gpu = false;
    if (!read_platform(worker, job, &wants_gpu, err))
        return false;
    /* One action at a time has the GPUs, so that none sees another's work on them. */
    while (wants_gpu && !(attempt.has_gpus = !atomic_exchange(&worker->gpus_taken, true))) {
        if (!watch(&attempt, 0, 0, err))
            return false;
        clock_sleep_ms(GPU_POLL_MS);
    }
    struct sandbox_run run = {job, wants_gpu ? &worker->gpus.devices : NULL, watch, &attempt};
    bool ran = sandbox_run(&worker->sandbox, workspace, &run, outcome, err);
    *peak_memory = attempt.peak_memory;
    return ran;
}

static Reapi__Time *time_at(struct arena *arena, int64_t in_ns)
{
    Reapi__Time *time = message_new(arena, &reapi__time__descriptor);
    time->seconds = in_ns / NS_PER_S;
    time->nanos = (int32_t)(in_ns % NS_PER_S);
    return time;
}

Reapi__ExecuteResponse *worker_run(struct worker *worker, struct job *job,
                                   struct workspace *workspace, struct error *err)
{
    struct arena *arena = &job->arena;
    Reapi__ExecuteResponse *response = message_new(arena, &reapi__execute_response__descriptor);
    Reapi__ActionResult *result = response->result =
        message_new(arena, &reapi__action_result__descriptor);
    Reapi__ExecutedActionMetadata *times = result->execution_metadata =
        message_new(arena, &reapi__executed_action_metadata__descriptor);
    times->worker = worker->machine.nodename;
    times->queued_timestamp = time_at(arena, job->queued_ns);
    times->worker_start_timestamp = times->input_fetch_start_timestamp =
        time_at(arena, clock_wall_ns());

    struct inputs inputs = {0};
    if (!inputs_read(&inputs, job, worker->settings, err) ||
        !workspace_open(workspace, worker->actions_dir, &worker->files, err) ||
        !workspace_stage(workspace, job, &inputs, err))
        return NULL;
    times->input_fetch_completed_timestamp = times->execution_start_timestamp =
        time_at(arena, clock_wall_ns());

    struct sandbox_outcome outcome;
    if (!run_command(worker, job, workspace, &outcome, &times->cubby_peak_memory, err))
        return NULL;
    result->exit_code = outcome.exit_code;
    times->execution_completed_timestamp = times->output_upload_start_timestamp =
        time_at(arena, clock_wall_ns());

    if (!outputs_collect(job, workspace, worker->settings, outcome.timed_out, result, err))
        return NULL;
    times->output_upload_completed_timestamp = times->worker_completed_timestamp =
        time_at(arena, clock_wall_ns());
    if (outcome.timed_out)
        response->status = rpc_status_new(
            arena, RPC_DEADLINE_EXCEEDED,
            arena_printf(arena, "the action ran for longer than %" PRId64 " ms", job->timeout_ms));
    return response;
}
