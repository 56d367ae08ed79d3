/* Any message as JSON, and back. Fields keep their names, numbers are numbers, and every field is
 * present except a message that is not set. `bytes` are text. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>

json_t *message_to_json(const ProtobufCMessage *message);
/* Fails on an unknown field or a value of the wrong type. */
MUST_CHECK void *message_from_json(struct arena *arena, const ProtobufCMessageDescriptor *type,
                                   json_t *object, struct error *err);
