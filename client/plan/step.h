/* A step is one run of one tool, and the unit that is cached. */
#pragma once

#include "client/plan/pass.h"
#include "client/plan/tool.h"

struct driver;
struct plan;
struct planner;
struct step;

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
    BIND_VERBATIM = 1 << 3,    /* Every path of the command as it is, and the directory. */
    BIND_TIMES = 1 << 4,       /* The headers' modification times. */
    BIND_SOURCE_TIME = 1 << 5, /* With that, the source's own. */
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

/* A step's arguments, by their part in its key. See keys/step_key.c. */
struct step_options {
    struct strings keyed, macros, search, naming, styling, debug_files;
    struct strings parts;        /* Those of `keyed` that say where a part of the toolchain lies. */
    const char *debug_directory; /* NULL if debug information has the real one. */
    VEC(struct prefix_map) maps;
};

struct step_traits {
    bool opaque; /* A whole driver, known only by what it is seen to do. */
    bool local_only;
    bool native;             /* Its driver asks this machine's processor. */
    bool varies;             /* Its output has random parts. */
    bool follows_layout;     /* Its output follows its own addresses; see drivers/repeatable.h. */
    bool removes_on_failure; /* The driver would delete the outputs of a failed run. */
    bool ends_driver;     /* If it finds an error, the driver adds nothing, and exits as it did. */
    bool spells_types;    /* Its compiler names a type without a name by the path of its file. */
    bool names_root;      /* One of its inputs was made from the project's absolute path. */
    bool search_is_shown; /* Its search options have no effect that the text does not show. */
    /* Why it runs code that can read the clock or any variable unseen, or NULL. */
    const char *foreign_code;
};

/* How a step's front end can run alone. See run/cutoff.h. */
struct probe_plan {
    struct strings options;     /* With these, the command writes its intermediate form */
    const char *product;        /* in place of this output, which the back end makes. */
    const char *dropped_option; /* One that would contradict them, or NULL. */
    /* Sums up all that decides the back end's work. If NULL, that is the form as it stands. */
    bool (*digest_form)(const struct step *step, const char *form, struct digest *digest);

    /* One of these says what a real run has spent in the back end. */
    const char *front_end_file; /* Its time tells when the front end was done. */
    uint64_t (*guess_back_end_ms)(const struct step *step, uint64_t run_ms, struct bytes messages);
};

/* What only a step's driver knows how to do. Each may be NULL. */
struct step_hooks {
    /* Set if the command is a wrapper. Adds the steps of a compile that it starts to the plan. */
    bool (*plan_started)(struct planner *planner, const struct step *step,
                         const struct command *started, struct error *err);
    /* Completes the step's own copy, once the passes have run. */
    void (*complete)(const struct plan *plan, const struct observations *observations,
                     struct step *step);
    /* After a run, makes the outputs depend on the key alone. */
    bool (*normalise)(const struct plan *plan, const struct step *step, struct error *err);
    /* After a run or a hit, may change that copy and ask for it once more. */
    bool (*retry)(const struct plan *plan, struct step *step, bool *repeat, struct error *err);
    /* False unless equal intermediate forms are known to give this step equal products. */
    bool (*probe)(const struct plan *plan, const struct step *step, struct probe_plan *probe);
    /* How a string looks in the outputs, where that is not as it is. */
    const char *(*encode)(struct arena *arena, const char *text);
};

struct step {
    const char *tool, *arch; /* As the log shows them. `arch` is empty for a host step. */
    struct command command;
    const char *source; /* As the command spells it, if it names one. */
    struct pass *pass;  /* Whose text describes its sources, if there is one. */
    VEC(struct tool *) tools;
    VEC(struct plan_file *) inputs, outputs;
    const char *depfile;
    const char *precompiled;     /* A precompiled header that the command names. */
    const struct driver *driver; /* Which planned it. */
    struct trace *driver_trace;  /* What the command, being a driver, reads in order to plan. */

    struct step_options options;
    unsigned binds;       /* BIND_* */
    const char *bound_by; /* The option or built-in behind `binds`. */
    struct step_traits traits;
    struct step_hooks hooks;

    /* A plan's step stays as it is. The one that is keyed and run is a copy, which has this. */
    struct preprocessed *text;
};

struct plan_file *plan_new_file(struct arena *arena, const char *path);
struct plan_file *step_add_output(struct arena *arena, struct step *step, const char *path);
void step_add_input(struct arena *arena, struct step *step, struct plan_file *file);
void step_bind(struct step *step, unsigned binds, const char *option);
bool step_compiles_sources(const struct step *step); /* And has a pass for the sake of its key. */
bool step_has_tool(const struct step *step, const char *path); /* As a program or a library. */
/* `path` as the step's prefix maps of one kind leave it, or NULL where compilers would disagree. */
const char *step_map_path(struct arena *arena, const struct step *step, unsigned kind,
                          const char *path);
