/* How many cores and how much memory there are for this process, and how much a process uses. A
 * container's limits are those of its control group, in version 1 or 2. */
#pragma once

#include "common/arena.h"

#include <sys/types.h>

struct resources {
    unsigned cores; /* A quota is rounded up. */
    uint64_t memory;
};

struct resources resources_available(void);
/* Lowers `limits` to those of the groups in `membership`, which is as /proc/self/cgroup has it, and
 * of the groups above them. `mounts` is normally /sys/fs/cgroup. */
void resources_apply_cgroups(struct resources *limits, const char *membership, const char *mounts);

struct tree_usage {
    uint64_t memory; /* Resident and private: what is mapped from files does not count. */
    bool stopped;    /* One of the processes is, by a signal or a debugger. */
};

struct tree_usage resources_used_by(pid_t pid); /* With all of its descendants. */
/* Adds the numbers of a process's children. All of these are names in /proc. */
void resources_add_children(struct arena *arena, const char *process, struct strings *processes);
