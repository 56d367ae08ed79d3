/* Diffs of text, of bytes, and of containers that are made here: those of later compilers, and
 * hostile ones. */
#include "support.h"

#include "server/diff/diff.h"

#include <elf.h>
#include <zlib.h>
#include <zstd.h>

static void add_number(struct buf *out, uint64_t value, size_t width)
{
    for (; width--; value >>= 8)
        buf_add_char(out, (char)value);
}

static struct bytes kept(struct world *world, const struct buf *buf)
{
    return (struct bytes){arena_copy(&world->arena, buf->data, buf->size), buf->size};
}

/* Its entries, for gfx0, gfx1 and so on, all point at the same code. */
static struct bytes bundle_of(struct world *world, size_t count, struct bytes code)
{
    enum {
        CODE_AT = 32 * KIB
    };
    AUTO(buf) out = {0};
    buf_add_text(&out, "__CLANG_OFFLOAD_BUNDLE__");
    add_number(&out, count, 8);
    for (size_t i = 0; i < count; i++) {
        const char *target = arena_printf(&world->arena, "hipv4-amdgcn-amd-amdhsa--gfx%zu", i);
        add_number(&out, CODE_AT, 8);
        add_number(&out, code.size, 8);
        add_number(&out, strlen(target), 8);
        buf_add_text(&out, target);
    }
    add_number(&out, 0, CODE_AT - out.size);
    buf_add(&out, code.data, code.size);
    return kept(world, &out);
}

/* Version 1 with zlib, and the later ones with zstd. */
static struct bytes compressed(struct world *world, unsigned version, struct bytes plain)
{
    AUTO(buf) out = {0};
    uLongf size = plain.size + plain.size / 8 + KIB;
    char *packed = arena_alloc(&world->arena, size);
    if (version == 1)
        assert_int_equal(compress((Bytef *)packed, &size, (const Bytef *)plain.data, plain.size),
                         Z_OK);
    else
        size = ZSTD_compress(packed, size, plain.data, plain.size, 1);
    size_t width = version == 3 ? 8 : 4;
    buf_add_text(&out, "CCOB");
    add_number(&out, version, 2);
    add_number(&out, version != 1, 2);
    if (version > 1)
        add_number(&out, 16 + 2 * width + size, width);
    add_number(&out, plain.size, width);
    add_number(&out, 0, 8);
    buf_add(&out, packed, size);
    return kept(world, &out);
}

static const Cubby__Diff *compare(struct world *world, struct bytes left, struct bytes right)
{
    const Cubby__Diff *diff = diff_files(&world->arena, left, right);
    assert_true(cubby__diff__get_packed_size(diff) < 512 * KIB);
    return diff;
}

static void text_is_shown_by_lines_and_stays_printable(void **state)
{
    const Cubby__Diff *diff =
        compare(*state, bytes_of("a\nb\nc\nd\n"), bytes_of("a\nb\nc\n\033[2J\xff\n"));
    assert_string_equal(diff->summary, "the text first differs in line 4");
    assert_int_equal(diff->n_archs, 0);
    assert_int_equal(diff->places[0]->n_left_lines, 3);
    assert_string_equal(diff->places[0]->left_lines[0], "2: b");
    assert_string_equal(diff->places[0]->right_lines[2], "4: \\x1b[2J\\xff");
}

static void a_long_line_is_shown_at_its_difference(void **state)
{
    struct world *world = *state;
    const Cubby__Diff *diff = compare(world, bytes_of(arena_printf(&world->arena, "%9000s", "one")),
                                      bytes_of(arena_printf(&world->arena, "%9000s", "two")));
    assert_true(text_starts(diff->places[0]->right_lines[0], "1: ..."));
    assert_true(text_ends(diff->places[0]->right_lines[0], " two"));
}

static void other_files_are_shown_as_hex(void **state)
{
    const Cubby__Diff *diff = compare(*state, bytes_of(ELFMAG "\1"), bytes_of(ELFMAG "\2"));
    assert_string_equal(diff->summary, "the contents first differ at offset 4");
    assert_string_equal(diff->places[0]->right_lines[0], "000000: 7f454c46 02");
    assert_string_equal(compare(*state, (struct bytes){0}, (struct bytes){0})->summary,
                        "the files are the same");
    assert_int_equal(compare(*state, (struct bytes){0}, bytes_of("\1"))->places[0]->n_left_lines,
                     0);
}

static void every_version_of_compressed_bundles_is_opened(void **state)
{
    struct world *world = *state;
    struct bytes one = bundle_of(world, 1, bytes_of("one")),
                 two = bundle_of(world, 1, bytes_of("two"));
    for (unsigned version = 1; version <= 3; version++) {
        assert_string_equal(compare(world, one, compressed(world, version, two))->summary,
                            "only the gfx0 code differs");
        assert_int_equal(compare(world, two, compressed(world, version, two))->n_archs, 0);
    }
}

static void bytes_after_a_container_are_not_overlooked(void **state)
{
    struct world *world = *state;
    struct bytes bundle = bundle_of(world, 1, bytes_of("code"));
    AUTO(buf) longer = {0};
    buf_add(&longer, bundle.data, bundle.size);
    buf_add_text(&longer, "more");
    assert_string_equal(compare(world, bundle, buf_bytes(&longer))->summary,
                        "only the unknown code differs");

    /* This version does not say where it ends. */
    struct bytes packed = compressed(world, 1, bundle);
    buf_clear(&longer);
    buf_add(&longer, packed.data, packed.size);
    add_number(&longer, 0, 8);
    assert_true(
        text_starts(compare(world, packed, buf_bytes(&longer))->summary, "the code is the same"));
    buf_add_text(&longer, "more");
    assert_string_equal(compare(world, packed, buf_bytes(&longer))->summary,
                        "only one of the files can be read as code");
}

static void a_bomb_is_not_inflated_and_nesting_ends(void **state)
{
    struct world *world = *state;
    struct bytes zeros = {arena_alloc(&world->arena, 8 * MIB), 8 * MIB};
    struct bytes small = bundle_of(world, 1, bytes_of("code")), nested = small;
    assert_string_equal(
        compare(world, small, compressed(world, 3, bundle_of(world, 1, zeros)))->summary,
        "only one of the files can be read as code");
    for (int depth = 0; depth < 10; depth++)
        nested = compressed(world, 3, nested);
    assert_string_equal(compare(world, small, nested)->summary,
                        "the gfx0 and unknown code differs");
}

static void entries_that_repeat_a_large_image_are_not_read_again_and_again(void **state)
{
    struct world *world = *state;
    const Cubby__Diff *diff = compare(world, bundle_of(world, 256, noise(world, 1, 8 * MIB)),
                                      bundle_of(world, 257, bytes_of("code")));
    assert_int_equal(diff->n_places, 1);
}

static void many_differences_fill_a_bounded_result_that_has_every_image(void **state)
{
    struct world *world = *state;
    struct bytes sides[2];
    for (size_t side = 0; side < 2; side++) {
        AUTO(buf) ptx = {0};
        buf_add_text(&ptx, ".version 8.0\n.target sm_90\n");
        for (int i = 0; i < 50; i++)
            buf_printf(&ptx, ".entry k%d(\n{\n%100zu\n}\n", i, side);
        sides[side] = bundle_of(world, 256, buf_bytes(&ptx));
    }
    const Cubby__Diff *diff = compare(world, sides[0], sides[1]);
    assert_int_equal(diff->n_archs, 256);
    assert_true(text_ends(diff->summary, "gfx6 and 249 other architectures' code differs"));
    assert_string_equal(diff->places[diff->n_places - 1]->arch, "gfx255");
    assert_true(diff->places_left_out > 0);
    assert_int_equal(diff->n_places + diff->places_left_out, 256 * (1 + 50));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(text_is_shown_by_lines_and_stays_printable),
        TEST(a_long_line_is_shown_at_its_difference),
        TEST(other_files_are_shown_as_hex),
        TEST(every_version_of_compressed_bundles_is_opened),
        TEST(bytes_after_a_container_are_not_overlooked),
        TEST(a_bomb_is_not_inflated_and_nesting_ends),
        TEST(entries_that_repeat_a_large_image_are_not_read_again_and_again),
        TEST(many_differences_fill_a_bounded_result_that_has_every_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
