#include "client/steps/step_result.h"

#include "client/drivers/driver.h"
#include "client/keys/directives.h"
#include "client/keys/hazards.h"
#include "client/keys/sources.h"
#include "client/keys/tool.h"
#include "client/steps/effects.h"
#include "client/steps/repeatable.h"
#include "common/file.h"
#include "common/text.h"

#include <string.h>
#include <unistd.h>

static const struct unit_text *unit_of(const struct step *step)
{
    static const struct unit_text none;
    return step->pass ? &step->pass->unit : &none;
}

static void show_markers(const void *unit, struct bytes text, struct buf *out)
{
    unit_show_markers(unit, text, out);
}

static struct bytes shown_messages(struct build *build, const struct step *step,
                                   ProtobufCBinaryData hidden)
{
    AUTO(buf) text = {0};
    unit_show_messages(unit_of(step), field_bytes(hidden), &text);
    return (struct bytes){arena_copy(build->arena, text.data, text.size), text.size};
}

static const char *draft_depfile(const struct step *step)
{
    return step->pass ? step->pass->depfile : NULL;
}

static bool install_depfile(const struct step *step)
{
    AUTO(buf) text = {0};
    return !draft_depfile(step) || (file_read(draft_depfile(step), &text, NULL) &&
                                    file_write(step->depfile, buf_bytes(&text), 0666, NULL));
}

bool step_restore(struct build *build, struct step *step, Local__Entry *entry)
{
    struct result result;
    if (!result_open(build->arena, entry, NULL, &result))
        return false;
    struct destination *destinations =
        arena_alloc(build->arena, entry->n_files * sizeof *destinations);
    struct strings side_files = {0};
    size_t missing = 0;
    EACH (output, &step->outputs)
        missing += !(*output)->unwanted;
    for (size_t i = 0; i < entry->n_files; i++) {
        const Entry__Result__Output *output = result.message->outputs[i];
        const char *path = !output->role ? result_side_path(build, &result, output)
                           : output->role <= step->outputs.count
                               ? step->outputs.items[output->role - 1]->path
                               : NULL;
        destinations[i] = (struct destination){path, show_markers, unit_of(step)};
        if (output->role)
            missing--;
        else
            strings_push(build->arena, &side_files, path);
    }
    if (missing || !install_depfile(step) ||
        !result_restore(&build->daemon, &result, destinations, NULL))
        return false;
    step->outcome = STEP_HIT;
    step->cost_ms = entry->cost_ms;
    step->side_files = side_files;
    step->printed = (struct printed){shown_messages(build, step, result.message->out),
                                     shown_messages(build, step, result.message->err)};
    return true;
}

struct recording {
    struct build *build;
    struct step *step;
    struct result result;
    struct needs needs;
    struct strings folders; /* An output that names one of them holds only here. */
    struct error problem;   /* Why nothing is stored. */
};

static void need(struct recording *recording, enum need_kind kind)
{
    needs_add(recording->build->arena, &recording->needs, (struct need){.kind = kind});
}

static void look_for_paths(struct recording *recording, struct bytes contents)
{
    EACH (folder, &recording->folders)
        if (!needs_have(&recording->needs, NEED_LOCATION) && bytes_contain(contents, *folder))
            need(recording, NEED_LOCATION);
}

/* PTX spells a string as "47, 115, 114". */
static const char *as_ptx_bytes(struct arena *arena, const char *text)
{
    AUTO(buf) bytes = {0};
    for (const char *at = text; *at; at++)
        buf_printf(&bytes, "%s%u", at == text ? "" : ", ", (unsigned char)*at);
    return arena_strdup(arena, buf_text(&bytes));
}

static struct strings telltale_folders(struct build *build, const struct step *step)
{
    bool bound = (step->binds & BIND_VERBATIM) || ((step->binds & BIND_DEBUG) && !step->maps.count);
    if (bound)
        return (struct strings){0};
    struct strings folders = unit_folders(unit_of(step), build->arena);
    if (build->call->cwd[1])
        strings_push(build->arena, &folders, build->call->cwd);
    if (!text_equal(build->call->pwd, build->call->cwd))
        strings_push(build->arena, &folders, build->call->pwd);
    for (size_t i = folders.count; i-- && text_equal(step->tool, "cicc");)
        strings_push(build->arena, &folders, as_ptx_bytes(build->arena, folders.items[i]));
    return folders;
}

static bool add_file(struct recording *recording, const char *path, Entry__Result__Output output,
                     struct error *err)
{
    struct build *build = recording->build;
    AUTO(buf) contents = {0};
    AUTO(buf) hidden = {0};
    if (!file_read(path, &contents, &recording->problem))
        return true;
    if (output.relocated) {
        /* Later steps must read the same bytes as after a hit. */
        unit_hide_markers(unit_of(recording->step), &build->places, buf_bytes(&contents), &hidden);
        buf_clear(&contents);
        unit_show_markers(unit_of(recording->step), buf_bytes(&hidden), &contents);
        if (!file_write(path, buf_bytes(&contents), 0666, err))
            return false;
    }
    struct bytes stored = buf_bytes(output.relocated ? &hidden : &contents);
    look_for_paths(recording, stored);
    output.executable = seen_now(path).type == FILE_PROGRAM;
    Local__Blob *blob = NULL;
    if (!recording->problem.code &&
        daemon_store_bytes(&build->daemon, stored, &blob, &recording->problem))
        result_add_output(build->arena, &recording->result, &output, blob);
    return true;
}

static bool add_outputs(struct recording *recording, struct error *err)
{
    const struct step *step = recording->step;
    for (size_t i = 0; i < step->outputs.count; i++) {
        const struct plan_file *file = step->outputs.items[i];
        Entry__Result__Output output = ENTRY__RESULT__OUTPUT__INIT;
        output.role = (uint32_t)i + 1;
        output.relocated = file->marked;
        if (file->unwanted)
            unlink(file->path);
        else if (!add_file(recording, file->path, output, err))
            return false;
    }
    return true;
}

static bool same_contents(const char *left, const char *right)
{
    AUTO(buf) first = {0};
    AUTO(buf) second = {0};
    return file_read(left, &first, NULL) && file_read(right, &second, NULL) &&
           bytes_equal(buf_bytes(&first), buf_bytes(&second));
}

static bool add_side_files(struct recording *recording, const struct trace *trace,
                           struct error *err)
{
    struct build *build = recording->build;
    struct step *step = recording->step;
    struct strings files = {0};
    const char *problem = effects_find_side_files(build, step, trace, &files);
    if (problem)
        error_set(&recording->problem, ERR_UNSUPPORTED, "%s", problem);
    step->side_files = (struct strings){0};
    EACH (path, &files) {
        bool depfile = places_same(&build->places, *path, step->depfile);
        /* Normally the pass writes the same dependencies, with each caller's own names. */
        if (depfile && draft_depfile(step) && same_contents(*path, draft_depfile(step)))
            continue;
        const char *name = depfile ? step->depfile : *path;
        Entry__Result__Output output = ENTRY__RESULT__OUTPUT__INIT;
        output.path = field_of_text(places_hide(&build->places, name));
        if (!add_file(recording, name, output, err))
            return false;
        need(recording, NEED_NAMING);
        if (!result_may_share_side_file(build, name))
            recording->result.entry->kind = LOCAL__KIND__KIND_MEMO;
        strings_push(build->arena, &step->side_files, name);
    }
    return true;
}

/* Whether another checkout's messages would differ in more than the sources' names. */
static bool has_fixed_messages(const struct build *build, const struct step *step,
                               struct bytes hidden)
{
    EACH (option, &step->styling)
        if (text_starts(*option, "-fmessage-length=") && !text_ends(*option, "=0"))
            return true;
    /* A folder directly below "/", such as clang's /include, is a part of many other paths. */
    EACH (folder, &step->search)
        if (places_movable(&build->places, *folder) && strchr(*folder + 1, '/') &&
            bytes_contain(hidden, *folder))
            return true;
    return step->pass && (step->pass->directives & DIRECTIVES_SPELL_PLACE);
}

static ProtobufCBinaryData hidden_messages(struct recording *recording, struct bytes *text)
{
    struct build *build = recording->build;
    AUTO(buf) hidden = {0};
    unit_hide_messages(unit_of(recording->step), &build->places, *text, &hidden);
    look_for_paths(recording, buf_bytes(&hidden));
    if (hidden.size)
        need(recording, NEED_STYLE);
    if (hidden.size && has_fixed_messages(build, recording->step, buf_bytes(&hidden)))
        need(recording, NEED_LOCATION);
    ProtobufCBinaryData field =
        field_of((struct bytes){arena_copy(build->arena, hidden.data, hidden.size), hidden.size});
    *text = shown_messages(build, recording->step, field);
    return field;
}

/* Without a pass there is no text to show what the sources ask of times or of the processor. */
static void judge_sources(struct recording *recording, const struct trace *trace)
{
    struct build *build = recording->build;
    const struct step *step = recording->step;
    if (sources_directives(build, trace, &step->command) & DIRECTIVES_COMPARE_TIMES)
        error_set(&recording->problem, ERR_UNSUPPORTED, "its sources compare the times of files");
    const char *words = strings_join(build->arena, &step->keyed, " "),
               *all = arena_printf(build->arena, "%s %s", words,
                                   strings_join(build->arena, &step->command.env, " "));
    if (step->opaque && step->driver->plans_wrappers && strpbrk(words, "$`"))
        error_set(&recording->problem, ERR_UNSUPPORTED, "a shell expands its arguments");
    if (step->opaque &&
        (strstr(all, "native") || trace->hardware || hazards_mention(trace, LIST("=native"))))
        need(recording, NEED_MACHINE);
}

/* Some options make a driver succeed and compile nothing. An earlier object may lie there still. */
static void check_written(struct recording *recording, const struct trace *trace)
{
    const struct places *places = &recording->build->places;
    EACH (output, &recording->step->outputs) {
        bool written = build_in_scratch(recording->build, (*output)->path);
        EACH (access, &trace->accesses)
            written |= ((*access)->how & ACCESS_CHANGE) &&
                       places_same(places, (*access)->path, (*output)->path);
        if (!written)
            error_set(&recording->problem, ERR_UNSUPPORTED, "%s did not write %s",
                      recording->step->tool, (*output)->path);
    }
}

static void add_needs(struct recording *recording, const struct trace *trace)
{
    struct build *build = recording->build;
    const struct step *step = recording->step;
    effects_add_file_needs(build, step, trace, &recording->needs);
    /* .incbin searches the include path, and so may anything else that opens a file by name. */
    if (needs_have(&recording->needs, NEED_FILE) && step->search.count)
        need(recording, NEED_SEARCH);
    bool reads_sources = step->pass ? step->pass->shadow : step->opaque || step->source;
    if (reads_sources && !(step->pass && step->pass->dated) &&
        hazards_use_clock(trace, &step->command))
        error_set(&recording->problem, ERR_UNSUPPORTED,
                  "it uses the date or time, as with __DATE__, __TIME__ or __TIMESTAMP__");
    if (reads_sources && !step->pass)
        judge_sources(recording, trace);

    const char *changed = trace_changed(trace, NULL);
    if (!changed && step->pass && step->pass->shadow)
        changed = trace_changed(step->pass->trace, trace);
    if (!changed)
        changed = trace_doubted(build->planning);
    if (changed)
        error_set(&recording->problem, ERR_IO, "%s changed during the compile", changed);
    if (step->pass && step->pass->shadow && step->pass->trace->doubt)
        error_set(&recording->problem, ERR_UNSUPPORTED, "%s", step->pass->trace->doubt);
}

bool step_record(struct lookup *lookup, struct step *step, const struct trace *trace,
                 struct error *err)
{
    struct build *build = lookup->build;
    struct recording recording = {.build = build,
                                  .step = step,
                                  .result = result_new(build->arena),
                                  .folders = telltale_folders(build, step)};
    add_needs(&recording, trace);
    check_written(&recording, trace);
    if (!add_outputs(&recording, err) || !add_side_files(&recording, trace, err))
        return false;
    recording.result.message->out = hidden_messages(&recording, &step->printed.out);
    recording.result.message->err = hidden_messages(&recording, &step->printed.err);
    Local__Entry *entry = recording.result.entry;
    entry->cost_ms = step->cost_ms;
    entry->tool = (char *)step->tool;
    entry->arch = (char *)step->arch;
    entry->varies = step->varies;
    entry->repeatable = (char *)repeatable_claim(step);
    ancestry_give(&step->ancestry, entry);
    result_seal(build->arena, &recording.result);
    if (recording.problem.code ||
        !lookup_store(lookup, &recording.needs, entry, &recording.problem))
        build_unstorable(build, recording.problem.message);
    return true;
}
