/* The commands of cubbyctl. */
#pragma once

#include "client/ctl/ctl.h"

typedef bool ctl_command_fn(struct ctl *ctl, struct error *err);

ctl_command_fn cmd_status, cmd_run, cmd_token_add, cmd_token_list, cmd_token_remove;
ctl_command_fn cmd_key_new, cmd_key_show;
ctl_command_fn cmd_overview, cmd_runners, cmd_reports, cmd_report, cmd_show, cmd_entries,
    cmd_fetches, cmd_log;
ctl_command_fn cmd_quarantine, cmd_release, cmd_audit, cmd_rebuild, cmd_revoke, cmd_resolve;

enum {
    MAX_OPTIONS = 20,
    MAX_EXAMPLES = 5,
};

struct command {
    const char *name[2];
    const char *usage, *help;
    const char *details; /* For the command's own help. May be NULL. */
    const char *examples[MAX_EXAMPLES];
    const char *options[MAX_OPTIONS];
    struct {
        size_t least, most;
    } words; /* Beside the options. */
    ctl_command_fn *run;
};

extern const struct command ctl_commands[]; /* The last one has no name. */
