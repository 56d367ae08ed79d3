/* The sub-commands of `cubby`. Each gathers its answer as JSON, and has a way to show it to
 * people. */
#pragma once

#include "client/daemon/daemon.h"

#include <jansson.h>

struct request {
    struct call *call;
    struct daemon daemon;
    const char *const *args; /* After the name, without --json. */
    bool as_json;
    struct buf text; /* If a command has no show(), it writes what to print here. */
    int exit_code;
};

struct subcommand {
    const char *name, *arguments, *summary;
    const char *details, *examples[3]; /* For its --help. */
    const char *option;   /* A pattern for those that it has besides --json, or NULL. */
    size_t fewest, most;  /* Arguments. With SIZE_MAX they are a compiler's, and stay as typed. */
    bool checks_settings; /* Its answer says what is wrong with them. */
    /* NULL on failure. A command that fails with an answer to show sets `exit_code`, and may give
     * the cause in `err`. */
    json_t *(*gather)(struct request *request, struct error *err);
    void (*show)(json_t *answer, struct buf *out);
};

extern const struct subcommand command_stats, command_explain, command_fingerprint, command_doctor,
    command_config, command_summary, command_start, command_stop, command_report, command_clear,
    command_export, command_import;

const struct subcommand *command_named(const char *name); /* NULL if it is none. */
int command_run(const struct subcommand *command, struct call *call, const char *const *args);
void command_print_help(FILE *stream);
/* Prints why `option` is refused, with the way to do the same if it is ccache's or sccache's. */
int command_refuse_option(const char *option);

/* For show(): a string field made printable, and a number field. */
void show_text(struct buf *out, const json_t *object, const char *field);
uint64_t show_number(const json_t *object, const char *field);

/* What `stats` and `stop` both say of the uploads that wait, and of the remote's last error. */
json_t *uploads_json(const Local__Status *status);
void show_uploads(struct buf *out, const json_t *uploads);
