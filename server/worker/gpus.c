#include "server/worker/gpus.h"

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

static struct strings matches(struct arena *arena, const char *pattern)
{
    struct strings paths = {0};
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strings_push(arena, &paths, arena_strdup(arena, found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

static const char *value_after(struct arena *arena, const char *text, const char *label)
{
    const char *value = strstr(text, label);
    if (!value)
        return NULL;
    value += strlen(label);
    value += strspn(value, " \t");
    return arena_copy(arena, value, strcspn(value, "\n"));
}

/* NVIDIA's driver describes each card in /proc. */
static const char *model_of(struct arena *arena, const char *device)
{
    const char *minor = text_after(path_base(device), "nvidia");
    struct strings cards = matches(arena, "/proc/driver/nvidia/gpus/*/information");
    EACH (card, &cards) {
        AUTO(buf) text = {0};
        if (minor && file_read(*card, &text, NULL) &&
            text_equal(value_after(arena, text.data, "Device Minor:"), minor))
            return value_after(arena, text.data, "Model:");
    }
    return NULL;
}

struct gpus gpus_find(struct arena *arena, const struct strings *patterns)
{
    struct gpus gpus = {0};
    EACH (pattern, patterns) {
        struct strings paths = matches(arena, *pattern);
        EACH (path, &paths) {
            struct stat status;
            if (stat(*path, &status) != 0 || !S_ISCHR(status.st_mode))
                continue;
            strings_push(arena, &gpus.devices, *path);
            if (text_matches(path_base(*path), LIST("nvidiactl", "nvidia-*", "kfd")))
                continue;
            const char *model = model_of(arena, *path);
            strings_push(arena, &gpus.names,
                         model ? arena_printf(arena, "%s (%s)", *path, model) : *path);
        }
    }
    return gpus;
}
