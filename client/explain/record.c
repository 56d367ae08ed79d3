#include "client/explain/record.h"

#include "client/cache/result.h"
#include "client/drivers/arguments.h"
#include "client/drivers/variables.h"
#include "client/keys/note_key.h"
#include "common/config_value.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/release.h"

#include <string.h>

enum {
    SHORT_HASH = 8
};

static Entry__CompileRecord__Item *item_of(struct arena *arena, const char *name,
                                           const char *version, const struct digest *digest)
{
    Entry__CompileRecord__Item *item = message_new(arena, &entry__compile_record__item__descriptor);
    item->name = field_of_text(name);
    item->version = field_of_text(version);
    item->hash = field_of((struct bytes){arena_copy(arena, digest->hash, SHORT_HASH), SHORT_HASH});
    return item;
}

static void add_files(const struct plan *plan, const struct inputs *inputs,
                      Entry__CompileRecord *record)
{
    EACH (item, &inputs->files->accesses) {
        const struct access *access = *item;
        struct digest digest;
        if (access_reads_file(access) && !access->ambient &&
            snapshot_digest(plan->snapshot, access->seen, &digest))
            MESSAGE_ADD(
                plan->arena, record, files,
                item_of(plan->arena,
                        roots_hide(&plan->roots, roots_absolute(&plan->roots, access->path)), NULL,
                        &digest));
    }
}

/* What the variables and options files of a driver add is seen in the plan alone. */
static void add_planned(const struct plan *plan, Entry__CompileRecord *record)
{
    const struct step *step = plan->steps.items[0];
    EACH (other, &plan->steps)
        if ((*other)->pass && (*other)->pass->for_key_only && !*(*other)->arch)
            step = *other;
    struct strings words = step->options.keyed;
    words.capacity = 0;
    strings_append(plan->arena, &words, &step->options.macros);
    if (plan->passes.count && !plan->passes.items[0]->for_key_only)
        strings_append(plan->arena, &words, &plan->passes.items[0]->command.argv);
    EACH (word, &words)
        if (**word == '-' || (word > words.items && text_equal(word[-1], "-D")))
            MESSAGE_ADD(plan->arena, record, planned,
                        field_of_text(roots_hide(&plan->roots, *word)));
}

Entry__CompileRecord *record_of(const struct plan *plan, const struct inputs *inputs)
{
    struct arena *arena = plan->arena;
    const struct call *call = plan->call;
    Entry__CompileRecord *record = message_new(arena, &entry__compile_record__descriptor);
    record->version = ENTRY_VERSION;
    record->key_version = KEY_VERSION;
    record->location = field_of_text(arena_printf(arena, "%s\n%s", plan->roots.project, call->pwd));
    EACH (part, &plan->fingerprint.parts) {
        MESSAGE_ADD(arena, record, toolchain,
                    item_of(arena, part->name, part->version, &part->digest));
        EACH (member, &part->members)
            MESSAGE_ADD(
                arena, record, members,
                item_of(arena, path_fold(arena, member->path), part->name, &member->digest));
    }
    struct strings words = arguments_expand(arena, NULL, &call->command.argv);
    for (size_t i = 1; i < words.count; i++)
        MESSAGE_ADD(arena, record, arguments,
                    field_of_text(roots_hide(&plan->roots, words.items[i])));
    /* Records are shared, so they hold only variables that are known to carry no secret. */
    struct strings variables = variables_select(arena, &call->command.env, VARIABLES_KNOWN);
    EACH (variable, &variables)
        if (variables_may_show(*variable))
            MESSAGE_ADD(arena, record, variables,
                        field_of_text(roots_hide(&plan->roots, *variable)));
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
    add_planned(plan, record);
    add_files(plan, inputs, record);
    return record;
}

const Entry__CompileRecord *record_previous(const struct planner *planner, const char **there)
{
    const struct plan *plan = &planner->plan;
    for (int shared = 0; shared <= (plan->call->settings.remote != NULL); shared++)
        for (int with_output = 1; with_output >= 0; with_output--) {
            struct digest key = record_key(plan, with_output);
            Local__Entry *entry = daemon_get(planner->daemon, &key, shared);
            Entry__CompileRecord *record =
                entry ? message_unpack(plan->arena, &entry__compile_record__descriptor,
                                       field_bytes(entry->body), NULL)
                      : NULL;
            *there = shared ? "the shared entry" : "the previous compile";
            if (!record || record->version != ENTRY_VERSION)
                continue;
            /* Another checkout, or just another project with a source of that name. */
            const char *root = arena_copy(plan->arena, record->location.data, record->location.len);
            root = arena_copy(plan->arena, root, strcspn(root, "\n"));
            if (!shared && !text_equal(root, plan->roots.project))
                *there = arena_printf(plan->arena, "the previous compile (under %s)", root);
            return record;
        }
    return NULL;
}

void record_store(const struct planner *planner, const Entry__CompileRecord *record, bool uploads)
{
    Local__Entry *entry = daemon_entry(planner->arena, LOCAL__KIND__KIND_NOTE,
                                       message_bytes(planner->arena, &record->base));
    for (int with_output = 0; with_output <= 1; with_output++) {
        struct digest key = record_key(&planner->plan, with_output);
        Local__Request request = LOCAL__REQUEST__INIT;
        request.call_case = LOCAL__REQUEST__CALL_PUT;
        request.put = daemon_put_message(planner->arena, &key, entry);
        request.put->deferred = !uploads;
        (void)!daemon_ask(planner->daemon, &request, -1, NULL, NULL);
    }
}
