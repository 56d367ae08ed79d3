/* nvcc writes the dependency file itself, from the line markers of its passes. This writes the same
 * bytes. */
#include "client/drivers/arguments.h"
#include "client/drivers/nvcc.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

struct request {
    size_t passes;
    const char *target, *directory;
    bool system_headers, phony_targets;
};

/* nvcc takes a backslash in a name for a separator, on Linux too. */
static const char *escaped(struct arena *arena, const char *path)
{
    return text_replace(arena, text_replace(arena, path, "\\", "/"), " ", "\\ ");
}

static struct strings dependencies(const struct plan *plan, const struct observations *observations,
                                   const struct request *request)
{
    AUTO(table) listed = {0};
    struct strings paths = {0};
    for (size_t i = 0; i < request->passes; i++)
        EACH (number, &observations->items[i]->unit.beginnings) {
            const struct unit_file *file = &observations->items[i]->unit.files.items[*number];
            bool wanted = (request->system_headers || !file->system) &&
                          !text_matches(file->path, LIST("<*", "*/"));
            if (wanted && !table_get(&listed, bytes_of(file->path))) {
                table_put(&listed, bytes_of(file->path), &paths);
                strings_push(plan->arena, &paths, escaped(plan->arena, file->path));
            }
        }
    return paths;
}

static bool write_depfile(const struct plan *plan, const struct observations *observations,
                          struct error *err)
{
    const struct request *request = plan->driver_data;
    struct strings paths = dependencies(plan, observations, request);
    AUTO(buf) text = {0};
    if (request->directory)
        buf_printf(&text, "%s/", request->directory);
    buf_printf(&text, "%s : %s\n", request->target, strings_join(plan->arena, &paths, " \\\n    "));
    for (size_t i = 1; request->phony_targets && i < paths.count; i++)
        buf_printf(&text, "\n%s:\n", paths.items[i]);
    return file_write(plan->depfile, buf_bytes(&text), 0666, err);
}

void nvcc_depfile_plan(struct plan *plan, const struct strings *words, const char *path)
{
    struct request *request = NEW(plan->arena, struct request);
    *request = (struct request){
        .passes = plan->passes.count,
        .target = arguments_value(words, LIST("--dependency-target-name")),
        .directory = arguments_value(words, LIST("--output-directory")),
        .system_headers =
            !arguments_find(words, LIST("--generate-nonsystem-dependencies-with-compile")),
        .phony_targets = arguments_find(words, LIST("--generate-dependency-targets")) != NULL,
    };
    if (!request->target)
        request->target = arguments_value(words, LIST("--output-file"));
    if (!request->target) { /* It is the object then, even where none is made. */
        const char *name = path_base(plan->roots.source), *dot = strrchr(name, '.');
        request->target = arena_printf(plan->arena, "%.*s.o",
                                       (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    }
    plan->depfile = path;
    plan->driver_data = request;
    plan->after_passes = write_depfile;
    strings_push(
        plan->arena, &plan->notes,
        roots_hide(&plan->roots,
                   arena_printf(plan->arena, "dependencies of %s in %s: %d %d", request->target,
                                request->directory ? request->directory : "",
                                request->system_headers, request->phony_targets)));
}
