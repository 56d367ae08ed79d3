#include "client/cache/step_entry.h"

#include "client/cache/chunks.h"
#include "client/cache/effects.h"
#include "client/cache/result.h"
#include "client/drivers/driver.h"
#include "client/observe/hazards.h"
#include "client/plan/directives.h"
#include "client/plan/sources.h"
#include "common/file.h"
#include "common/text.h"

#include <string.h>
#include <unistd.h>

static const struct unit_text *unit_of(const struct step *step)
{
    static const struct unit_text none;
    return step->text ? &step->text->unit : &none;
}

static void show_markers(const void *unit, struct bytes text, struct buf *out)
{
    unit_show_markers(unit, text, out);
}

static struct bytes shown_messages(const struct plan *plan, const struct step *step,
                                   ProtobufCBinaryData hidden)
{
    AUTO(buf) text = {0};
    unit_show_messages(unit_of(step), field_bytes(hidden), &text);
    return arena_take(plan->arena, &text);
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

bool step_restore(const struct lookup *lookup, Local__Entry *entry, struct step_result *restored)
{
    const struct plan *plan = lookup->plan;
    const struct step *step = &restored->step;
    struct result result;
    if (!result_open(plan->arena, entry, NULL, &result))
        return false;
    struct destination *destinations =
        arena_alloc(plan->arena, entry->n_files * sizeof *destinations);
    struct strings side_files = {0};
    size_t missing = 0;
    EACH (output, &step->outputs)
        missing += !(*output)->unwanted;
    for (size_t i = 0; i < entry->n_files; i++) {
        const Entry__Result__Output *output = result.message->outputs[i];
        const char *path = !output->role ? result_side_path(plan, &result, output)
                           : output->role <= step->outputs.count
                               ? step->outputs.items[output->role - 1]->path
                               : NULL;
        destinations[i] = (struct destination){path, show_markers, unit_of(step)};
        if (output->role)
            missing -= !output->continues;
        else
            strings_push(plan->arena, &side_files, path);
    }
    if (missing || !install_depfile(step) ||
        !result_restore(lookup->daemon, &result, destinations, NULL))
        return false;
    restored->outcome = STEP_HIT;
    restored->cost_ms = entry->cost_ms;
    restored->side_files = side_files;
    restored->printed = (struct printed){shown_messages(plan, step, result.message->out),
                                         shown_messages(plan, step, result.message->err)};
    return true;
}

/* An output that names one of these folders holds only where they are as they are here. */
struct telltales {
    struct strings project, prefix;
};

struct recording {
    const struct plan *plan;
    const struct step *step;
    struct daemon *daemon;
    struct result result;
    struct dependencies dependencies;
    struct telltales telltales;
    struct error problem; /* Why nothing is stored. */
};

static void depend_on(struct recording *recording, enum dependency_kind kind)
{
    dependencies_add(recording->plan->arena, &recording->dependencies, kind);
}

static void look_for(struct recording *recording, const struct strings *folders,
                     enum dependency_kind kind, struct bytes contents)
{
    EACH (folder, folders)
        if (!dependencies_have(&recording->dependencies, kind) && bytes_contain(contents, *folder))
            depend_on(recording, kind);
}

static void look_for_paths(struct recording *recording, struct bytes contents)
{
    look_for(recording, &recording->telltales.project, DEPENDS_ON_LOCATION, contents);
    look_for(recording, &recording->telltales.prefix, DEPENDS_ON_PREFIX, contents);
}

/* Assembly text escapes some bytes, each compiler in its own way. What comes before them will do.
 */
static const char *up_to_escape(struct arena *arena, const char *folder)
{
    size_t length = 0;
    while (folder[length] >= ' ' && folder[length] <= '~' && !strchr("\"\\", folder[length]))
        length++;
    return arena_copy(arena, folder, length);
}

static void add_encoded(const struct plan *plan, const struct step *step, struct strings *folders)
{
    for (size_t i = folders->count; i--;)
        if (step->hooks.encode)
            strings_push(plan->arena, folders, step->hooks.encode(plan->arena, folders->items[i]));
        else if (strings_have(&step->command.argv, "-S"))
            folders->items[i] = up_to_escape(plan->arena, folders->items[i]);
}

static struct telltales telltales_of(const struct plan *plan, const struct step *step)
{
    const char *directory = step->options.debug_directory;
    bool all_in_debug = (step->binds & BIND_DEBUG) && !step->options.maps.count &&
                        (!directory || text_equal(directory, plan->call->pwd));
    if ((step->binds & BIND_VERBATIM) || all_in_debug)
        return (struct telltales){0};
    struct strings all = unit_folders(unit_of(step), &plan->roots, false), folders = {0};
    EACH (folder, &all) {
        bool keyed_as_it_stands = (step->binds & BIND_NAMES) ||
                                  ((step->binds & BIND_DEBUG) &&
                                   step_map_path(plan->arena, step, MAP_DEBUG, *folder) == *folder);
        if (**folder == '/' || !keyed_as_it_stands)
            strings_push(plan->arena, &folders, *folder);
    }
    if (plan->call->cwd[1])
        strings_push(plan->arena, &folders, plan->call->cwd);
    if (!text_equal(plan->call->pwd, plan->call->cwd))
        strings_push(plan->arena, &folders, plan->call->pwd);

    struct telltales telltales = {folders, unit_folders(unit_of(step), &plan->roots, true)};
    add_encoded(plan, step, &telltales.project);
    add_encoded(plan, step, &telltales.prefix);
    return telltales;
}

static bool add_file(struct recording *recording, const char *path, Entry__Result__Output output,
                     struct error *err)
{
    const struct plan *plan = recording->plan;
    AUTO(buf) contents = {0};
    AUTO(buf) hidden = {0};
    if (!file_read(path, &contents, &recording->problem))
        return true;
    if (output.relocated) {
        /* Later steps must read the same bytes as after a hit. */
        unit_hide_markers(unit_of(recording->step), &plan->roots, buf_bytes(&contents), &hidden);
        buf_clear(&contents);
        unit_show_markers(unit_of(recording->step), buf_bytes(&hidden), &contents);
        if (!file_write(path, buf_bytes(&contents), 0666, err))
            return false;
    }
    struct bytes stored = buf_bytes(output.relocated ? &hidden : &contents);
    look_for_paths(recording, stored);
    output.executable = seen_now(path).type == FILE_PROGRAM;
    size_t size = stored.size;
    do {
        struct bytes chunk = chunks_next(&stored, output.relocated ? size : 0);
        Local__Blob *blob = NULL;
        if (recording->problem.code ||
            !daemon_store_bytes(recording->daemon, chunk, &blob, &recording->problem))
            break;
        result_add_output(plan->arena, &recording->result, &output, blob);
        output.continues = true;
    } while (stored.size);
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
                           struct strings *side_files, struct error *err)
{
    const struct plan *plan = recording->plan;
    const struct step *step = recording->step;
    struct strings files = {0};
    const char *problem = effects_find_side_files(plan, step, trace, &files);
    if (problem)
        error_set(&recording->problem, ERR_UNSUPPORTED, "%s", problem);
    *side_files = (struct strings){0};
    EACH (path, &files) {
        bool depfile = roots_same(&plan->roots, *path, step->depfile);
        /* Normally the pass writes the same dependencies, with each caller's own names. */
        if (depfile && draft_depfile(step) && same_contents(*path, draft_depfile(step)))
            continue;
        const char *name = depfile ? step->depfile : *path;
        Entry__Result__Output output = ENTRY__RESULT__OUTPUT__INIT;
        output.path = field_of_text(roots_hide(&plan->roots, name));
        if (!add_file(recording, name, output, err))
            return false;
        depend_on(recording, DEPENDS_ON_NAMING);
        if (!result_may_share_side_file(plan, name))
            recording->result.entry->kind = LOCAL__KIND__KIND_LOCAL;
        strings_push(plan->arena, side_files, name);
    }
    return true;
}

/* Whether the messages would differ in more than the sources' names, in another checkout or with
 * other search folders. */
static bool has_fixed_messages(const struct plan *plan, const struct step *step,
                               struct bytes hidden)
{
    EACH (option, &step->options.styling)
        if (text_starts(*option, "-fmessage-length=") && !text_ends(*option, "=0"))
            return true;
    /* A folder directly below "/", such as clang's /include, is a part of many other paths. */
    EACH (folder, &step->options.search)
        if (roots_movable(&plan->roots, *folder) && strchr(*folder + 1, '/') &&
            bytes_contain(hidden, *folder))
            return true;
    return step->pass && (step->text->directives & DIRECTIVES_SPELL_ROOT);
}

static ProtobufCBinaryData hidden_messages(struct recording *recording, struct bytes *text)
{
    const struct plan *plan = recording->plan;
    AUTO(buf) hidden = {0};
    unit_hide_messages(unit_of(recording->step), &plan->roots, *text, &hidden);
    look_for_paths(recording, buf_bytes(&hidden));
    if (hidden.size)
        depend_on(recording, DEPENDS_ON_STYLE);
    if (hidden.size && has_fixed_messages(plan, recording->step, buf_bytes(&hidden))) {
        depend_on(recording, DEPENDS_ON_LOCATION);
        depend_on(recording, DEPENDS_ON_SEARCH);
    }
    if (bytes_equal(buf_bytes(&hidden), *text))
        return field_of(*text);
    *text = shown_messages(plan, recording->step, field_of(buf_bytes(&hidden)));
    return field_of(recording->problem.code ? bytes_of("") : arena_take(plan->arena, &hidden));
}

/* Without a pass there is no text to show what the sources ask of times or of the processor. */
static void judge_sources(struct recording *recording, const struct trace *trace)
{
    const struct plan *plan = recording->plan;
    const struct step *step = recording->step;
    AUTO(scanner) scanner = {0};
    if (scanner_read(&scanner, &plan->roots, trace, &step->command) & DIRECTIVES_COMPARE_TIMES)
        error_set(&recording->problem, ERR_UNSUPPORTED, "its sources compare the times of files");
    const char *words = strings_join(plan->arena, &step->options.keyed, " "),
               *all = arena_printf(plan->arena, "%s %s", words,
                                   strings_join(plan->arena, &step->command.env, " "));
    if (step->traits.opaque && step->driver->plans_wrappers && strpbrk(words, "$`"))
        error_set(&recording->problem, ERR_UNSUPPORTED, "a shell expands its arguments");
    if (step->traits.opaque && step->driver->variable_readers &&
        hazards_mention(trace, step->driver->variable_readers))
        error_set(&recording->problem, ERR_UNSUPPORTED, "its driver may read any variable");
    if (step->traits.opaque &&
        (strstr(all, "native") || trace->hardware || hazards_mention(trace, LIST("=native"))))
        depend_on(recording, DEPENDS_ON_MACHINE);
}

/* Some options make a driver succeed and compile nothing. An earlier object may lie there still. */
static void check_written(struct recording *recording, const struct trace *trace)
{
    const struct roots *roots = &recording->plan->roots;
    EACH (output, &recording->step->outputs) {
        bool written = plan_in_scratch(recording->plan, (*output)->path);
        EACH (access, &trace->accesses)
            written |= ((*access)->how & ACCESS_CHANGE) &&
                       roots_same(roots, (*access)->path, (*output)->path);
        if (!written)
            error_set(&recording->problem, ERR_UNSUPPORTED, "%s did not write %s",
                      recording->step->tool, (*output)->path);
    }
}

static void add_dependencies(struct recording *recording, const struct trace *trace)
{
    const struct plan *plan = recording->plan;
    const struct step *step = recording->step;
    effects_add_dependencies(plan, step, trace, &recording->dependencies);
    /* .incbin searches the include path, and so may anything else that opens a file by name. */
    if (dependencies_have(&recording->dependencies, DEPENDS_ON_FILE) && step->options.search.count)
        depend_on(recording, DEPENDS_ON_SEARCH);
    /* A file that the text names by its full path, as after .incbin, may be one of the sources
     * here. In another checkout it is not, and nothing would check it. */
    if (step_compiles_sources(step) && step->text->unit.names_root)
        depend_on(recording, DEPENDS_ON_LOCATION);
    bool reads_sources =
        step->pass ? step->pass->for_key_only : step->traits.opaque || step->source;
    if (reads_sources && !(step->pass && step->text->dated) &&
        hazards_use_clock(trace, &step->command))
        error_set(&recording->problem, ERR_UNSUPPORTED,
                  "it uses the date or time, as with __DATE__, __TIME__ or __TIMESTAMP__");
    if (reads_sources && !step->pass)
        judge_sources(recording, trace);

    const char *changed = trace_changed(trace, NULL);
    if (!changed && step_compiles_sources(step))
        changed = trace_changed(step->text->trace, trace);
    if (!changed)
        changed = trace_doubted(plan->trace);
    if (changed)
        error_set(&recording->problem, ERR_IO, "%s changed during the compile", changed);
    if (step_compiles_sources(step) && step->text->trace->doubt)
        error_set(&recording->problem, ERR_UNSUPPORTED, "%s", step->text->trace->doubt);
}

bool step_store(struct lookup *lookup, const struct trace *trace, struct step_result *result,
                struct error *err)
{
    const struct plan *plan = lookup->plan;
    const struct step *step = &result->step;
    struct recording recording = {plan, step, lookup->daemon, result_new(plan->arena),
                                  .telltales = telltales_of(plan, step)};
    add_dependencies(&recording, trace);
    check_written(&recording, trace);
    if (!add_outputs(&recording, err) ||
        !add_side_files(&recording, trace, &result->side_files, err))
        return false;
    (void)result_check_printed(result->printed, &recording.problem);
    recording.result.message->out = hidden_messages(&recording, &result->printed.out);
    recording.result.message->err = hidden_messages(&recording, &result->printed.err);

    Local__Entry *entry = recording.result.entry;
    entry->cost_ms = result->cost_ms;
    entry->tool = (char *)step->tool;
    entry->arch = (char *)step->arch;
    entry->varies = step->traits.varies;
    entry->repeatable = step_result_repeatable(result);
    ancestry_give(&result->ancestry, entry);
    result_seal(plan->arena, &recording.result);
    if (recording.problem.code ||
        !lookup_store(lookup, &recording.dependencies, entry, &recording.problem))
        result->unstorable = arena_strdup(plan->arena, recording.problem.message);
    return true;
}
