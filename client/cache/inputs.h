/* All that a whole compile depends on beyond its plan, and what that rules out. */
#pragma once

#include "client/cache/step_result.h"
#include "client/observe/observer.h"

struct inputs {
    struct trace *files; /* What passes and steps read or sought. */
    struct dependencies others;
    bool dated;             /* The date or time reaches the text. */
    bool timed;             /* The files' times matter. */
    bool preprocess_again;  /* The text follows more than the files' contents. */
    bool unobserved;        /* A script or an unknown program took part. */
    const char *unstorable; /* Why the result may not be stored, or NULL. */
};

struct inputs inputs_of_steps(struct observer *observer, const struct plan *plan,
                              const struct observations *observations,
                              const struct step_results *results);
/* After a hit of the manifest, whose key covered `met`. */
struct inputs inputs_of_manifest(struct observer *observer, const struct plan *plan,
                                 const struct dependencies *met);
void inputs_rule_out(struct inputs *inputs, const char *why); /* The first reason stays. */
/* As the manifest lists them. */
struct dependencies inputs_list(const struct plan *plan, const struct inputs *inputs);
