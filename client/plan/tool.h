/* A tool is a program together with the shared libraries that its loader would choose. */
#pragma once

#include "client/base/settings.h"
#include "client/observe/trace.h"

struct tool {
    const char *path;
    bool script;
    struct digest digest; /* Of its contents and its libraries', wherever they lie. */
    struct trace *trace;  /* What starting it reads and looks for. */
};

/* Whether `relax` can keep a library of this name out of keys. */
bool tool_is_system_library(const char *path);
