/* The dashboard's files, which embed.cmake compiles in from site/. */
#pragma once

#include "common/buf.h"

struct site_file {
    const char *name, *type;
    struct bytes contents;
};

extern const struct site_file site_files[]; /* The last one has no name. */
