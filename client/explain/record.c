#include "client/explain/record.h"

#include "client/base/git.h"
#include "client/drivers/arguments.h"
#include "client/drivers/variables.h"
#include "common/config_value.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/release.h"

#include <string.h>

enum {
    SHORT_HASH = 8
};

static ProtobufCBinaryData short_hash(struct arena *arena, const struct digest *digest)
{
    return field_of((struct bytes){arena_copy(arena, digest->hash, SHORT_HASH), SHORT_HASH});
}

static ProtobufCBinaryData short_hash_of(struct arena *arena, const char *text)
{
    struct digest digest = digest_of(bytes_of(text));
    return short_hash(arena, &digest);
}

static Entry__CompileRecord__Item *item_of(struct arena *arena, const char *name,
                                           const char *version, const struct digest *digest)
{
    Entry__CompileRecord__Item *item = message_new(arena, &entry__compile_record__item__descriptor);
    item->name = field_of_text(name);
    item->version = field_of_text(version);
    item->hash = short_hash(arena, digest);
    return item;
}

/* False for a file that is in no key. */
static bool digest_if_keyed(const struct plan *plan, const struct access *access,
                            struct digest *digest)
{
    return access_reads_file(access) && !access->ambient &&
           !strings_have(&plan->relaxed, access->path) &&
           snapshot_digest(plan->snapshot, access->seen, digest);
}

static const struct tool *tool_of(const struct toolchain *toolchain, const struct member *member)
{
    EACH (tool, &toolchain->host_tools)
        if (digest_equal(&(*tool)->digest, &member->digest))
            return *tool;
    EACH (tool, &toolchain->gpu_tools)
        if (digest_equal(&(*tool)->digest, &member->digest))
            return *tool;
    return NULL;
}

/* A tool's digest covers its libraries, so each of its files is listed. `listed` gets their paths.
 */
static void add_members(const struct plan *plan, const struct part *part, struct table *listed,
                        Entry__CompileRecord *record)
{
    struct arena *arena = plan->arena;
    EACH (member, &part->members) {
        const struct tool *tool = tool_of(&plan->toolchain, member);
        if (!tool) {
            MESSAGE_ADD(
                arena, record, members,
                item_of(arena, path_fold(arena, member->path), part->name, &member->digest));
            continue;
        }
        EACH (access, &tool->trace->accesses) {
            struct digest digest;
            const char *path = roots_absolute(&plan->roots, (*access)->path);
            if (table_get(listed, bytes_of(path)) == part ||
                !digest_if_keyed(plan, *access, &digest))
                continue;
            table_put(listed, bytes_of(path), (void *)part);
            MESSAGE_ADD(arena, record, members, item_of(arena, path, part->name, &digest));
        }
    }
}

static void add_files(const struct plan *plan, const struct trace *trace, struct table *listed,
                      Entry__CompileRecord *record)
{
    EACH (item, &trace->accesses) {
        struct digest digest;
        if (!digest_if_keyed(plan, *item, &digest))
            continue;
        const char *path = roots_absolute(&plan->roots, (*item)->path);
        if (table_get(listed, bytes_of(path)))
            continue;
        table_put(listed, bytes_of(path), *item);
        MESSAGE_ADD(plan->arena, record, files,
                    item_of(plan->arena, roots_hide(&plan->roots, path), NULL, &digest));
    }
}

/* The host's compile has the most of the options. Behind a wrapper, only its run shows them. */
static const struct step *host_step(const struct plan *plan, const struct step_results *results)
{
    const struct step *host = plan->steps.items[0];
    EACH (step, &plan->steps)
        if (step_compiles_sources(*step) && !*(*step)->arch)
            host = *step;
    EACH (result, results)
        if (step_compiles_sources(&(*result)->step) && (*result)->planned->hooks.plan_started)
            host = &(*result)->step;
    return host;
}

/* What the variables and options files of a driver add is seen in the plan alone. */
static void add_planned(const struct plan *plan, const struct step *step,
                        Entry__CompileRecord *record)
{
    struct strings words = {0};
    strings_append(plan->arena, &words, &step->options.keyed);
    strings_append(plan->arena, &words, &step->options.macros);
    if (plan->passes.count && !plan->passes.items[0]->for_key_only)
        strings_append(plan->arena, &words, &plan->passes.items[0]->command.argv);
    EACH (word, &words)
        if (**word == '-' || (word > words.items && text_equal(word[-1], "-D")))
            MESSAGE_ADD(plan->arena, record, planned,
                        field_of_text(roots_hide(&plan->roots, *word)));
}

static void add_variables(const struct plan *plan, Entry__CompileRecord *record)
{
    struct arena *arena = plan->arena;
    const struct call *call = plan->call;
    /* Records are shared, so they hold only values that are known to carry no secret. */
    struct strings known = variables_select(arena, &call->command.env, VARIABLES_KNOWN),
                   keyed = variables_select(arena, &call->command.env,
                                            VARIABLES_CODE | VARIABLES_SEARCH);
    EACH (variable, &known) {
        const char *hidden = roots_hide(&plan->roots, *variable);
        struct digest digest = digest_of(bytes_of(hidden));
        if (variables_may_show(*variable))
            MESSAGE_ADD(arena, record, variables, field_of_text(hidden));
        else if (strings_have(&keyed, *variable))
            MESSAGE_ADD(
                arena, record, hidden_variables,
                item_of(arena, arena_copy(arena, hidden, strcspn(hidden, "=")), NULL, &digest));
    }
    /* These settings are in every key. */
    if (call->settings.paths == PATHS_RELATIVE)
        MESSAGE_ADD(arena, record, variables, field_of_text("CUBBY_PATHS=relative"));
    if (call->settings.check == CHECK_CONTENTS)
        MESSAGE_ADD(arena, record, variables, field_of_text("CUBBY_CHECK=contents"));
    if (call->settings.relax)
        MESSAGE_ADD(arena, record, variables,
                    field_of_text(arena_printf(
                        arena, "CUBBY_RELAX=%s",
                        config_value_flags(arena, RELAX_NAMES, call->settings.relax))));
}

static void add_surroundings(const struct plan *plan, Entry__CompileRecord *record)
{
    struct arena *arena = plan->arena;
    const struct call *call = plan->call;
    const char *repository = git_repository_name(arena, plan->roots.project);
    record->location = field_of_text(arena_printf(arena, "%s\n%s", plan->roots.project, call->pwd));
    if (repository)
        record->repository = short_hash_of(arena, repository);

    struct strings layout = strings_from(
        arena, LIST(roots_hide(&plan->roots, call->pwd), roots_hide(&plan->roots, call->cwd)));
    EACH (root, &plan->roots.all) {
        const char *name = roots_name_from_above(&plan->roots, root);
        strings_push(arena, &layout, arena_printf(arena, "%c%s", root->mark, name ? name : ""));
    }
    strings_sort(&layout);
    record->layout = short_hash_of(arena, strings_join(arena, &layout, "\n"));

    struct strings style = variables_select(arena, &call->command.env, VARIABLES_STYLE);
    strings_push(arena, &style,
                 arena_printf(arena, "%d %u", call->terminal.present, call->terminal.columns));
    record->style = short_hash_of(arena, strings_join(arena, &style, "\n"));
}

Entry__CompileRecord *record_of(const struct plan *plan, const struct compilation *done)
{
    struct arena *arena = plan->arena;
    Entry__CompileRecord *record = message_new(arena, &entry__compile_record__descriptor);
    AUTO(table) listed = {0};
    record->version = ENTRY_VERSION;
    record->key_version = KEY_VERSION;
    record->source =
        field_of_text(roots_hide(&plan->roots, roots_absolute(&plan->roots, plan->roots.source)));
    if (!done->inputs.unstorable)
        record->key = short_hash(arena, &done->output.key);
    EACH (part, &plan->fingerprint.parts) {
        MESSAGE_ADD(arena, record, toolchain,
                    item_of(arena, part->name, part->version, &part->digest));
        add_members(plan, part, &listed, record);
    }
    struct strings words = arguments_expand(arena, NULL, &plan->call->command.argv);
    for (size_t i = 1; i < words.count; i++)
        MESSAGE_ADD(arena, record, arguments,
                    field_of_text(roots_hide(&plan->roots, words.items[i])));
    add_variables(plan, record);
    add_surroundings(plan, record);
    add_planned(plan, host_step(plan, &done->results), record);
    add_files(plan, done->inputs.files, &listed, record);
    return record;
}

const char *record_root(struct arena *arena, const Entry__CompileRecord *record)
{
    const char *location = arena_copy(arena, record->location.data, record->location.len);
    return arena_copy(arena, location, strcspn(location, "\n"));
}

const char *record_directory(struct arena *arena, const Entry__CompileRecord *record)
{
    const char *location = arena_copy(arena, record->location.data, record->location.len),
               *newline = strchr(location, '\n');
    return newline ? newline + 1 : location;
}

bool record_fields_differ(ProtobufCBinaryData left, ProtobufCBinaryData right)
{
    return !bytes_equal(field_bytes(left), field_bytes(right));
}

void record_index(Entry__CompileRecord__Item *const *items, size_t count, struct table *by_name)
{
    for (size_t i = 0; i < count; i++)
        table_put(by_name, field_bytes(items[i]->name), items[i]);
}

struct strings record_members_only_in(struct arena *arena, const Entry__CompileRecord *record,
                                      const Entry__CompileRecord *other, ProtobufCBinaryData part)
{
    AUTO(table) by_hash = {0};
    struct strings paths = {0};
    for (size_t i = 0; i < other->n_members; i++)
        table_put(&by_hash, field_bytes(other->members[i]->hash), other->members[i]);
    for (size_t i = 0; i < record->n_members; i++) {
        const Entry__CompileRecord__Item *member = record->members[i];
        if (!record_fields_differ(member->version, part) &&
            !table_get(&by_hash, field_bytes(member->hash)))
            strings_push(arena, &paths, arena_copy(arena, member->name.data, member->name.len));
    }
    return paths;
}
