#include "client/drivers/nvcc_files.h"

#include "common/path.h"
#include "common/text.h"

#include <string.h>

static const struct kind {
    const char *suffix;
    bool marked, unwanted;
} kinds[] = {
    {".cpp1.ii", true, false},        {".cpp4.ii", true, false},   {".cudafe1.cpp", true, false},
    {".cudafe1.stub.c", true, false}, {".cudafe1.c", false, true}, {".cudafe1.gpu", false, true},
    {".module_id", false, false},     {".ptx", false, false},      {".ltoir", false, false},
    {".optixir", false, false},       {".cubin", false, false},    {".fatbin.c", false, false},
    {".fatbin", false, true},         {".ii", true, false},        {".i", true, false},
};

static const struct kind *kind_of(const char *name)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_ends(name, kinds[i].suffix))
            return &kinds[i];
    return NULL;
}

void nvcc_files_start(struct nvcc_files *files, struct planner *planner)
{
    const char *base = path_base(planner->plan.roots.source), *dot = strrchr(base, '.');
    char *stem = arena_copy(planner->arena, base, dot ? (size_t)(dot - base) : strlen(base));
    for (char *at = stem; *at; at++)
        if (!text_is_word_char(*at) && *at != '-')
            *at = '_';
    *files = (struct nvcc_files){.planner = planner, .stem = stem};
}

const char *nvcc_files_mention(const char *word)
{
    const char *name = strstr(word, "tmpxft_");
    return name && !strchr(name, '/') ? name : NULL;
}

struct nvcc_file *nvcc_files_find(const struct nvcc_files *files, const char *name)
{
    EACH (file, &files->files)
        if (text_equal(file->name, name))
            return file;
    return NULL;
}

const char *nvcc_files_shared_name(const struct nvcc_files *files, const char *name)
{
    const struct kind *kind = kind_of(name);
    return kind ? arena_printf(files->planner->arena, "%s%s", files->stem, kind->suffix) : NULL;
}

static bool is_taken(const struct nvcc_files *files, const char *path)
{
    EACH (file, &files->files)
        if (text_equal(file->file->path, path))
            return true;
    return false;
}

bool nvcc_files_add(struct nvcc_files *files, const char *name, const char *arch,
                    struct nvcc_file **added, struct error *err)
{
    struct arena *arena = files->planner->arena;
    const struct kind *kind = kind_of(name);
    if (!kind)
        return FAIL(err, ERR_UNSUPPORTED, "the plan has an unknown kind of file, %s", name);
    const char *start = plan_scratch_path(
        &files->planner->plan, arena_printf(arena, "%s%s%s", files->stem, *arch ? "." : "", arch));
    const char *path = arena_printf(arena, "%s%s", start, kind->suffix);
    for (unsigned twin = 2; is_taken(files, path); twin++)
        path = arena_printf(arena, "%s.%u%s", start, twin, kind->suffix);

    struct plan_file *file = plan_new_file(arena, path);
    file->marked = kind->marked;
    file->unwanted = kind->unwanted;
    PUSH(arena, &files->files, (struct nvcc_file){name, file, NULL});
    *added = &files->files.items[files->files.count - 1];
    return true;
}
