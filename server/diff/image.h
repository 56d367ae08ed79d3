/* An image is one architecture's code in a file: the host's part of an object, a cubin, PTX, an AMD
 * code object. A file that is not understood is one image without an architecture. */
#pragma once

#include "common/digest.h"
#include "server/diff/object.h"

enum {
    MOST_IMAGES = 256
};

struct image {
    const char *arch;
    const char *name; /* Its form, such as "cubin". Unique for the architecture. */
    struct bytes data;
    struct bytes notes; /* What its container says of it, apart from size and compression. */
    bool by_elements;   /* Only `elements` count, since `data` also holds other images. */
    struct elements elements;
    struct digest digest; /* Of all that counts. */
};

struct images {
    struct budget budget;
    VEC(struct image) list;
    unsigned depth; /* Of the container being read. */
    bool overflowed;
};

/* Gives at least one image. They borrow `file`. */
void images_read(struct images *images, struct arena *arena, struct bytes file);
/* Empty if the image has no parts that can be read. */
struct elements image_elements(struct images *images, const struct image *image);

/* For the readers of containers. */

/* A NULL `name` is taken from the data. */
void images_add(struct images *images, const char *arch, const char *name, struct bytes data,
                struct bytes notes);
/* Adds the images of the containers that fill `data`, and whatever is left as one more. */
struct offsets images_add_containers(struct images *images, struct bytes data);

/* Each adds the images of the container at the start of `data`. It returns the container's size, or
 * 0 if that is malformed. */
#define FATBIN_MAGIC "\x50\xed\x55\xba"
size_t fatbin_read(struct images *images, struct bytes data);
#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
size_t bundle_read(struct images *images, struct bytes data);
#define COMPRESSED_BUNDLE_MAGIC "CCOB"
size_t compressed_bundle_read(struct images *images, struct bytes data);
#define OFFLOAD_BINARY_MAGIC "\x10\xff\x10\xad"
size_t offload_binary_read(struct images *images, struct bytes data);

/* Reads the C source in which fatbinary spells out a fatbin. False for other text. */
MUST_CHECK bool fatbin_source_read(struct images *images, struct bytes text);
