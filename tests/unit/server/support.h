/* Real daemons for the tests, and clients of both protocols. A failure in here fails the test. */
#pragma once

#include "common/clock.h"
#include "common/file.h"
#include "common/process.h"
#include "common/text.h"
#include "common/tokens.h"
#include "proto/remote/remote.h"
#include "proto/rpc/client.h"
#include "proto/wire/methods.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include <cmocka.h>
#include <cubby.pb-c.h>

enum {
    KIB = 1024,
    MIB = 1024 * 1024,
    PATIENCE_MS = 30 * 1000,
};

/* Waits for a state, not for a time. */
#define EVENTUALLY(condition)                                                                      \
    for (int64_t until = clock_steady_ms() + PATIENCE_MS; !(condition); clock_sleep_ms(10))        \
    assert_true(clock_steady_ms() < until)

#define ASSERT_ERROR(world, expected, words)                                                       \
    do {                                                                                           \
        if ((world)->err.code != (expected) || !strstr((world)->err.message, words))               \
            fail_msg("error %d: %s", (world)->err.code, (world)->err.message);                     \
    } while (0)

#define TEST(name) cmocka_unit_test_setup_teardown(name, world_set_up, world_tear_down)

struct daemon {
    pid_t pid;
    const char *dir, *log, *url;
};

struct world {
    struct arena arena;
    const char *dir;
    struct error err;
    struct wait_limit wait;
    VEC(struct daemon *) daemons;
    VEC(struct remote *) remotes;
    VEC(int) descriptors;
};

int world_set_up(void **state);
/* Fails unless every daemon ends with 0, which includes the sanitizers' verdicts. */
int world_tear_down(void **state);
const char *world_path(struct world *world, const char *name);
struct bytes noise(struct world *world, uint64_t seed, size_t size); /* Does not compress. */
int file_holding(struct world *world, struct bytes data);
void damage_blob(struct world *world, const char *store_dir, const struct digest *digest);

/* Returns the path of a file in which each one's token is its name. */
const char *write_tokens(struct world *world, const struct identity *people, size_t count);

/* `name` is the daemon's folder in the world. Both return once it serves. */
struct daemon *start_server(struct world *world, const char *name, const char *const *flags);
struct daemon *start_local(struct world *world, const char *name);
int daemon_wait(struct daemon *daemon); /* Returns its exit code. */
size_t daemon_log_count(const struct daemon *daemon, const char *words);
long daemon_memory_mib(const struct daemon *daemon, const char *field); /* Such as "VmRSS:". */

/* The local protocol. `session` may be NULL. */
int local_connect(struct world *world, const struct daemon *daemon, const Local__Session *session);
/* Copies the reply's error to the world's. */
Local__Reply *local_call(struct world *world, int fd, Local__Request *request, int passed);
Local__Reply *local_simple(struct world *world, int fd, Local__Request__CallCase call);
Local__Blob *inlined_blob(struct world *world, struct bytes data);
Local__Entry *entry_new(struct world *world, Local__Kind kind, const char *body);
void entry_add(struct world *world, Local__Entry *entry, const char *name, struct bytes data);
Local__Put *put_message(struct world *world, const char *key, Local__Entry *entry);
bool local_put(struct world *world, int fd, const char *key, Local__Entry *entry);
Local__Reply *local_get(struct world *world, int fd, const char *key, bool shared, uint64_t limit);
const char *body_of(struct world *world, const Local__Reply *reply); /* "miss" without an entry. */
void assert_fetched(struct world *world, const Local__Reply *reply, const Local__Entry *entry);
uint64_t local_counter(struct world *world, int fd, const char *name);

/* REAPI. `token` and `instance` may be NULL. */
struct remote *connect_to(struct world *world, const struct daemon *server, const char *token,
                          const char *instance);
void *call(struct world *world, struct remote *remote, const char *method, const void *request,
           const ProtobufCMessageDescriptor *reply_type);
struct digest upload(struct world *world, struct remote *remote, struct bytes data);
bool has_blob(struct world *world, struct remote *remote, const struct digest *digest);
/* For a sink that hands every piece to its context. */
void *sink_open_context(void *context, const struct digest *digest, bool zstd, struct error *err);
bool sink_close_unchecked(void *blob, bool all_written, struct error *err);
/* "missing" if it cannot be read. */
struct bytes download(struct world *world, struct remote *remote, const Reapi__Digest *digest);
const Cubby__StatusResponse *server_status(struct world *world, struct remote *remote);
/* A result with one output file, which this uploads. */
Reapi__ActionResult *result_with(struct world *world, struct remote *remote, const char *path,
                                 const char *contents);
bool put_result(struct world *world, struct remote *remote, const char *key,
                const Reapi__ActionResult *result);
/* The first output's contents, or "miss". */
const char *get_result(struct world *world, struct remote *remote, const char *key);

/* An action under construction. It runs a shell script. */
struct plan {
    Reapi__Action action;
    Reapi__Command command;
    Reapi__Directory root;
};

struct plan *plan_new(struct world *world, const char *script, const char *const *outputs);
void folder_add_file(struct world *world, struct remote *remote, Reapi__Directory *folder,
                     const char *name, struct bytes data);
void folder_add_folder(struct world *world, struct remote *remote, Reapi__Directory *folder,
                       const char *name, const Reapi__Directory *child);
void folder_add_link(struct world *world, Reapi__Directory *folder, const char *name,
                     const char *target);
struct digest plan_upload(struct world *world, struct remote *remote, struct plan *plan);
/* NULL, with the world's error set, unless the action ran to its end. */
Reapi__ExecuteResponse *plan_run(struct world *world, struct remote *remote, struct plan *plan);
const char *stdout_of(struct world *world, struct remote *remote,
                      const Reapi__ExecuteResponse *response);
