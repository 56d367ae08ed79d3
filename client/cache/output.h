/* The output of a whole compile: its files and messages, with this call's own paths. */
#pragma once

#include "client/cache/inputs.h"
#include "client/cache/result.h"

struct output {
    struct result result;
    const char *source;      /* Absolute. */
    const char *root;        /* The project's. */
    struct digest key;       /* Names the result in logs. */
    struct digest local_key; /* That of the direct hit, if there is one. Else the same. */
    struct ancestry ancestry;
    const Entry__DirectHit *direct; /* If it comes from one. */
};

struct output output_new(const struct plan *plan);
/* Adds the file that lies at `path`. `blob` is its contents, or NULL to store them now. */
MUST_CHECK bool output_add_file(struct output *output, struct daemon *daemon, const char *path,
                                Local__Blob *blob, struct error *err);
/* Once the steps have written the files. If one cannot be stored, `inputs` says so. */
struct output output_of_steps(const struct plan *plan, struct daemon *daemon,
                              const struct step_results *results, struct printed printed,
                              struct inputs *inputs);
struct printed output_printed(const struct output *output);
