/* A compromised build machine, for the tests of poisoning. It stands between `cubby` and its
 * daemon, and alters results on their way to the store.
 *
 *   forge swap TOOLS FILE COMMAND...   results of these tools (with commas; "manifest" for the
 *                                      whole compile) get FILE as their main output
 *   forge rekey FROM TO COMMAND...     what belongs under the key FROM is filed under TO
 *
 * With FORGE_AS_NOTE set, the swapped results are filed as notes. With FORGE_AS_OLD set, every
 * result states key version 1. With FORGE_AS_VARYING set, the swapped results claim to vary. */
#include "common/file.h"
#include "common/process.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/wire/frame.h"
#include "proto/wire/message.h"

#include <entry.pb-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct forgery {
    const char *daemon_dir;
    int listener;
    struct strings tools;
    struct buf contents;
    struct digest from, to;
};

static int socket_in(const char *dir, bool listening)
{
    struct sockaddr_un address;
    AUTO_CLOSE int through = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!frame_address(dir, &address, &through, NULL) ||
        (listening ? bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, 64)
                   : connect(fd, (struct sockaddr *)&address, sizeof address))) {
        perror(dir);
        _exit(99);
    }
    return fd;
}

static void rekey(const struct forgery *forgery, ProtobufCBinaryData key)
{
    if (key.len == HASH_SIZE && memcmp(key.data, forgery->from.hash, HASH_SIZE) == 0)
        memcpy(key.data, forgery->to.hash, HASH_SIZE);
}

static void state_old_keys(struct arena *arena, Local__Entry *entry)
{
    Entry__Result *result =
        message_unpack(arena, &entry__result__descriptor, field_bytes(entry->body), NULL);
    result->key_version = 1;
    entry->body = field_of(message_bytes(arena, &result->base));
}

/* cicc's PTX comes after its stub. */
static size_t main_output(const Local__Entry *entry)
{
    return text_equal(entry->tool, "cicc") ? entry->n_files - 1 : 0;
}

static void alter(const struct forgery *forgery, struct arena *arena, Local__Request *request)
{
    for (size_t i = 0;
         request->call_case == LOCAL__REQUEST__CALL_PUBLISH && i < request->publish->n_keys; i++)
        rekey(forgery, request->publish->keys[i]);
    if (request->call_case != LOCAL__REQUEST__CALL_PUT)
        return;
    Local__Entry *entry = request->put->entry;
    rekey(forgery, request->put->key);
    if (entry->kind == LOCAL__KIND__KIND_RESULT && getenv("FORGE_AS_OLD"))
        state_old_keys(arena, entry);
    if (entry->kind != LOCAL__KIND__KIND_RESULT ||
        !strings_have(&forgery->tools, *entry->tool ? entry->tool : "manifest"))
        return;
    if (getenv("FORGE_AS_NOTE"))
        entry->kind = LOCAL__KIND__KIND_NOTE;
    entry->varies |= getenv("FORGE_AS_VARYING") != NULL;
    struct digest digest = digest_of(buf_bytes(&forgery->contents));
    Local__Blob *blob = entry->files[main_output(entry)]->blob = local_blob_of(arena, &digest);
    blob->inlined = true;
    blob->data = field_of(buf_bytes(&forgery->contents));
}

static bool pass(const struct forgery *forgery, int from, int to,
                 const ProtobufCMessageDescriptor *type)
{
    AUTO(arena) arena = {0};
    AUTO(buf) body = {0};
    AUTO_CLOSE int passed = -1;
    void *message = frame_receive(from, &body, &passed, NULL)
                        ? message_unpack(&arena, type, buf_bytes(&body), NULL)
                        : NULL;
    if (message && type == &local__request__descriptor)
        alter(forgery, &arena, message);
    return message && frame_send(to, message, passed, NULL);
}

static void *serve(void *context)
{
    const struct forgery *forgery = context;
    pthread_detach(pthread_self());
    AUTO_CLOSE int caller = accept4(forgery->listener, NULL, NULL, SOCK_CLOEXEC);
    pthread_t next;
    if (!thread_start(&next, serve, context, NULL))
        _exit(99);
    AUTO_CLOSE int daemon = socket_in(forgery->daemon_dir, false);
    while (pass(forgery, caller, daemon, &local__request__descriptor) &&
           pass(forgery, daemon, caller, &local__reply__descriptor)) {
    }
    return NULL;
}

int main(int argc, char **argv)
{
    struct arena arena = {0};
    struct forgery forgery = {.daemon_dir = getenv("CUBBY_DIR")};
    if (argc < 5 || !forgery.daemon_dir)
        return 99;
    if (text_equal(argv[1], "swap"))
        forgery.tools = strings_split(&arena, argv[2], ',');
    if (forgery.tools.count ? !file_read(argv[3], &forgery.contents, NULL)
                            : !digest_parse(&forgery.from, bytes_of(argv[2]), 0, NULL) ||
                                  !digest_parse(&forgery.to, bytes_of(argv[3]), 0, NULL))
        _exit(99);
    const char *dir = mkdtemp(arena_printf(&arena, "%s/forge-XXXXXX", forgery.daemon_dir));
    pthread_t first;
    if (!dir || setenv("CUBBY_DIR", dir, 1) != 0)
        _exit(99);
    forgery.listener = socket_in(dir, true);
    struct process_spec spec = {.program = process_find(&arena, argv[4], getenv("PATH")),
                                .argv = (const char *const *)argv + 4,
                                .env = (const char *const *)environ,
                                .stdio = {0, 1, 2}};
    pid_t pid = 0;
    _exit(thread_start(&first, serve, &forgery, NULL) && process_start(&spec, &pid, NULL)
              ? process_exit_code(process_wait(pid))
              : 99);
}
