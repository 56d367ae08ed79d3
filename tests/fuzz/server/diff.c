/* Objects, fatbins, bundles and PTX. Two parts are compared with each other. A single part is
 * compared with a copy that has a few bytes changed, so that both sides are read in depth. */
#include "targets.h"

#include "common/text.h"
#include "server/diff/diff.h"
#include "server/diff/ptx.h"

enum {
    DAMAGE_STRIDE = 1021,
    LARGEST_RESULT = 512 * 1024,
};

static bool is_printable(const char *text)
{
    AUTO(buf) escaped = {0};
    text_add_printable(&escaped, text);
    return text_equal(buf_text(&escaped), text);
}

static void check_place(const Cubby__Diff__Place *place)
{
    REQUIRE(is_printable(place->arch) && is_printable(place->name));
    REQUIRE(!place->same || text_equal(place->left->hash, place->right->hash));
    for (size_t i = 0; i < place->n_left_lines; i++)
        REQUIRE(is_printable(place->left_lines[i]));
    for (size_t i = 0; i < place->n_right_lines; i++)
        REQUIRE(is_printable(place->right_lines[i]));
}

void fuzz_diff(struct fuzz *fuzz)
{
    struct bytes left = fuzz_take(fuzz), right = left;
    if (fuzz_has_more(fuzz)) {
        right = fuzz_take(fuzz);
    } else {
        char *copy = arena_copy(&fuzz->arena, left.data, left.size);
        for (size_t i = DAMAGE_STRIDE; i < left.size; i += DAMAGE_STRIDE)
            copy[i] = (char)(copy[i] ^ (copy[i] & 0x40) >> 6);
        right.data = copy;
    }
    struct digests parts = ptx_digests(&fuzz->arena, left);
    REQUIRE(!parts.count || bytes_contain(left, ".target "));
    const Cubby__Diff *diff = diff_files(&fuzz->arena, left, right);
    REQUIRE(bytes_equal(left, right) == text_equal(diff->summary, "the files are the same"));
    REQUIRE(is_printable(diff->summary) && diff->n_places);
    REQUIRE(cubby__diff__get_packed_size(diff) < LARGEST_RESULT);
    for (size_t i = 0; i < diff->n_places; i++)
        check_place(diff->places[i]);
}
