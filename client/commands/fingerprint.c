/* `cubby fingerprint`: plans a command without running it, and shows its toolchain. */
#include "client/commands/command.h"
#include "client/explain/probe.h"
#include "common/text.h"

static json_t *describe(const struct fingerprint *fingerprint)
{
    json_t *parts = json_array();
    EACH (part, &fingerprint->parts) {
        json_t *files = json_array();
        EACH (member, &part->members)
            json_array_append_new(files, json_pack("{s:o, s:s}", "path", text_json(member->path),
                                                   "digest", digest_hex(&member->digest).text));
        json_array_append_new(parts, json_pack("{s:s, s:o, s:s, s:o}", "name", part->name,
                                               "version", text_json(part->version), "digest",
                                               digest_hex(&part->digest).text, "files", files));
    }
    return json_pack("{s:s, s:o}", "digest", digest_hex(&fingerprint->whole).text, "parts", parts);
}

static json_t *gather(struct request *request, struct error *err)
{
    AUTO(probe) probe = {0};
    return probe_start(&probe, request->call, request->args, err) && probe_plan(&probe, err)
               ? describe(&probe.planner.plan.fingerprint)
               : NULL;
}

static void show(json_t *answer, struct buf *out)
{
    const json_t *parts = json_object_get(answer, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i), *files = json_object_get(part, "files");
        buf_printf(out, "%-17s %.16s  ", json_string_value(json_object_get(part, "name")),
                   json_string_value(json_object_get(part, "digest")));
        show_text(out, part, "version");
        for (size_t j = 0; j < json_array_size(files); j++) {
            buf_printf(out, "\n%-17s %.16s    ", "",
                       json_string_value(json_object_get(json_array_get(files, j), "digest")));
            show_text(out, json_array_get(files, j), "path");
        }
        buf_add_char(out, '\n');
    }
    buf_printf(out, "%-17s %s\n", "fingerprint",
               json_string_value(json_object_get(answer, "digest")));
}

const struct subcommand command_fingerprint = {
    .name = "fingerprint",
    .arguments = "COMPILER [ARGS...]",
    .summary = "the toolchain that this command would use",
    .details = "Nothing is compiled. Compare two machines' parts to see why they share no results.",
    .examples = {"cubby fingerprint nvcc -arch=sm_90", "cubby fingerprint --json g++ -std=c++20"},
    .fewest = 1,
    .most = SIZE_MAX,
    .gather = gather,
    .show = show,
};
