#include "server/diff/excerpt.h"

#include "common/text.h"
#include "server/diff/fields.h"

enum {
    LINES_BEFORE = 2,
    LINES = 8,
    LINE_WIDTH = 120,
    ROW_SIZE = 16,
    SAMPLE_SIZE = 4096,
};

bool looks_like_text(struct bytes data)
{
    for (size_t i = 0; i < data.size && i < SAMPLE_SIZE; i++)
        if (!data.data[i] || ((uint8_t)data.data[i] < ' ' && !strchr("\t\n\f\r\x1b", data.data[i])))
            return false;
    return true;
}

size_t first_difference(struct bytes left, struct bytes right)
{
    size_t at = 0;
    while (at < left.size && at < right.size && left.data[at] == right.data[at])
        at++;
    return at;
}

size_t line_number_at(struct bytes text, size_t offset)
{
    size_t number = 1;
    for (size_t i = 0; i < offset; i++)
        number += text.data[i] == '\n';
    return number;
}

char *printable(struct arena *arena, struct bytes text, size_t most)
{
    AUTO(buf) plain = {0};
    AUTO(buf) escaped = {0};
    for (size_t i = 0; i < text.size && i < most; i++)
        if (text.data[i] == '\t')
            buf_add_text(&plain, "  ");
        else if (text.data[i])
            buf_add_char(&plain, text.data[i]);
        else
            buf_add_text(&plain, "\\x00");
    text_add_printable(&escaped, buf_text(&plain));
    return arena_printf(arena, "%s%s", buf_text(&escaped), text.size > most ? "..." : "");
}

static size_t line_start(struct bytes text, size_t offset)
{
    while (offset && text.data[offset - 1] != '\n')
        offset--;
    return offset;
}

static struct strings lines_around(struct arena *arena, struct bytes text, size_t offset)
{
    struct strings lines = {0};
    if (!text.size)
        return lines;
    size_t changed = line_start(text, offset), start = changed;
    for (int i = 0; i < LINES_BEFORE && start; i++)
        start = line_start(text, start - 1);
    size_t number = line_number_at(text, start);
    struct bytes rest = slice_after(text, start);
    for (struct bytes line; lines.count < LINES && bytes_next_line(&rest, &line);) {
        /* A long line is shown from just before its difference. */
        bool cut = line.data == text.data + changed && offset - changed >= LINE_WIDTH;
        if (cut)
            line = slice_after(line, offset - changed - LINE_WIDTH / 2);
        line.size -= line.data[line.size - 1] == '\n';
        strings_push(arena, &lines,
                     arena_printf(arena, "%zu: %s%s", number++, cut ? "..." : "",
                                  printable(arena, line, LINE_WIDTH)));
    }
    return lines;
}

static struct strings rows_around(struct arena *arena, struct bytes data, size_t offset)
{
    struct strings rows = {0};
    size_t row = offset / ROW_SIZE;
    row -= row < LINES_BEFORE ? row : LINES_BEFORE;
    for (size_t at = row * ROW_SIZE; at < data.size && rows.count < LINES; at += ROW_SIZE) {
        AUTO(buf) text = {0};
        buf_printf(&text, "%06zx:", at);
        for (size_t i = at; i < at + ROW_SIZE && i < data.size; i++)
            buf_printf(&text, "%s%02x", i % 4 ? "" : " ", (uint8_t)data.data[i]);
        strings_push(arena, &rows, arena_strdup(arena, text.data));
    }
    return rows;
}

void excerpts_of(struct arena *arena, struct bytes left, struct bytes right,
                 struct strings *left_lines, struct strings *right_lines)
{
    size_t offset = first_difference(left, right);
    bool text = looks_like_text(left) && looks_like_text(right);
    *left_lines = (text ? lines_around : rows_around)(arena, left, offset);
    *right_lines = (text ? lines_around : rows_around)(arena, right, offset);
}
