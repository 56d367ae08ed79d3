/* `cubby report FILE [NOTE]`: a developer doubts an object. */
#include "client/cache/verify.h"
#include "client/commands/command.h"
#include "client/explain/latest_call.h"
#include "common/text.h"

#include <fcntl.h>
#include <inttypes.h>

static bool local_key(struct request *request, struct digest *key)
{
    json_t *record = latest_call_find(&request->daemon, request->args[0]);
    const char *text = json_string_value(json_object_get(record, "local_key"));
    bool known = text && digest_parse(key, bytes_of(text), 0, NULL);
    json_decref(record);
    return known;
}

static json_t *gather(struct request *request, struct error *err)
{
    struct arena *arena = request->call->arena;
    const char *path = request->args[0];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct digest file, key;
    Local__Reply *reply = NULL;
    if (fd < 0 || !digest_of_fd(fd, &file, NULL)) {
        error_set_errno(err, "cannot read %s", path);
        return NULL;
    }
    if (!verify_doubt(&request->daemon, local_key(request, &key) ? &key : NULL, &file,
                      request->args[1] ? request->args[1] : "", &reply, err))
        return NULL;
    const char *problem = reply->warning.len ? field_text(arena, reply->warning) : NULL;
    if (!reply->report && !reply->differed) {
        error_set(err, ERR_NOT_FOUND, "%s is not a result that this store gave%s%s", path,
                  problem ? ", and " : "", problem ? problem : "");
        return NULL;
    }
    return json_pack("{s:o, s:s, s:I, s:b, s:o}", "file", text_json(path), "hash",
                     digest_hex(&file).text, "report", (json_int_t)reply->report, "quarantined",
                     reply->quarantined, "server_problem", text_json(problem));
}

static void show(json_t *answer, struct buf *out)
{
    if (show_number(answer, "report"))
        buf_printf(out, "The server has report %" PRIu64 ". %s\n", show_number(answer, "report"),
                   json_is_true(json_object_get(answer, "quarantined"))
                       ? "The result is in quarantine."
                       : "Others get the result until an audit or an admin stops it.");
    if (json_string_length(json_object_get(answer, "server_problem"))) {
        buf_add_text(out, "No report was opened: ");
        show_text(out, answer, "server_problem");
        buf_add_text(out, ".\n");
    }
    buf_add_text(out, "This machine will not use it again. Delete ");
    show_text(out, answer, "file");
    buf_add_text(out, " and build to get a fresh one.\n");
}

const struct subcommand command_report = {
    .name = "report",
    .arguments = "FILE [NOTE]",
    .summary = "report an object that seems wrong",
    .details =
        "This machine stops using the object, and the server, if one is set, opens a report.",
    .examples = {"cubby report build/kernel.o 'wrong sums on sm_90'"},
    .fewest = 1,
    .most = 2,
    .gather = gather,
    .show = show,
};
