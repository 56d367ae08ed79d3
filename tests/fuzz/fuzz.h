/* A fuzz target feeds one input to a parser, and aborts if a promise of that parser is broken. The
 * client's and the server's targets are two programs, and FUZZ_TARGET chooses among a program's.
 *
 * Inputs name paths. So a target runs in a temporary folder, and can open nothing outside it. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

/* Splits an input into parts, for a parser that reads several texts or messages. */
#define FUZZ_SEPARATOR "\n%%%%\n"

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

struct fuzz {
    struct arena arena;
    const char *dir; /* The current folder. What a target leaves there stays for the next input. */
    struct bytes whole;
    VEC(struct bytes) parts; /* At least one. No NUL follows them, so overruns are seen. */
    size_t taken;
};

struct fuzz_target {
    const char *name;
    void (*run)(struct fuzz *fuzz);
};

extern const struct fuzz_target fuzz_targets[]; /* Ends with a zeroed one. */

struct fuzz *fuzz_current(void); /* For the functions that stand in for the product's. */
bool fuzz_has_more(const struct fuzz *fuzz);
struct bytes fuzz_take(struct fuzz *fuzz); /* The next part; empty after the last. */
const char *fuzz_take_text(struct fuzz *fuzz);
void fuzz_write(const char *path, struct bytes data);
int fuzz_file(struct bytes data); /* A file in memory, at its start. */
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* libFuzzer's entry points, which replay.c also calls. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
