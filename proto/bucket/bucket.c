#include "proto/bucket/bucket.h"

void object_release(struct object *object)
{
    buf_release(&object->data);
    free_at(&object->version);
    object->modified_ms = 0;
}
