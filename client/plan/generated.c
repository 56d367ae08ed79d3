#include "client/plan/generated.h"

#include "common/file.h"
#include "common/text.h"

#include <string.h>

void generated_plan(const struct plan *plan, struct step *step, const char *source)
{
    struct pass *pass = step->pass;
    struct strings words = {0};
    pass->generated = source;
    pass->directives_file = arena_printf(plan->arena, "%s.directives", source);
    EACH (word, &pass->command.argv)
        strings_push(plan->arena, &words,
                     text_equal(*word, source) ? pass->directives_file : *word);
    pass->command.argv = words;
}

/* What follows the '#', or NULL if the line is no directive. */
static const char *directive_of(const char *line)
{
    line += strspn(line, " \t");
    return *line == '#' ? line + 1 + strspn(line + 1, " \t") : NULL;
}

/* A file that the compile reads and the directives do not lead to becomes a dependency. Of
 * the line markers, only the one in force at an #include is kept: in a system header, gcc resolves
 * the included file's path. */
bool generated_write_directives(const struct pass *pass, struct buf *text, struct error *err)
{
    AUTO(buf) directives = {0};
    if (!file_read(pass->generated, text, err))
        return false;
    bool continued = false;
    struct bytes marker = {"", 0};
    for (struct bytes rest = buf_bytes(text), line; bytes_next_line(&rest, &line);) {
        const char *directive = continued ? "" : directive_of(line.data);
        if (!directive)
            continue;
        if ((*directive >= '0' && *directive <= '9') || text_starts(directive, "line")) {
            marker = memchr(line.data, '"', line.size) ? line : marker;
            continue;
        }
        if (text_starts(directive, "include"))
            buf_add(&directives, marker.data, marker.size);
        buf_add(&directives, line.data, line.size);
        continued = line.size > 1 && line.data[line.size - 2] == '\\';
    }
    return file_write(pass->directives_file, buf_bytes(&directives), 0666, err);
}
