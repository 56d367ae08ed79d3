/* cubbyctl run: one command as an ordinary REAPI action, to see what a worker sees. */
#include "client/ctl/commands.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static Reapi__FileNode *send_file(struct ctl *ctl, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    struct digest digest = {0};
    struct digests one = digests_one(&digest), missing;
    bool sent = ((fd >= 0 && fstat(fd, &status) == 0) || FAIL_ERRNO(err, "cannot open %s", path)) &&
                (S_ISREG(status.st_mode) || FAIL(err, ERR_INVALID, "%s is not a file", path)) &&
                digest_of_fd(fd, &digest, err) &&
                remote_find_missing(ctl->remote, &ctl->wait, &one, ctl->arena, &missing, err) &&
                (!missing.count || remote_put_file(ctl->remote, &ctl->wait, &digest, fd, err));
    if (!sent)
        return NULL;
    Reapi__FileNode *file = message_new(ctl->arena, &reapi__file_node__descriptor);
    file->name = field_of_text(path_base(path));
    file->digest = reapi_digest_of(ctl->arena, &digest);
    file->is_executable = (status.st_mode & S_IXUSR) != 0;
    return file;
}

static int compare_base_names(const void *left, const void *right)
{
    return strcmp(path_base(*(const char *const *)left), path_base(*(const char *const *)right));
}

static bool send_inputs(struct ctl *ctl, Reapi__Directory *root, struct error *err)
{
    struct strings paths = arguments_all(&ctl->args, "--input");
    if (paths.count)
        qsort(paths.items, paths.count, sizeof *paths.items, compare_base_names);
    EACH (path, &paths) {
        Reapi__FileNode *file = send_file(ctl, *path, err);
        if (!file)
            return false;
        MESSAGE_ADD(ctl->arena, root, files, file);
    }
    return true;
}

static bool split_pair(const char *text, ProtobufCBinaryData *name, ProtobufCBinaryData *value,
                       struct error *err)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return FAIL(err, ERR_INVALID, "'%s' is not NAME=VALUE", text);
    *name = field_of((struct bytes){text, (size_t)(equals - text)});
    *value = field_of_text(equals + 1);
    return true;
}

static bool describe_platform(struct ctl *ctl, Reapi__Command *command, struct error *err)
{
    struct arena *arena = ctl->arena;
    struct strings properties = arguments_all(&ctl->args, "--platform");
    if (arguments_get(&ctl->args, "--gpu"))
        strings_push(arena, &properties, "gpu=1");
    strings_sort(&properties);
    command->platform = message_new(arena, &reapi__platform__descriptor);
    EACH (text, &properties) {
        Reapi__Platform__Property *item =
            message_new(arena, &reapi__platform__property__descriptor);
        if (!split_pair(*text, &item->name, &item->value, err))
            return false;
        MESSAGE_ADD(arena, command->platform, properties, item);
    }
    return true;
}

static bool describe_command(struct ctl *ctl, Reapi__Command *command, struct error *err)
{
    struct arena *arena = ctl->arena;
    struct strings outputs = arguments_all(&ctl->args, "--output");
    struct strings variables = arguments_all(&ctl->args, "--env");
    if (!env_get(&variables, "PATH"))
        strings_push(arena, &variables, "PATH=/usr/local/bin:/usr/bin:/bin");
    strings_sort(&variables);
    strings_sort(&outputs);
    EACH (word, &ctl->args.words)
        MESSAGE_ADD(arena, command, arguments, field_of_text(*word));
    EACH (path, &outputs)
        MESSAGE_ADD(arena, command, output_paths, field_of_text(*path));
    EACH (text, &variables) {
        Reapi__Command__EnvironmentVariable *item =
            message_new(arena, &reapi__command__environment_variable__descriptor);
        if (!split_pair(*text, &item->name, &item->value, err))
            return false;
        MESSAGE_ADD(arena, command, environment_variables, item);
    }
    return describe_platform(ctl, command, err);
}

static bool send_action(struct ctl *ctl, struct digest *digest, struct error *err)
{
    struct arena *arena = ctl->arena;
    Reapi__Directory root = REAPI__DIRECTORY__INIT;
    Reapi__Command command = REAPI__COMMAND__INIT;
    Reapi__Action action = REAPI__ACTION__INIT;
    if (!describe_command(ctl, &command, err) || !send_inputs(ctl, &root, err))
        return false;
    struct bytes blobs[3] = {message_bytes(arena, &root.base), message_bytes(arena, &command.base)};
    struct digest root_digest = digest_of(blobs[0]), command_digest = digest_of(blobs[1]);
    action.input_root_digest = reapi_digest_of(arena, &root_digest);
    action.command_digest = reapi_digest_of(arena, &command_digest);
    action.platform = command.platform;
    action.do_not_cache = !arguments_get(&ctl->args, "--cache");
    blobs[2] = message_bytes(arena, &action.base);
    *digest = digest_of(blobs[2]);
    return remote_put_bytes(ctl->remote, &ctl->wait, blobs, COUNT(blobs), err);
}

/* The one blob that is being fetched into a file. */
struct output {
    int fd;
    struct digest digest;
    struct hasher hasher;
};

static void *open_output(void *context, const struct digest *digest, bool zstd, struct error *err)
{
    (void)digest, (void)zstd, (void)err;
    struct output *output = context;
    hasher_start(&output->hasher);
    return output;
}

static bool write_piece(void *blob, struct bytes piece, struct error *err)
{
    struct output *output = blob;
    hasher_add(&output->hasher, piece.data, piece.size);
    return output->hasher.size <= output->digest.size
               ? fd_write_all(output->fd, piece, err)
               : FAIL(err, ERR_CORRUPT, "an output does not match its digest");
}

static bool close_output(void *blob, bool all_written, struct error *err)
{
    struct output *output = blob;
    struct digest actual = hasher_finish(&output->hasher);
    return all_written && (digest_equal(&actual, &output->digest) ||
                           FAIL(err, ERR_CORRUPT, "an output does not match its digest"));
}

static bool fetch(struct ctl *ctl, const Reapi__Digest *message, int fd, struct error *err)
{
    struct output output = {.fd = fd};
    struct digests one = digests_one(&output.digest);
    struct blob_sink sink = {open_output, write_piece, close_output, &output, .takes_zstd = false};
    return reapi_digest_read(message, &output.digest, err) &&
           (!output.digest.size || remote_get_blobs(ctl->remote, &ctl->wait, &one, &sink, err));
}

static bool show_stream(struct ctl *ctl, ProtobufCBinaryData raw, const Reapi__Digest *digest,
                        int fd, struct error *err)
{
    return raw.len || !digest ? fd_write_all(fd, field_bytes(raw), err)
                              : fetch(ctl, digest, fd, err);
}

/* Only the paths that were asked for are written, whatever the server lists. */
static bool write_output(struct ctl *ctl, const Reapi__ActionResult *result, const char *path,
                         struct error *err)
{
    for (size_t i = 0; i < result->n_output_files; i++) {
        const Reapi__OutputFile *file = result->output_files[i];
        AUTO(atomic_file) out = {0};
        if (bytes_equal(field_bytes(file->path), bytes_of(path)))
            return atomic_file_open(&out, path, file->is_executable ? 0777 : 0666, err) &&
                   fetch(ctl, file->digest, out.fd, err) && atomic_file_commit(&out, err);
    }
    return result->exit_code || FAIL(err, ERR_NOT_FOUND, "the command made no file '%s'", path);
}

bool cmd_run(struct ctl *ctl, struct error *err)
{
    struct digest action;
    if (!ctl_connect(ctl, err) || !send_action(ctl, &action, err))
        return false;
    const Reapi__ExecuteResponse *response = remote_run_action(
        ctl->remote, &ctl->wait, &(struct remote_action){.digest = action}, ctl->arena, err);
    const Reapi__ActionResult *result = response ? response->result : NULL;
    if (result &&
        (!show_stream(ctl, result->stdout_raw, result->stdout_digest, STDOUT_FILENO, err) ||
         !show_stream(ctl, result->stderr_raw, result->stderr_digest, STDERR_FILENO, err)))
        return false;
    if (!response || !remote_response_check(response, err) || !result)
        return false;
    struct strings outputs = arguments_all(&ctl->args, "--output");
    EACH (path, &outputs)
        if (!write_output(ctl, result, *path, err))
            return false;
    ctl->exit_code =
        result->exit_code >= 0 && result->exit_code <= UINT8_MAX ? result->exit_code : 1;
    return true;
}
