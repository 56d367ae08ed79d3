#include "client/keys/fingerprint.h"

#include "client/keys/key.h"
#include "client/keys/libraries.h"
#include "client/keys/tool.h"
#include "common/text.h"

static void add_part(struct build *build, struct part part)
{
    struct key key;
    key_start_lasting(&key, "part");
    if (!part.version)
        part.version = "unknown";
    key_add_text(&key, "version", part.version);
    EACH (member, &part.members)
        key_add_digest(&key, "member", &member->digest);
    part.digest = key_finish(&key);
    PUSH(build->arena, &build->fingerprint.parts, part);
}

static void add_tools(struct build *build, const char *name, const char *version,
                      struct tool *const *tools, size_t count)
{
    struct part part = {.name = name, .version = version};
    for (size_t i = 0; i < count; i++)
        PUSH(build->arena, &part.members, (struct member){tools[i]->path, tools[i]->digest});
    add_part(build, part);
}

static const char *architectures(struct build *build)
{
    struct strings names = {0};
    EACH (step, &build->plan.steps)
        if (*(*step)->arch && !strings_have(&names, (*step)->arch))
            strings_push(build->arena, &names, (*step)->arch);
    strings_sort(&names);
    return names.count ? strings_join(build->arena, &names, " ") : "none";
}

static struct digest digest_of_parts(const struct fingerprint *fingerprint)
{
    struct key key;
    key_start_lasting(&key, "fingerprint");
    EACH (part, &fingerprint->parts)
        key_add_digest(&key, part->name, &part->digest);
    return key_finish(&key);
}

bool fingerprint_take(struct build *build, struct error *err)
{
    const struct toolchain *toolchain = &build->plan.toolchain;
    struct part c_library = {0}, cxx_library = {0}, device = {0};
    if (!libraries_c(build, &c_library, err) ||
        (toolchain->cxx && !libraries_cxx(build, &cxx_library, err)) ||
        (toolchain->gpu_name && !libraries_device(build, &device, err)))
        return false;

    add_part(build, (struct part){.name = "target", .version = toolchain->target});
    add_part(build, c_library);
    if (toolchain->cxx)
        add_part(build, cxx_library);
    add_tools(build, "host compiler", toolchain->host_version, toolchain->host_tools.items,
              toolchain->host_tools.count);
    if (toolchain->gpu_name) {
        add_tools(build, toolchain->gpu_name, toolchain->gpu_version, toolchain->gpu_tools.items,
                  toolchain->gpu_tools.count);
        add_part(build, device);
    }
    build->fingerprint.shared = digest_of_parts(&build->fingerprint);
    if (toolchain->gpu_name)
        add_part(build, (struct part){.name = PART_ARCHITECTURES, .version = architectures(build)});
    build->fingerprint.whole = digest_of_parts(&build->fingerprint);
    return true;
}
