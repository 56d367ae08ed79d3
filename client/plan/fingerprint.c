#include "client/plan/fingerprint.h"

#include "client/plan/libraries.h"
#include "common/config_value.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/message.h"

static void add_part(struct planner *planner, struct part part)
{
    struct key key;
    key_start_lasting(&key, "part");
    if (!part.version)
        part.version = "unknown";
    key_add_text(&key, "version", part.version);
    EACH (member, &part.members)
        key_add_digest(&key, "member", &member->digest);
    part.digest = key_finish(&key);
    PUSH(planner->arena, &planner->plan.fingerprint.parts, part);
}

static void add_tools(struct planner *planner, const char *name, const char *version,
                      struct tool *const *tools, size_t count)
{
    struct part part = {.name = name, .version = version, .of_programs = true};
    for (size_t i = 0; i < count; i++)
        PUSH(planner->arena, &part.members, (struct member){tools[i]->path, tools[i]->digest});
    add_part(planner, part);
}

static const char *architectures(struct planner *planner)
{
    struct strings names = {0};
    EACH (step, &planner->plan.steps)
        if (*(*step)->arch && !strings_have(&names, (*step)->arch))
            strings_push(planner->arena, &names, (*step)->arch);
    strings_sort(&names);
    return names.count ? strings_join(planner->arena, &names, " ") : "none";
}

static struct digest digest_of_parts(const struct fingerprint *fingerprint)
{
    struct key key;
    key_start_lasting(&key, "fingerprint");
    EACH (part, &fingerprint->parts)
        key_add_digest(&key, part->name, &part->digest);
    return key_finish(&key);
}

bool fingerprint_take(struct planner *planner, struct error *err)
{
    const struct toolchain *toolchain = &planner->plan.toolchain;
    struct part c_library = {0}, cxx_library = {0}, device = {0};
    if (!libraries_c(planner, &c_library, err) ||
        (toolchain->cxx && !libraries_cxx(planner, &cxx_library, err)) ||
        (toolchain->gpu_name && !libraries_device(planner, &device, err)))
        return false;

    add_part(planner, (struct part){.name = "target", .version = toolchain->target});
    add_part(planner, c_library);
    if (toolchain->cxx)
        add_part(planner, cxx_library);
    add_tools(planner, "host compiler", toolchain->host_version, toolchain->host_tools.items,
              toolchain->host_tools.count);
    if (toolchain->gpu_name) {
        add_tools(planner, toolchain->gpu_name, toolchain->gpu_version, toolchain->gpu_tools.items,
                  toolchain->gpu_tools.count);
        add_part(planner, device);
    }
    /* This keeps the entries of each value apart from all others. */
    unsigned relax = planner->call->settings.relax;
    if (relax)
        add_part(planner,
                 (struct part){.name = "relax",
                               .version = config_value_flags(planner->arena, RELAX_NAMES, relax)});
    planner->plan.fingerprint.shared = digest_of_parts(&planner->plan.fingerprint);
    if (toolchain->gpu_name)
        add_part(planner,
                 (struct part){.name = PART_ARCHITECTURES, .version = architectures(planner)});
    planner->plan.fingerprint.whole = digest_of_parts(&planner->plan.fingerprint);
    return true;
}

Cubby__Part *part_describe(struct arena *arena, const struct part *part)
{
    Cubby__Part *message = message_new(arena, &cubby__part__descriptor);
    message->name = text_printable(arena, part->name);
    message->version = text_printable(arena, part->version);
    message->hash = hex_of(arena, part->digest.hash);
    return message;
}

Cubby__Part **fingerprint_describe(struct arena *arena, const struct fingerprint *fingerprint,
                                   size_t *count)
{
    Cubby__Toolchain toolchain = CUBBY__TOOLCHAIN__INIT;
    EACH (part, &fingerprint->parts) {
        struct strings names = {0};
        for (size_t i = 0; part->of_programs && i < part->members.count; i++)
            strings_push(arena, &names, path_base(part->members.items[i].path));
        Cubby__Part *message = part_describe(arena, part);
        message->programs = text_printable(arena, strings_join(arena, &names, " "));
        if (!text_equal(part->name, PART_ARCHITECTURES))
            MESSAGE_ADD(arena, &toolchain, parts, message);
    }
    *count = toolchain.n_parts;
    return toolchain.parts;
}
