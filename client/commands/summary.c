/* `cubby summary`: one build's story, or the list of builds. */
#include "client/base/ci.h"
#include "client/commands/command.h"
#include "common/text.h"
#include "proto/builds/formats.h"
#include "proto/builds/page.h"
#include "proto/wire/json.h"

struct choice {
    const char *name;
    const struct summary_format *format;
    bool lists;
};

static bool read_choice(struct request *request, struct choice *choice, struct error *err)
{
    const char *format = NULL;
    for (const char *const *arg = request->args; *arg; arg++) {
        if (text_equal(*arg, "--list"))
            choice->lists = true;
        else if (text_equal(*arg, "--format") && !arg[1])
            return FAIL(err, ERR_INVALID, "--format needs a name, such as markdown");
        else if (text_equal(*arg, "--format"))
            format = *++arg;
        else if (text_starts(*arg, "--format="))
            format = text_after(*arg, "--format=");
        else if (**arg == '-')
            return FAIL(err, ERR_INVALID, "unknown option '%s'", *arg);
        else if (choice->name)
            return FAIL(err, ERR_INVALID, "unexpected argument '%s'", *arg);
        else
            choice->name = *arg;
    }
    if (!(choice->format = summary_format_named(format ? format : "text", err)))
        return false;
    if (request->as_json && format && !text_equal(format, "json"))
        return FAIL(err, ERR_INVALID, "--json and --format %s exclude each other", format);
    request->as_json |= text_equal(format, "json");
    return !choice->lists || (!choice->name && (!format || request->as_json)) ||
           FAIL(err, ERR_INVALID, "--list takes no name, and no format but json");
}

static json_t *list(struct request *request, const Local__Reply *reply)
{
    struct arena *arena = request->call->arena;
    json_t *builds = json_array();
    Cubby__Page *page = message_new(arena, &cubby__page__descriptor);
    Cubby__Page__Table *table =
        page_table(arena, LIST("Builds", "Id", "Started", "Calls", "Hits", "Time", "Saved"));
    for (size_t i = 0; i < reply->n_builds; i++) {
        const Cubby__Build *build = reply->builds[i];
        json_array_append_new(builds, message_to_json(&build->base));
        page_add_row(arena, page, table,
                     LIST(page_build_name(build), build->id, text_time(arena, build->started_ms),
                          text_number(arena, build->calls), text_number(arena, build->hits),
                          page_duration(arena, (uint64_t)(build->ended_ms - build->started_ms)),
                          page_duration(arena, build->saved_ms)));
    }
    if (!request->as_json)
        page_write_text(page, &request->text);
    return json_pack("{s:o}", "builds", builds);
}

static bool is_named(const char *name, const char *wanted)
{
    return *name && strncmp(name, wanted, BUILD_LONGEST_NAME) == 0;
}

/* Several jobs may share a store, also at the same time. */
static bool is_of_another_job(const struct call *call, const Cubby__Build *build)
{
    const char *job = ci_job(&call->settings), *runner = ci_runner(&call->settings);
    return job && *build->ci_job &&
           (!is_named(build->ci_job, text_printable(call->arena, job)) ||
            (runner && *runner && !is_named(build->runner, text_printable(call->arena, runner))));
}

static const Cubby__Build *find(const struct call *call, const Local__Reply *reply,
                                const char *name, struct error *err)
{
    const char *wanted = name ? text_printable(call->arena, name) : NULL;
    for (size_t i = 0; i < reply->n_builds; i++) {
        const Cubby__Build *build = reply->builds[i];
        if (wanted ? is_named(page_build_name(build), wanted) || text_equal(build->id, wanted) ||
                         is_named(build->ci_job, wanted)
                   : !is_of_another_job(call, build))
            return build;
    }
    if (name)
        error_set(err, ERR_NOT_FOUND,
                  "no build '%s' is on record in %s; 'cubby summary --list' shows those that are",
                  name, call->settings.dir);
    else
        error_set(err, ERR_NOT_FOUND, "no build%s is on record in %s",
                  reply->n_builds ? " of this CI job" : "", call->settings.dir);
    return NULL;
}

static bool fetch(struct daemon *daemon, const Cubby__Build *build, struct build_file *file,
                  struct error *err)
{
    Local__Reply *reply = NULL;
    Local__Request message = LOCAL__REQUEST__INIT;
    message.call_case = LOCAL__REQUEST__CALL_GET_BUILD;
    message.get_build = build->id;
    return daemon_ask(daemon, &message, -1, &reply, err) &&
           build_file_read(daemon->call->arena, field_bytes(reply->build_file), file, err);
}

static json_t *gather(struct request *request, struct error *err)
{
    const struct call *call = request->call;
    struct choice choice = {0};
    Local__Reply *reply = NULL;
    if (!read_choice(request, &choice, err) ||
        !daemon_tell(&request->daemon, LOCAL__REQUEST__CALL_LIST_BUILDS, &reply, err))
        return NULL;
    if (choice.lists)
        return list(request, reply);

    struct build_file file;
    const Cubby__Build *build =
        find(call, reply, choice.name ? choice.name : call->settings.build, err);
    if (!build || !fetch(&request->daemon, build, &file, err))
        return NULL;
    if (request->as_json)
        return summary_json(call->arena, &file);
    choice.format->write(call->arena, &file, &request->text);
    return json_null();
}

const struct subcommand command_summary = {
    .name = "summary",
    .arguments = "[NAME] [--format FORMAT] [--list]",
    .summary = "why a build took the time that it did",
    .details =
        "It shows the last build, or the one with that name or id; --list shows them all. A build\n"
        "is what the setting 'build' names, or else a CI job, or else one run of make or ninja.\n"
        "FORMAT is text, markdown, json, html or trace. Perfetto opens the last.",
    .examples = {"cmake --build build; cubby summary",
                 "cubby summary nightly --format html >build.html"},
    .option = "--*",
    .most = 4,
    .gather = gather,
};
