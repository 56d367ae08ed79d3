/* A plan is what a compiler driver would run for one call: passes that preprocess, and steps that
 * are cached. Steps are linked by the files that they name. Drivers fill it in, and nothing changes
 * it afterwards. */
#pragma once

#include "client/plan/fingerprint.h"
#include "client/plan/step.h"

/* What the drivers found out, for the fingerprint. */
struct toolchain {
    const char *target, *host_version;
    const char
        *library_version; /* Of the C++ library that came with the host compiler, if one did. */
    VEC(struct tool *) host_tools, gpu_tools;
    const char *gpu_name, *gpu_version;
    const char *device_libraries; /* A folder. */
    struct strings header_dirs;
    bool cxx;
};

/* One part of what a call prints: that of a pass, of a step, or else of the driver itself. */
struct speaker {
    const struct pass *pass;
    const struct step *step;
    struct printed printed;
};

struct plan {
    const struct call *call;
    struct arena *arena;
    struct roots roots;
    struct snapshot *snapshot; /* The state in which the call found each file. */
    struct trace *trace;       /* The files that the plan itself depends on. */

    VEC(struct pass *) passes;
    VEC(struct step *) steps;
    VEC(struct speaker) transcript; /* In the order in which the driver would print. */
    struct strings notes;           /* Whatever else decides the result. */
    struct strings relaxed; /* The libraries that its tools load, whose contents are in no key. */
    const char *output, *depfile;
    const char *asked_depfile;  /* The one that an opaque step's options ask for. */
    const char *opaque_because; /* Why the plan has an opaque step. */
    bool is_fleeting; /* It may follow the GPUs or a script, so each call makes it anew. */

    struct toolchain toolchain;
    struct fingerprint fingerprint;

    /* Optional. Does what the driver itself would do between the passes and the steps. */
    bool (*after_passes)(const struct plan *plan, const struct observations *observations,
                         struct error *err);
    const void *driver_data;
};

struct step *plan_add_step(struct arena *arena, struct plan *plan, const char *tool,
                           const struct command *command);
struct pass *plan_add_pass(struct arena *arena, struct plan *plan, const struct command *command,
                           const char *text);
void plan_add_printed(struct arena *arena, struct plan *plan, struct bytes out, struct bytes err);

/* Names what is compiled, alike in every checkout and after every edit. */
const char *plan_unit_name(const struct plan *plan);
/* False if it has no source, or that cannot be read. */
MUST_CHECK bool plan_source_digest(const struct plan *plan, struct digest *digest);
const char *plan_scratch_path(const struct plan *plan, const char *name);
const char *plan_temporary_dir(const struct plan *plan); /* TMPDIR for every tool. */
bool plan_in_scratch(const struct plan *plan, const char *path);
/* Whether the path is the plan's output or, unless `step` is NULL, one of that step's. */
bool plan_is_output(const struct plan *plan, const struct step *step, const char *path);
