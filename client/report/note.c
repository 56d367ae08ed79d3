#include "client/report/note.h"

#include "client/drivers/arguments.h"
#include "client/keys/environment.h"
#include "client/keys/tool.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/release.h"

#include <string.h>

enum {
    SHORT_HASH = 8
};

static Entry__Note__Item *item_of(struct arena *arena, const char *name, const char *version,
                                  const struct digest *digest)
{
    Entry__Note__Item *item = message_new(arena, &entry__note__item__descriptor);
    item->name = field_of_text(name);
    item->version = field_of_text(version);
    item->hash = field_of((struct bytes){arena_copy(arena, digest->hash, SHORT_HASH), SHORT_HASH});
    return item;
}

static void add_files(struct build *build, Entry__Note *note)
{
    EACH (item, &build->inputs->accesses) {
        const struct access *access = *item;
        struct digest digest;
        if (access_reads_file(access) && !access->ambient &&
            snapshot_digest(&build->snapshot, access->seen, &digest))
            MESSAGE_ADD(
                build->arena, note, files,
                item_of(build->arena,
                        places_hide(&build->places, places_absolute(&build->places, access->path)),
                        NULL, &digest));
    }
}

/* What the variables and options files of nvcc or a wrapper add is seen in the plan alone. */
static void add_planned(struct build *build, Entry__Note *note)
{
    const struct plan *plan = &build->plan;
    const struct step *step = plan->steps.items[0];
    EACH (other, &plan->steps)
        if ((*other)->pass && (*other)->pass->shadow && !*(*other)->arch)
            step = *other;
    struct strings words = step->keyed;
    words.capacity = 0;
    strings_append(build->arena, &words, &step->macros);
    if (plan->passes.count && !plan->passes.items[0]->shadow)
        strings_append(build->arena, &words, &plan->passes.items[0]->command.argv);
    EACH (word, &words)
        if (**word == '-' ? !text_starts(*word, "-cuid=")
                          : word > words.items && text_equal(word[-1], "-D"))
            MESSAGE_ADD(build->arena, note, planned,
                        field_of_text(places_hide(&build->places, *word)));
}

static Entry__Note *note_of(struct build *build)
{
    struct arena *arena = build->arena;
    const struct call *call = build->call;
    Entry__Note *note = message_new(arena, &entry__note__descriptor);
    note->version = ENTRY_VERSION;
    note->key_version = KEY_VERSION;
    note->location = field_of_text(arena_printf(arena, "%s\n%s", build->places.root, call->pwd));
    EACH (part, &build->fingerprint.parts) {
        MESSAGE_ADD(arena, note, toolchain,
                    item_of(arena, part->name, part->version, &part->digest));
        EACH (member, &part->members)
            MESSAGE_ADD(
                arena, note, members,
                item_of(arena, path_fold(arena, member->path), part->name, &member->digest));
    }
    struct strings words = arguments_expand(build, &call->command.argv);
    for (size_t i = 1; i < words.count; i++)
        MESSAGE_ADD(arena, note, arguments,
                    field_of_text(places_hide(&build->places, words.items[i])));
    /* Notes are shared, so they hold only variables that are known to carry no secret. */
    struct strings variables = environment_select(arena, &call->command.env, VARIABLES_KNOWN);
    EACH (variable, &variables)
        if (text_matches(*variable, LIST("NVCC_PREPEND_FLAGS=*", "NVCC_APPEND_FLAGS=*",
                                         "NVCC_CCBIN=*", "HIPCC_COMPILE_FLAGS_APPEND=*",
                                         "HCC_AMDGPU_TARGET=*", "CCC_OVERRIDE_OPTIONS=*", "CPATH=*",
                                         "C_INCLUDE_PATH=*", "CPLUS_INCLUDE_PATH=*")))
            MESSAGE_ADD(arena, note, variables,
                        field_of_text(places_hide(&build->places, *variable)));
    add_planned(build, note);
    add_files(build, note);
    return note;
}

/* One source may be compiled into several objects, each with its own flags. */
static struct digest note_key(struct build *build, bool with_output)
{
    const char *output = with_output ? build->plan.output : NULL;
    struct key key;
    key_start_lasting(&key, "note");
    key_add_text(&key, "unit",
                 output ? places_unit_name(&build->places, output, true)
                        : places_source_name(&build->places));
    return key_finish(&key);
}

static Entry__Note *previous_note(struct build *build, const char **there)
{
    for (int shared = 0; shared <= (build->call->settings.remote != NULL); shared++)
        for (int with_output = 1; with_output >= 0; with_output--) {
            struct digest key = note_key(build, with_output);
            Local__Entry *entry = daemon_get(&build->daemon, &key, shared);
            Entry__Note *note = entry ? message_unpack(build->arena, &entry__note__descriptor,
                                                       field_bytes(entry->body), NULL)
                                      : NULL;
            *there = shared ? "the shared entry" : "the previous compile";
            if (!note || note->version != ENTRY_VERSION)
                continue;
            /* Another checkout, or just another project with a source of that name. */
            const char *root = arena_copy(build->arena, note->location.data, note->location.len);
            root = arena_copy(build->arena, root, strcspn(root, "\n"));
            if (!shared && !text_equal(root, build->places.root))
                *there = arena_printf(build->arena, "the previous compile (under %s)", root);
            return note;
        }
    return NULL;
}

static void give(struct build *build, struct verdict *verdict, enum cause cause, const char *reason)
{
    if (!verdict->cause)
        verdict->cause = cause;
    strings_push(build->arena, &verdict->reasons, reason);
}

static void explain(struct build *build, const Entry__Note *note, struct verdict *verdict)
{
    struct comparison comparison = {.build = build, .now = note, .verdict = verdict};
    comparison.before = previous_note(build, &comparison.there);
    if (comparison.before && comparison.before->key_version != KEY_VERSION)
        give(build, verdict, CAUSE_NOT_STORED,
             arena_printf(build->arena, "%s was made by a release of Cubby with other keys",
                          comparison.there));
    else if (comparison.before)
        note_compare(&comparison);
    else if (build->daemon.lost.code)
        build_unstorable(build, build->daemon.lost.message);
    else
        give(build, verdict, CAUSE_FIRST, "first compile of this source");
    if (build->clocked)
        give(build, verdict, CAUSE_CLOCK, "it uses __DATE__, __TIME__ or __TIMESTAMP__");
    if (build->unstorable)
        give(build, verdict, CAUSE_UNSTORABLE,
             arena_printf(build->arena, "the result was not stored: %s", build->unstorable));
    if (!verdict->cause && needs_have(&build->needs, NEED_STYLE))
        give(build, verdict, CAUSE_NOT_STORED,
             "its messages are not in the store for this terminal and language");
    if (!verdict->cause)
        give(build, verdict, CAUSE_NOT_STORED,
             "its sources, flags and toolchain are unchanged, but the result is not in the store");
    if (build->opaque_because)
        give(build, verdict, CAUSE_NONE,
             arena_printf(build->arena, "it is cached only as a whole, because %s",
                          build->opaque_because));
    if (build->remote_failure)
        give(build, verdict, CAUSE_NONE, build->remote_failure);
    else if (build->daemon.remote_trouble)
        give(build, verdict, CAUSE_NONE, build->daemon.remote_trouble);
}

void note_explain(struct build *build, struct verdict *verdict)
{
    Entry__Note *note = note_of(build);
    bool hit = verdict->outcome == OUTCOME_HIT;
    if (!hit)
        explain(build, note, verdict);
    /* After a hit the server has a note already. */
    Local__Entry *entry =
        daemon_entry(build->arena, hit ? LOCAL__KIND__KIND_MEMO : LOCAL__KIND__KIND_NOTE,
                     message_bytes(build->arena, &note->base));
    for (int with_output = 0; with_output <= 1; with_output++) {
        struct digest key = note_key(build, with_output);
        (void)!daemon_put(&build->daemon, &key, entry, NULL);
    }
}
