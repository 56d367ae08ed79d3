/* A function that can fail returns false and fills a `struct error` with a code for programs and a
 * message for people. An error needs no release, and NULL is accepted where nobody will read it. */
#pragma once

#include "common/mem.h"

/* The numbers travel over the local socket: add at the end. */
enum error_code {
    ERR_NONE,
    ERR_IO,
    ERR_NOT_FOUND,
    ERR_INVALID,     /* The caller's input is malformed. */
    ERR_CORRUPT,     /* Stored or received data fails its check. */
    ERR_UNSUPPORTED, /* Understood, but not handled. */
    ERR_UNAVAILABLE, /* A peer cannot be reached, or did not answer in time. */
    ERR_DENIED,
    ERR_LIMIT,
    ERR_CANCELLED,
    ERR_FAILED,   /* A program that was run reported failure. */
    ERR_CONFLICT, /* Someone else has written it meanwhile. */
};

struct error {
    enum error_code code;
    char message[512]; /* Longer messages are cut. */
    unsigned detail;   /* A finer reason, in the terms of whoever set it. Otherwise 0. */
};

PRINTF(3, 4) void error_set(struct error *err, enum error_code code, const char *format, ...);
/* Takes the code from errno, and appends its text. */
PRINTF(2, 3) void error_set_errno(struct error *err, const char *format, ...);
/* Puts "context: " before the message. */
PRINTF(2, 3) void error_prefix(struct error *err, const char *format, ...);

/* These are false, so that a failure is one statement: `return FAIL(err, ERR_INVALID, "...")`. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_ERRNO(...) (error_set_errno(__VA_ARGS__), false)
#define FAIL_IN(...) (error_prefix(__VA_ARGS__), false)
