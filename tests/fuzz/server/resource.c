/* ByteStream's resource names. */
#include "targets.h"

#include "common/digests.h"
#include "common/text.h"
#include "server/reapi/resource.h"

static void check(struct arena *arena, struct bytes name, bool upload)
{
    struct resource resource, again;
    struct error err = {0};
    if (!resource_parse(&resource, arena, name, upload, &err)) {
        REQUIRE(err.code && *err.message);
        return;
    }
    const char *written =
        arena_printf(arena, "%s%s%s%s/%s", resource.instance, *resource.instance ? "/" : "",
                     upload ? "uploads/id/" : "", resource.zstd ? "compressed-blobs/zstd" : "blobs",
                     digest_text(arena, &resource.digest));
    REQUIRE(resource_parse(&again, arena, bytes_of(written), upload, NULL));
    REQUIRE(text_equal(again.instance, resource.instance) && again.zstd == resource.zstd);
    REQUIRE(digest_equal(&again.digest, &resource.digest));
}

void fuzz_resource(struct fuzz *fuzz)
{
    check(&fuzz->arena, fuzz->whole, false);
    check(&fuzz->arena, fuzz->whole, true);
}
