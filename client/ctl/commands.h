/* The commands of cubbyctl. Each may set the exit code of a run that did not fail. */
#pragma once

#include "client/ctl/arguments.h"

typedef bool ctl_command_fn(const struct arguments *arguments, int *exit_code, struct error *err);

ctl_command_fn ctl_status, ctl_run, ctl_token_add, ctl_token_list, ctl_token_remove;
ctl_command_fn ctl_overview, ctl_reports, ctl_report, ctl_show, ctl_entries, ctl_fetches, ctl_log;
ctl_command_fn ctl_quarantine, ctl_release, ctl_audit, ctl_rebuild, ctl_revoke, ctl_resolve;

enum {
    MAX_OPTIONS = 10,
    MAX_EXAMPLES = 5,
};

struct command {
    const char *name[2];
    const char *usage, *help;
    const char *details; /* For the command's own help. May be NULL. */
    const char *examples[MAX_EXAMPLES];
    const char *options[MAX_OPTIONS];
    size_t least_words, most_words;
    ctl_command_fn *run;
};

extern const struct command ctl_commands[]; /* The last one has no name. */
