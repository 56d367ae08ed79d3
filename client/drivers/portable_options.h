/* The options that are known to ignore where the sources, the outputs and the directory are. Any
 * other option may select files by path or record one, so its step is bound to its paths. A word
 * that is no option counts as the value of the one before it. */
#pragma once

#include <stdbool.h>

bool portable_cc_option(const char *word);   /* Of cc1, as and clang -cc1. */
bool portable_target(const char *triple);    /* clang's. */
bool portable_llvm_option(const char *word); /* After -mllvm. */
bool portable_edg_option(const char *word);  /* Of cudafe++ and cicc. */
