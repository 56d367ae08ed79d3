#include "proto/builds/formats.h"

#include "common/text.h"
#include "proto/builds/summary.h"
#include "proto/builds/summary_page.h"
#include "proto/wire/json.h"

json_t *summary_json(struct arena *arena, const struct build_file *file)
{
    json_t *answer = message_to_json(&file->head->build->base),
           *lists = message_to_json(&summary_of(arena, file)->base);
    json_object_update(answer, lists);
    json_decref(lists);
    return answer;
}

static void write_json(struct arena *arena, const struct build_file *file, struct buf *out)
{
    json_t *answer = summary_json(arena, file);
    AUTO_FREE char *text = xcheck(json_dumps(answer, JSON_INDENT(2)));
    json_decref(answer);
    buf_printf(out, "%s\n", text);
}

static void write_text(struct arena *arena, const struct build_file *file, struct buf *out)
{
    page_write_text(summary_page(arena, file, summary_of(arena, file), PAGE_BRIEF), out);
}

static void write_markdown(struct arena *arena, const struct build_file *file, struct buf *out)
{
    page_write_markdown(summary_page(arena, file, summary_of(arena, file), PAGE_BRIEF), out);
}

static void write_html(struct arena *arena, const struct build_file *file, struct buf *out)
{
    page_write_html(summary_page(arena, file, summary_of(arena, file), PAGE_FULL), out);
}

static const struct summary_format formats[] = {{"text", write_text},
                                                {"markdown", write_markdown},
                                                {"json", write_json},
                                                {"html", write_html},
                                                {"trace", trace_write}};

const struct summary_format *summary_format_named(const char *name, struct error *err)
{
    AUTO(buf) names = {0};
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (text_equal(formats[i].name, name))
            return &formats[i];
        buf_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
    }
    error_set(err, ERR_INVALID, "'%s' is no format: expected one of %s", name, buf_text(&names));
    return NULL;
}
