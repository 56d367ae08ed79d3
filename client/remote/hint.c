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
    const char *tree_path = upload->tree_path;
    if (!tree_path)
        return blob;
    if (path_below(tree_path, SCRATCH_ALIAS) && upload->path) {
        blob->hint = field_of_text(arena_printf(arena, "%s\n%s", root->unit, tree_path));
        blob->kin = field_of_text(blob->size >= SMALLEST_PASS ? root->unit : NULL);
    } else if (!upload->path) {
        /* Folders and jobs. Another step's is the next best thing. */
        blob->hint =
            field_of_text(arena_printf(arena, "%s\n%s\n%s", root->unit, root->step, tree_path));
        blob->kin = field_of_text(tree_path);
    } else if (blob->size <= LARGEST_SOURCE && roots_movable(&root->plan->roots, tree_path)) {
        blob->hint = field_of_text(tree_path);
    }
    return blob;
}
