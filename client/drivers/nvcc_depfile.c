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

static struct strings dependencies(struct build *build, const struct request *request)
{
    AUTO(table) listed = {0};
    struct strings paths = {0};
    for (size_t i = 0; i < request->passes; i++)
        EACH (number, &build->plan.passes.items[i]->unit.beginnings) {
            const struct unit_file *file = &build->plan.passes.items[i]->unit.files.items[*number];
            bool wanted = (request->system_headers || !file->system) &&
                          !text_matches(file->path, LIST("<*", "*/"));
            if (wanted && !table_get(&listed, bytes_of(file->path))) {
                table_put(&listed, bytes_of(file->path), build);
                strings_push(build->arena, &paths, escaped(build->arena, file->path));
            }
        }
    return paths;
}

static bool write_depfile(struct build *build, struct error *err)
{
    const struct request *request = build->plan.driver_data;
    const char *target = request->target ? request->target : build->plan.output;
    struct strings paths = dependencies(build, request);
    AUTO(buf) text = {0};
    if (request->directory)
        buf_printf(&text, "%s/", request->directory);
    buf_printf(&text, "%s : %s\n", target, strings_join(build->arena, &paths, " \\\n    "));
    for (size_t i = 1; request->phony_targets && i < paths.count; i++)
        buf_printf(&text, "\n%s:\n", paths.items[i]);
    return file_write(build->plan.depfile, buf_bytes(&text), 0666, err);
}

void nvcc_depfile_plan(struct build *build, const struct strings *words, const char *path)
{
    struct request *request = NEW(build->arena, struct request);
    *request = (struct request){
        .passes = build->plan.passes.count,
        .target = arguments_value(words, LIST("--dependency-target-name")),
        .directory = arguments_value(words, LIST("--output-directory")),
        .system_headers =
            !arguments_find(words, LIST("--generate-nonsystem-dependencies-with-compile")),
        .phony_targets = arguments_find(words, LIST("--generate-dependency-targets")) != NULL,
    };
    if (!request->target)
        request->target = arguments_value(words, LIST("--output-file"));
    if (!request->target)
        request->directory = NULL; /* The plan's output has it already. */
    build->plan.depfile = path;
    build->plan.driver_data = request;
    build->plan.preprocessed = write_depfile;
    strings_push(
        build->arena, &build->plan.notes,
        places_hide(&build->places, arena_printf(build->arena, "dependencies of %s in %s: %d %d",
                                                 request->target ? request->target : "the output",
                                                 request->directory ? request->directory : "",
                                                 request->system_headers, request->phony_targets)));
}
