/* `cubby export` and `cubby import`. The daemon does the work, on a file that is opened here. */
#include "client/commands/command.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static bool read_export_arguments(const char *const *args, const char **path, Local__Pack *pack,
                                  struct error *err)
{
    for (; *args; args++) {
        if (text_equal(*args, "--used"))
            pack->used_only = true;
        else if (**args == '-')
            return FAIL(err, ERR_INVALID, "unknown option '%s'", *args);
        else if (*path)
            return FAIL(err, ERR_INVALID, "unexpected argument '%s'", *args);
        else
            *path = *args;
    }
    return (*path && **path) || FAIL(err, ERR_INVALID, "the pack's file is not named");
}

static bool read_sign_key(const struct call *call, Local__Pack *pack, struct error *err)
{
    AUTO(buf) text = {0};
    if (!call->settings.sign_key)
        return true;
    if (!file_read_text(call->settings.sign_key, &text, err))
        return FAIL_IN(err, "sign_key");
    pack->sign_key = arena_strdup(call->arena, buf_text(&text));
    return text.size || FAIL(err, ERR_INVALID, "sign_key: its file is empty");
}

/* A link stays, and its target is replaced. */
static bool create(struct arena *arena, const char *path, struct atomic_file *file,
                   struct error *err)
{
    const char *real = file_real_path(arena, path), *target = real ? real : path;
    if (!file_is_replaceable(target) || !*path_base(target))
        return FAIL(err, ERR_IO, "%s is not a plain file", path);
    return dir_make(path_dir(arena, target), 0777, err) &&
           atomic_file_open_unnamed(file, target, 0666, err);
}

static bool ask(struct request *request, Local__Request__CallCase kind, Local__Pack *pack, int fd,
                Local__Reply **reply, struct error *err)
{
    const char *namespace_name = request->call->settings.namespace;
    Local__Request message = LOCAL__REQUEST__INIT;
    message.call_case = kind;
    message.export_pack = pack; /* Both kinds share this member of the union. */
    pack->instance = (char *)(namespace_name ? namespace_name : "");
    /* A request with a descriptor is not sent twice, so another one meets a daemon that leaves. */
    return daemon_tell(&request->daemon, LOCAL__REQUEST__CALL_STATUS, NULL, err) &&
           daemon_ask(&request->daemon, &message, fd, reply, err) &&
           ((*reply)->pack || FAIL(err, ERR_CORRUPT, "the daemon gave no report"));
}

static json_t *answer_of(const char *path, const Local__PackReport *report)
{
    return json_pack("{s:o, s:I, s:I, s:I}", "file", text_json(path), "entries",
                     (json_int_t)report->entries, "blobs", (json_int_t)report->blobs, "size",
                     (json_int_t)report->size);
}

static json_t *gather_export(struct request *request, struct error *err)
{
    const char *path = NULL;
    Local__Pack pack = LOCAL__PACK__INIT;
    Local__Reply *reply = NULL;
    AUTO(atomic_file) file = {0};
    if (!read_export_arguments(request->args, &path, &pack, err) ||
        !read_sign_key(request->call, &pack, err) ||
        !create(request->call->arena, path, &file, err) ||
        !ask(request, LOCAL__REQUEST__CALL_EXPORT_PACK, &pack, file.fd, &reply, err) ||
        !atomic_file_commit(&file, err))
        return NULL;
    return answer_of(path, reply->pack);
}

static json_t *gather_import(struct request *request, struct error *err)
{
    const char *path = request->args[0];
    Local__Reply *reply = NULL;
    if (!settings_check_trust_keys(&request->call->settings, err))
        return NULL;
    /* Opening a pipe would wait for its writer. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(err, "cannot open %s", path);
        return NULL;
    }
    if (!ask(request, LOCAL__REQUEST__CALL_IMPORT_PACK, &(Local__Pack)LOCAL__PACK__INIT, fd, &reply,
             err)) {
        error_prefix(err, "%s", path);
        return NULL;
    }
    const Local__PackReport *report = reply->pack;
    json_t *answer = answer_of(path, report), *causes = json_array();
    uint64_t refused = 0;
    for (size_t i = 0; i < report->n_refused; i++) {
        refused += report->refused[i]->value;
        json_array_append_new(causes,
                              json_pack("{s:o, s:I}", "cause", text_json(report->refused[i]->name),
                                        "entries", (json_int_t)report->refused[i]->value));
    }
    json_object_update_new(
        answer, json_pack("{s:I, s:I, s:I, s:o, s:o}", "present", (json_int_t)report->present,
                          "without_room", (json_int_t)report->without_room, "refused",
                          (json_int_t)refused, "refusals", causes, "warning",
                          text_json(field_text(request->call->arena, reply->warning))));
    return answer;
}

static void show_entries(struct buf *out, const char *before, uint64_t count, const char *after)
{
    buf_printf(out, "%s%" PRIu64 " %s%s", before, count, count == 1 ? "entry" : "entries", after);
}

static void show_file(struct buf *out, const json_t *answer)
{
    show_text(out, answer, "file");
    buf_add_text(out, " (");
    text_add_size(out, show_number(answer, "size"));
    buf_add_text(out, ").\n");
}

static void show_export(json_t *answer, struct buf *out)
{
    show_entries(out, "Exported ", show_number(answer, "entries"), " to ");
    show_file(out, answer);
}

static void show_import(json_t *answer, struct buf *out)
{
    show_entries(out, "Imported ", show_number(answer, "entries"), " from ");
    show_file(out, answer);
    if (show_number(answer, "present"))
        show_entries(out, "The store had ", show_number(answer, "present"), " already.\n");
    if (show_number(answer, "without_room"))
        show_entries(out, "Left out ", show_number(answer, "without_room"),
                     ": the pack does not fit in max_size.\n");
    const json_t *refusals = json_object_get(answer, "refusals");
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        show_entries(out, "Refused ", show_number(json_array_get(refusals, i), "entries"), ": ");
        show_text(out, json_array_get(refusals, i), "cause");
        buf_add_char(out, '\n');
    }
    if (json_string_length(json_object_get(answer, "warning"))) {
        buf_add_text(out, "Warning: ");
        show_text(out, answer, "warning");
        buf_add_char(out, '\n');
    }
}

const struct subcommand command_export = {
    .name = "export",
    .arguments = "FILE [--used]",
    .summary = "write the local store's results to a pack",
    .details =
        "A pack is one file, for a CI system's cache to carry to the next job. With --used it\n"
        "has only what was hit or made since the last import or 'cubby stats --zero'. What was\n"
        "made here is signed with sign_key, if that is set.",
    .examples = {"cubby export cubby.pack --used"},
    .option = "--used",
    .fewest = 1,
    .most = 2,
    .gather = gather_export,
    .show = show_export,
};
const struct subcommand command_import = {
    .name = "import",
    .arguments = "FILE",
    .summary = "add a pack's results to the local store",
    .details =
        "It says how many entries it left out, and why: trust_keys does not accept them, they\n"
        "were withdrawn, or they do not fit in max_size. If the pack is missing or damaged, it\n"
        "takes nothing and exits with 1.",
    .examples = {"[ ! -e cubby.pack ] || cubby import cubby.pack"},
    .fewest = 1,
    .most = 1,
    .gather = gather_import,
    .show = show_import,
};
