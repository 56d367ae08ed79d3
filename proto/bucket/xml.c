#include "proto/bucket/xml.h"

#include "common/text.h"

#include <expat.h>
#include <limits.h>
#include <string.h>

enum {
    MAX_PATH_SIZE = 256,
    MAX_ELEMENTS = 50 * 1000,
};

struct reader {
    XML_Parser parser;
    struct arena *arena;
    struct xml *xml;
    struct buf *path, *text;
    const char *refusal;
};

static void refuse(struct reader *reader, const char *why)
{
    reader->refusal = why;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct reader *reader = context;
    buf_printf(reader->path, "/%s", name);
    buf_clear(reader->text);
    if (reader->path->size > MAX_PATH_SIZE || reader->xml->count >= MAX_ELEMENTS)
        refuse(reader, "it is too deep, or has too many elements");
}

static void on_text(void *context, const char *text, int size)
{
    const struct reader *reader = context;
    buf_add(reader->text, text, (size_t)size);
}

static void on_end(void *context, const char *name)
{
    struct reader *reader = context;
    struct buf *path = reader->path;
    PUSH(reader->arena, reader->xml,
         (struct xml_element){arena_copy(reader->arena, path->data, path->size),
                              arena_strdup(reader->arena, buf_text(reader->text))});
    path->size -= strlen("/") + strlen(name);
    buf_clear(reader->text);
}

static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
    (void)name;
    (void)system;
    (void)public;
    (void)has_subset;
    refuse(context, "it has a DOCTYPE");
}

bool xml_read(struct arena *arena, struct bytes text, struct xml *xml, struct error *err)
{
    /* S3 sends white space to keep a slow request alive, which may come before the declaration. */
    while (text.size && strchr(" \t\r\n", *text.data))
        text = (struct bytes){text.data + 1, text.size - 1};
    AUTO(buf) path = {0};
    AUTO(buf) inner = {0};
    *xml = (struct xml){0};
    struct reader reader = {xcheck(XML_ParserCreate(NULL)), arena, xml, &path, &inner, NULL};
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    int size = text.size < INT_MAX ? (int)text.size : INT_MAX;
    bool read =
        XML_Parse(reader.parser, text.data, size, XML_TRUE) == XML_STATUS_OK ||
        FAIL(err, ERR_CORRUPT, "its reply is not the XML that was expected: %s",
             reader.refusal ? reader.refusal : XML_ErrorString(XML_GetErrorCode(reader.parser)));
    XML_ParserFree(reader.parser);
    return read;
}

const char *xml_text(const struct xml *xml, const char *path_end)
{
    EACH (element, xml)
        if (text_ends(element->path, path_end))
            return *element->text ? element->text : NULL;
    return NULL;
}

const char *xml_escaped(struct arena *arena, const char *text)
{
    text = text_replace(arena, text, "&", "&amp;");
    return text_replace(arena, text_replace(arena, text, "<", "&lt;"), ">", "&gt;");
}

const char *xml_error_text(struct arena *arena, const struct xml *xml)
{
    const char *code = xml_text(xml, "/Error/Code"), *message = xml_text(xml, "/Error/Message");
    if (!code)
        return NULL;
    AUTO(buf) shown = {0};
    text_add_printable(&shown, arena_printf(arena, "%.40s%s%.240s", code, message ? ": " : "",
                                            message ? message : ""));
    return arena_strdup(arena, shown.data);
}
