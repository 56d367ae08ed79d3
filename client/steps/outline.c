#include "client/steps/outline.h"

#include "common/file.h"
#include "common/text.h"

#include <string.h>

void outline_plan(struct build *build, struct step *step, const char *source)
{
    struct pass *pass = step->pass;
    struct strings words = {0};
    pass->outlined = source;
    pass->outline = arena_printf(build->arena, "%s.outline", source);
    EACH (word, &pass->command.argv)
        strings_push(build->arena, &words, text_equal(*word, source) ? pass->outline : *word);
    pass->command.argv = words;
    step->keeps_macros = true;
}

static bool is_directive(const char *line)
{
    line += strspn(line, " \t");
    if (*line++ != '#')
        return false;
    line += strspn(line, " \t");
    return !(*line >= '0' && *line <= '9') && !text_starts(line, "line");
}

/* A file that the compile reads and the outline does not lead to becomes one of the step's needs.
 */
bool outline_write(const struct pass *pass, struct buf *text, struct error *err)
{
    AUTO(buf) outline = {0};
    if (!file_read(pass->outlined, text, err))
        return false;
    bool continued = false;
    for (struct bytes rest = buf_bytes(text), line; bytes_next_line(&rest, &line);) {
        if (!continued && !is_directive(line.data))
            continue;
        buf_add(&outline, line.data, line.size);
        continued = line.size > 1 && line.data[line.size - 2] == '\\';
    }
    return file_write(pass->outline, buf_bytes(&outline), 0666, err);
}
