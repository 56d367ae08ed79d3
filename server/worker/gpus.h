/* The GPUs of this machine, as the device files that an action needs to use them. */
#pragma once

#include "common/arena.h"

struct gpus {
    struct strings devices; /* All that match the patterns, control devices included. */
    struct strings names;   /* One for each GPU, for people. */
};

struct gpus gpus_find(struct arena *arena, const struct strings *patterns);
