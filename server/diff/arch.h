/* Names of GPU architectures, as their compilers spell them. */
#pragma once

#include "server/diff/object.h"

#define ARCH_HOST "host"
#define ARCH_UNKNOWN "unknown"

const char *arch_of_object(struct arena *arena, const struct elf_object *object);
const char *arch_of_ptx(struct arena *arena, struct bytes text); /* NULL if it is not PTX. */
/* From a bundle's entry, such as "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+". */
const char *arch_of_target(struct arena *arena, struct bytes target);
/* A name that a file gives, if it is short and plain. Otherwise ARCH_UNKNOWN. */
const char *arch_checked(struct arena *arena, struct bytes name);
