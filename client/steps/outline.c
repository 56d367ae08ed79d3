#include "client/steps/outline.h"

#include "common/file.h"
#include "common/text.h"

#include <string.h>

void outline_plan(struct build *build, struct step *step, const char *source)
{
    struct pass *pass = step->pass;
    struct strings words = {0};
    pass->deferred = true;
    pass->outlined = source;
    pass->outline = arena_printf(build->arena, "%s.outline", source);
    EACH (word, &pass->command.argv)
        strings_push(build->arena, &words, text_equal(*word, source) ? pass->outline : *word);
    pass->command.argv = words;
}

/* What follows the '#', or NULL if the line is no directive. */
static const char *directive_of(const char *line)
{
    line += strspn(line, " \t");
    return *line == '#' ? line + 1 + strspn(line + 1, " \t") : NULL;
}

/* A file that the compile reads and the outline does not lead to becomes a need of the step. Of the
 * line markers, only the one in force at an #include is kept: in a system header, gcc resolves the
 * included file's path. */
bool outline_write(const struct pass *pass, struct buf *text, struct error *err)
{
    AUTO(buf) outline = {0};
    if (!file_read(pass->outlined, text, err))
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
            buf_add(&outline, marker.data, marker.size);
        buf_add(&outline, line.data, line.size);
        continued = line.size > 1 && line.data[line.size - 2] == '\\';
    }
    return file_write(pass->outline, buf_bytes(&outline), 0666, err);
}
