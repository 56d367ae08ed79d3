/* A plan is what a compiler driver would run for one call: passes that preprocess, and steps that
 * are cached. Steps are linked by the files that they name. Drivers fill it in; client/steps/ runs
 * it without knowing any compiler. */
#pragma once

#include "client/cache/ancestry.h"
#include "client/call.h"
#include "client/keys/unit_text.h"
#include "client/observe/trace.h"

struct build;
struct driver;
struct tool;

/* What a tool printed. */
struct printed {
    struct bytes out, err;
};

/* A pass writes preprocessed text. It always runs here, and is never cached. */
struct pass {
    struct command command;
    const char *text;
    const char *depfile; /* A scratch file with the dependencies that its step would write. */
    const char *outlined, *outline; /* If set, see client/steps/outline.h. */
    bool shadow;                    /* Its step compiles the sources, not the text. */
    bool wrapped;        /* Its program is no compiler that Cubby knows, so it is not observed. */
    bool resolves_paths; /* It opens system headers by their resolved paths, as gcc does. */
    bool deferred;       /* It reads its step's inputs, so it runs with that step. */

    struct trace *trace;
    struct unit_text unit;
    bool hooked;            /* See client/observe/hooked.h. */
    bool dated;             /* Its tool asked for the date or time. */
    unsigned directives;    /* DIRECTIVES_*, of all its sources. */
    struct command started; /* By a wrapped pass: the compiler, if one was seen. */
    struct printed printed;
};

struct plan_file {
    const char *path;
    struct step *producer;        /* NULL for a source. */
    const struct plan_file *same; /* It is this other file under a second name. */
    bool marked;                  /* Text whose line markers name the sources. */
    bool unwanted;                /* Nothing reads it. */
};

/* What of the sources' location can reach a step's output. */
enum {
    BIND_DEBUG = 1 << 0, /* File names and the directory, after the maps for debug information. */
    BIND_MACRO = 1 << 1, /* File names, after the maps for macros. */
    BIND_NAMES = 1 << 2, /* File names as they are. */
    BIND_VERBATIM = 1 << 3, /* Every path of the command as it is, and the directory. */
    BIND_TIMES = 1 << 4,    /* The sources' modification times. */
};

enum {
    MAP_DEBUG = 1 << 0,
    MAP_MACRO = 1 << 1,
    MAP_ASSEMBLER = 1 << 2, /* Applies to what the compiler has mapped already. */
};

struct prefix_map {
    const char *from, *to;
    unsigned applies; /* MAP_* */
};

enum step_outcome {
    STEP_PENDING,
    STEP_HIT,
    STEP_REMOTE,
    STEP_LOCAL
};

struct step {
    const char *tool, *arch; /* As the log shows them. `arch` is empty for a host step. */
    struct command command;
    const char *source; /* As the command spells it, if it names one. */
    struct pass *pass;  /* The text that describes its sources, if there is one. */
    VEC(struct tool *) tools;
    VEC(struct plan_file *) inputs, outputs;
    const char *depfile;
    const struct driver *driver; /* Which planned it. */
    struct trace *driver_trace;  /* What the command, being a driver, reads in order to plan. */

    /* Its arguments, by their part in the key. See client/keys/step_key.c. */
    struct strings keyed, macros, search, naming, styling, directories;
    VEC(struct prefix_map) maps;
    unsigned binds;       /* BIND_* */
    const char *bound_by; /* The option behind `binds`. */
    bool spells_types;    /* Its compiler names a type without a name by the path of its file. */
    bool loads_plugin;
    bool opaque; /* A whole driver, known only by what it is seen to do. */
    bool local_only;
    bool native;             /* Its driver asks this machine's processor. */
    bool varies;             /* Its output has random parts. */
    bool follows_layout;     /* Its output follows its own addresses; see steps/repeatable.h. */
    bool repeatable;         /* Those were fixed in its run. */
    bool removes_on_failure; /* The driver would delete the outputs of a failed run. */

    /* Set if the command is a wrapper. Adds the steps of a compile that it starts to the plan. */
    bool (*plan_started)(struct build *build, const struct step *step,
                         const struct command *started, struct error *err);
    /* Optional. After a run, makes the outputs depend on the key alone. */
    bool (*polish)(struct build *build, struct step *step, struct error *err);
    /* Optional. After a run or a hit, may change the step and ask for it once more. */
    bool (*again)(struct build *build, struct step *step, bool *repeat, struct error *err);

    enum step_outcome outcome;
    int status; /* Of a run that failed. */
    struct printed printed;
    struct strings side_files;
    uint64_t cost_ms;
    struct digest key;
    struct ancestry ancestry;
};

/* What the drivers found out, for the fingerprint. */
struct toolchain {
    const char *target, *host_version;
    VEC(struct tool *) host_tools, gpu_tools;
    const char *gpu_name, *gpu_version;
    const char *device_libraries; /* A folder. */
    struct strings header_dirs;
    bool cxx;
};

struct plan {
    VEC(struct pass *) passes;
    VEC(struct step *) steps;
    VEC(struct printed *) transcript; /* In the order in which the driver would print. */
    struct strings notes;             /* Whatever else decides the result. */
    const char *output, *depfile;
    const char *asked_depfile; /* The one that an opaque step's options ask for. */
    struct toolchain toolchain;

    /* Optional. Runs between the passes and the steps. */
    bool (*preprocessed)(struct build *build, struct error *err);
    void *driver_data;
};

struct step *plan_add_step(struct arena *arena, struct plan *plan, const char *tool,
                           const struct command *command);
struct pass *plan_add_pass(struct arena *arena, struct plan *plan, const struct command *command,
                           const char *text);
void plan_add_printed(struct arena *arena, struct plan *plan, struct bytes out, struct bytes err);
struct plan_file *plan_new_file(struct arena *arena, const char *path);
struct plan_file *step_add_output(struct arena *arena, struct step *step, const char *path);
void step_add_input(struct arena *arena, struct step *step, struct plan_file *file);
void step_bind(struct step *step, unsigned binds, const char *option);
/* `path` as the step's prefix maps of one kind leave it, or NULL where compilers would disagree. */
const char *step_map_path(struct arena *arena, const struct step *step, unsigned kind,
                          const char *path);
