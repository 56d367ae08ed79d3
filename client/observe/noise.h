/* The paths that are not ordinary inputs. docs/keys.md lists them for users. */
#pragma once

#include <stdbool.h>

enum path_class {
    PATH_ORDINARY,
    PATH_AMBIENT,  /* Locale data and the like. Travels to a worker, but is in no key. */
    PATH_KERNEL,   /* Says nothing about the compile: /dev/null, /proc/self/maps. */
    PATH_HARDWARE, /* Describes this machine's processors. */
    PATH_STREAM,   /* One of the caller's descriptors, which can be read only once. */
};

enum path_class path_classify(const char *path);
/* The C library reads such a file when a program turns a time into a date. */
bool path_is_time_zone(const char *path);
