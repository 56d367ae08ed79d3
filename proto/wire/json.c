#include "proto/wire/json.h"

#include "common/text.h"
#include "proto/wire/message.h"

#include <string.h>

static size_t size_of(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(uint32_t);
    }
}

static json_t *bytes_to_json(const ProtobufCBinaryData *data)
{
    AUTO(buf) text = {0};
    buf_add(&text, data->data, data->len);
    return text_json(buf_text(&text));
}

/* NULL for a message that is not set. */
static json_t *value_to_json(const ProtobufCFieldDescriptor *field, const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return json_integer(*(const int64_t *)value);
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(*(const uint32_t *)value);
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(*(const protobuf_c_boolean *)value);
    case PROTOBUF_C_TYPE_STRING:
        return text_json(*(const char *const *)value);
    case PROTOBUF_C_TYPE_BYTES:
        return bytes_to_json(value);
    case PROTOBUF_C_TYPE_MESSAGE:
        return *(const void *const *)value ? message_to_json(*(const void *const *)value) : NULL;
    default:
        return json_integer(*(const int32_t *)value);
    }
}

json_t *message_to_json(const ProtobufCMessage *message)
{
    json_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *member = (const char *)message + field->offset,
                   *quantifier = (const char *)message + field->quantifier_offset;
        if ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
            *(const uint32_t *)quantifier != field->id)
            continue;
        bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        json_t *value = repeated ? json_array() : value_to_json(field, member);
        for (size_t j = 0; repeated && j < *(const size_t *)quantifier; j++)
            json_array_append_new(
                value, value_to_json(field, *(const char *const *)member + j * size_of(field)));
        if (value)
            json_object_set_new(object, field->name, value);
    }
    return object;
}

static bool integer_from_json(const ProtobufCFieldDescriptor *field, const json_t *json,
                              void *value)
{
    json_int_t number = json_integer_value(json);
    bool is_unsigned =
        field->type == PROTOBUF_C_TYPE_UINT32 || field->type == PROTOBUF_C_TYPE_UINT64;
    if (!json_is_integer(json) || (is_unsigned && number < 0))
        return false;
    if (size_of(field) == sizeof(int64_t)) {
        *(int64_t *)value = number;
        return true;
    }
    *(int32_t *)value = (int32_t)number;
    return number >= INT32_MIN && number <= (is_unsigned ? (json_int_t)UINT32_MAX : INT32_MAX);
}

static bool value_from_json(struct arena *arena, const ProtobufCFieldDescriptor *field,
                            json_t *json, void *value, struct error *err)
{
    char *text = json_is_string(json) ? arena_strdup(arena, json_string_value(json)) : NULL;
    bool fits = text;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return (*(void **)value = message_from_json(arena, field->descriptor, json, err));
    case PROTOBUF_C_TYPE_STRING:
        *(char **)value = text;
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)value = field_of_text(text);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)value = json_is_true(json);
        fits = json_is_boolean(json);
        break;
    default:
        fits = integer_from_json(field, json, value);
    }
    return fits ||
           FAIL(err, ERR_INVALID, "the field '%s' has a value of the wrong type", field->name);
}

static bool field_from_json(struct arena *arena, const ProtobufCFieldDescriptor *field,
                            json_t *json, char *message, struct error *err)
{
    void *member = message + field->offset, *quantifier = message + field->quantifier_offset;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *(uint32_t *)quantifier = field->id;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return value_from_json(arena, field, json, member, err);
    if (!json_is_array(json))
        return FAIL(err, ERR_INVALID, "the field '%s' must be a list", field->name);
    size_t count = *(size_t *)quantifier = json_array_size(json);
    char *items = *(char **)member = arena_alloc(arena, count * size_of(field));
    for (size_t i = 0; i < count; i++)
        if (!value_from_json(arena, field, json_array_get(json, i), items + i * size_of(field),
                             err))
            return false;
    return true;
}

void *message_from_json(struct arena *arena, const ProtobufCMessageDescriptor *type, json_t *object,
                        struct error *err)
{
    if (!json_is_object(object)) {
        error_set(err, ERR_INVALID, "a %s must be a JSON object", type->short_name);
        return NULL;
    }
    void *message = message_new(arena, type);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(type, name);
        if (!field)
            error_set(err, ERR_INVALID, "a %s has no field '%s'", type->short_name, name);
        if (!field || !field_from_json(arena, field, json_object_iter_value(at), message, err))
            return NULL;
    }
    return message;
}
