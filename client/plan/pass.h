/* A pass writes preprocessed text. It always runs here, and is never cached. */
#pragma once

#include "client/observe/run.h"
#include "client/plan/unit_text.h"

/* What a tool printed. */
struct printed {
    struct bytes out, err;
};

struct pass {
    struct command command;
    const char *text;
    const char *depfile; /* A scratch file with the dependencies that its step would write. */
    const char *generated, *directives_file; /* If set, see plan/generated.h. */
    bool for_key_only;                       /* Its step compiles the sources, not the text. */
    bool wrapped;          /* Its program is no compiler that Cubby knows, so it is not observed. */
    bool resolves_paths;   /* It opens system headers by their resolved paths, as gcc does. */
    bool may_hook;         /* See observe/hooked.h. */
    const struct run *ran; /* Set if it had to run for the sake of the plan. */
};

/* What a pass showed when it ran. */
struct preprocessed {
    const struct pass *pass;
    struct trace *trace; /* NULL until then. */
    struct unit_text unit;
    struct printed printed;
    int64_t ready_ms, started_ms, done_ms; /* Steady times. It has a slot from the second on. */
    uint64_t peak_bytes;
    unsigned directives; /* DIRECTIVES_*, of all its sources. */
    bool hooked;         /* The hook served it. */
    bool dated;          /* Its tool asked for the date or time. */
    bool names_root;     /* It holds only where the project's folders are as they are here. */
    bool needs_layout;   /* Or at least, only where they lie within each other as they do here. */
    const char *unstorable; /* Why nothing that rests on it may be stored. */
};

/* One for each pass of a plan, in its order. */
struct observations {
    struct preprocessed **items;
    size_t count, capacity;
};

struct preprocessed *observations_add(struct arena *arena, struct observations *observations,
                                      const struct pass *pass);
struct preprocessed *observations_of(const struct observations *observations,
                                     const struct pass *pass); /* NULL for no pass. */
