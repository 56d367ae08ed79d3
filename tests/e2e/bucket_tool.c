/* bucket_tool URL COMMAND... runs operations of proto/bucket/bucket.h on one open bucket, and
 * prints a line for each: "ok ..." or "CODE: MESSAGE". A command is one argument, such as "get
 * entries/ab max=10 cut". The variables NAMESPACE, TOKEN, HEADER, CA, CERTIFICATE, KEY and
 * TIMEOUT_MS stand for settings. With CANCEL_FILE, a request is cancelled once that file exists. */
#include "common/clock.h"
#include "common/config.h"
#include "common/process.h"
#include "common/text.h"
#include "common/url.h"
#include "proto/bucket/bucket.h"
#include "storage/store/blob_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct command {
    const struct bucket_kind *kind;
    struct bucket_op op;
    struct arena *arena;
    struct strings words;
    const char *name; /* The second word: an object's name, or a blob's file. */
    struct buf *out;
};

static const char *option(const struct command *command, const char *name)
{
    return env_get(&command->words, name);
}

/* Blobs come from, and go to, files in the store's format, so they are checked as in the daemon. */

static void *sink_open(void *path, const struct digest *digest, bool zstd, struct error *err)
{
    struct blob_writer *writer = xmalloc(sizeof *writer);
    if (!blob_writer_start(writer, path, digest, zstd ? ENCODING_ZSTD : ENCODING_PLAIN, err))
        abort();
    return writer;
}

static bool sink_write(void *writer, struct bytes piece, struct error *err)
{
    return blob_writer_add(writer, piece, err);
}

static bool sink_close(void *blob, bool all_written, struct error *err)
{
    struct blob_writer *writer = blob;
    bool kept =
        all_written && blob_writer_finish(writer, err) && atomic_file_commit(&writer->out, err);
    blob_writer_release(writer);
    free(writer);
    return kept;
}

static void *source_open(void *path, const struct digest *digest, bool zstd, struct error *err)
{
    struct blob_reader *reader = xmalloc(sizeof *reader);
    if (!blob_reader_start(reader, open(path, O_RDONLY), digest,
                           zstd ? ENCODING_ZSTD : ENCODING_PLAIN, err))
        abort();
    return reader;
}

static bool source_read(void *reader, char *out, size_t room, size_t *got, struct error *err)
{
    return blob_reader_read(reader, out, room, got, err);
}

static void source_close(void *reader)
{
    blob_reader_release(reader);
    free(reader);
}

static bool pack(const char *path, char *packed, const struct digest *digest, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    void *writer = sink_open(packed, digest, false, err);
    char piece[1 << 16];
    bool written = true;
    for (ssize_t got; written && (got = read(fd, piece, sizeof piece)) > 0;)
        written = sink_write(writer, (struct bytes){piece, (size_t)got}, err);
    return sink_close(writer, written, err);
}

/* put-blob FILE, get-blob FILE [plain], find-blob FILE [touch] */
static bool run_on_blob(const struct command *command, const char *verb)
{
    const struct bucket_op *op = &command->op;
    char *packed = arena_printf(command->arena, "%s.packed", command->name);
    struct digest digest;
    if (!digest_of_file(command->name, &digest, op->err))
        return false;
    if (text_equal(verb, "find-blob"))
        return command->kind->find_blob(op, &digest, strings_have(&command->words, "touch"));
    if (text_equal(verb, "put-blob"))
        return pack(command->name, packed, &digest, op->err) &&
               command->kind->put_blob(
                   op, &digest,
                   &(struct blob_source){source_open, source_read, source_close, packed});
    unlink(packed);
    struct blob_sink sink = {sink_open, sink_write, sink_close, packed,
                             !strings_have(&command->words, "plain")};
    return command->kind->get_blob(op, &digest, &sink) &&
           blob_file_check(open(packed, O_RDONLY), &digest, op->err);
}

/* get NAME [max=N] [cut] [unless=VERSION] [to=FILE] [version] [time] */
static bool run_get(const struct command *command)
{
    AUTO(object) object = {0};
    const char *max = option(command, "max"), *to = option(command, "to");
    struct object_get get = {command->name, max ? strtoull(max, NULL, 10) : 32 << 20,
                             strings_have(&command->words, "cut"), option(command, "unless")};
    if (!command->kind->get(&command->op, &get, &object))
        return false;
    if (strings_have(&command->words, "version"))
        buf_printf(command->out, " %s", object.version);
    else if (strings_have(&command->words, "time"))
        buf_printf(command->out, " %" PRId64, object.modified_ms / 1000);
    else if (object.data.size && !to)
        buf_printf(command->out, " %s", object.data.data);
    return !to || file_write(to, buf_bytes(&object.data), 0600, command->op.err);
}

/* put NAME [text=TEXT | from=FILE] [absent] [if=VERSION] [blob=FILE] */
static bool run_put(const struct command *command)
{
    AUTO(buf) data = {0};
    const char *text = option(command, "text"), *from = option(command, "from");
    const char *blob = option(command, "blob");
    struct digest digest;
    struct digests blobs = digests_one(&digest);
    buf_add_text(&data, text ? text : "");
    return (!from || file_read(from, &data, command->op.err)) &&
           (!blob || digest_of_file(blob, &digest, command->op.err)) &&
           command->kind->put(&command->op,
                              &(struct object_put){command->name, buf_bytes(&data),
                                                   strings_have(&command->words, "absent"),
                                                   option(command, "if"), blob ? &blobs : NULL});
}

static bool run(const struct command *command)
{
    const struct bucket_kind *kind = command->kind;
    const struct bucket_op *op = &command->op;
    const char *verb = command->words.items[0];
    if (text_ends(verb, "-blob"))
        return run_on_blob(command, verb);
    if (text_equal(verb, "get"))
        return run_get(command);
    if (text_equal(verb, "put"))
        return run_put(command);
    if (text_equal(verb, "remove"))
        return kind->remove(op, command->name);
    if (text_equal(verb, "touch") && kind->touch)
        return kind->touch(op, command->name, option(command, "if"));
    if (text_equal(verb, "list") && kind->list) {
        struct strings names = {0};
        bool listed = kind->list(op, command->name, command->arena, &names);
        strings_sort(&names);
        EACH (name, &names)
            buf_printf(command->out, " %s", *name);
        return listed;
    }
    if (text_equal(verb, "writes")) {
        bool writes = false, known = kind->writes(op, &writes);
        buf_add_text(command->out, writes ? " yes" : " no");
        return known;
    }
    if (!text_equal(verb, "sleep"))
        return FAIL(op->err, ERR_UNSUPPORTED, "there is no %s", verb);
    clock_sleep_ms(strtol(command->name, NULL, 10));
    return true;
}

static bool is_cancelled(void *path)
{
    return path && file_exists(path);
}

static void print_error(const struct error *err)
{
    static const char *const codes[] = {"none",    "io",          "not_found",   "invalid",
                                        "corrupt", "unsupported", "unavailable", "denied",
                                        "limit",   "cancelled",   "failed",      "conflict"};
    printf("%s: %s\n", codes[err->code], err->message);
}

static void *open_bucket(struct arena *arena, const char *typed, const struct bucket_kind **kind,
                         struct error *err)
{
    struct strings env = strings_from(arena, (const char *const *)environ);
    struct remote_config config = {.instance = getenv("NAMESPACE"),
                                   .token = getenv("TOKEN"),
                                   .headers = settings_list(arena, getenv("HEADER"))};
    if (!url_parse(arena, typed, &config.url, err) ||
        !settings_file(arena, getenv("CA"), &config.ca, err) ||
        !settings_file(arena, getenv("CERTIFICATE"), &config.certificate, err) ||
        !settings_file(arena, getenv("KEY"), &config.key, err))
        return NULL;
    config.env = remote_variables(arena, &env, config.url);
    *kind = text_starts(config.url, "s3:")     ? &s3_bucket
            : text_starts(config.url, "file:") ? &folder_bucket
                                               : &http_bucket;
    return (*kind)->open(&config, err);
}

int main(int argc, char **argv)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    const struct bucket_kind *kind = NULL;
    void *state = open_bucket(&arena, argv[1], &kind, &err);
    if (!state) {
        print_error(&err);
        return 0;
    }
    const char *timeout = getenv("TIMEOUT_MS");
    struct wait_limit wait = {timeout ? strtol(timeout, NULL, 10) : 60 * 1000, is_cancelled,
                              getenv("CANCEL_FILE")};
    for (int i = 2; i < argc; i++) {
        AUTO(buf) out = {0};
        struct strings words = strings_split(&arena, argv[i], ' ');
        err = (struct error){0};
        if (run(&(struct command){kind, {state, &wait, &err}, &arena, words, words.items[1], &out}))
            printf("ok%s\n", buf_text(&out));
        else
            print_error(&err);
        fflush(stdout);
    }
    kind->close(state);
    return 0;
}
