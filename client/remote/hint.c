#include "client/remote/hint.h"

#include "common/path.h"

enum {
    LARGEST_SOURCE = 4 << 20,
    SMALLEST_PASS = 256 << 10,
};

Local__Blob *hinted_blob(struct arena *arena, const struct input_root *root,
                         const struct upload *upload)
{
    Local__Blob *blob = local_blob_of(arena, &upload->digest);
    const char *place = upload->place;
    if (!place)
        return blob;
    if (path_below(place, SCRATCH_ALIAS) && upload->path) {
        blob->hint = field_of_text(arena_printf(arena, "%s\n%s", root->unit, place));
        blob->kin = field_of_text(blob->size >= SMALLEST_PASS ? root->unit : NULL);
    } else if (!upload->path) {
        /* Folders and jobs. Another step's is the next best thing. */
        blob->hint =
            field_of_text(arena_printf(arena, "%s\n%s\n%s", root->unit, root->step, place));
        blob->kin = field_of_text(place);
    } else if (blob->size <= LARGEST_SOURCE && roots_movable(&root->plan->roots, place)) {
        blob->hint = field_of_text(place);
    }
    return blob;
}
