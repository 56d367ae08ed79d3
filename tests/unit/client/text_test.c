#include "client/cache/chunks.h"
#include "client/drivers/failures.h"
#include "client/drivers/words.h"
#include "client/plan/unit_text.h"
#include "common/text.h"

#include <setjmp.h>

#include <cmocka.h>

static struct roots roots_at(struct arena *arena, const char *root)
{
    struct roots roots = {
        .arena = arena, .pwd = root, .project = root, .scratch = "/tmp/cubby-123456"};
    PUSH(arena, &roots.all, (struct root){root, 'R', "."});
    return roots;
}

static void a_plan_line_is_split_as_a_shell_would(void **state)
{
    AUTO(arena) arena = {0};
    struct strings env = strings_from(&arena, LIST("BIN=/my bin")), words;
    (void)state;
    assert_true(words_of_shell(&arena, " \"$BIN/cicc\" -D \"S=\\\"a b\\\"\"  x='$y'\\ z \"\"", &env,
                               &words, NULL));
    assert_string_equal(strings_join(&arena, &words, "|"), "/my bin/cicc|-D|S=\"a b\"|x=$y z|");
    for (const char *const *line = LIST("a | b", "a > b", "a $BIN", "a \"$UNSET\"", "a \"`b`\"",
                                        "a \"open", "a *.c", "a \\", "");
         *line; line++)
        assert_false(words_of_shell(&arena, *line, &env, &words, NULL));
}

static void a_response_file_is_split_as_gcc_would(void **state)
{
    AUTO(arena) arena = {0};
    struct strings words = words_of_response(&arena, "-Ia\\ b\r\n'-DS=\"x y\"'\t\"\" -c");
    (void)state;
    assert_string_equal(strings_join(&arena, &words, "|"), "-Ia b|-DS=\"x y\"||-c");
}

static void only_whole_folders_at_the_start_of_a_path_become_placeholders(void **state)
{
    AUTO(arena) arena = {0};
    struct roots here = roots_at(&arena, "/src"), there = roots_at(&arena, "/other");
    const char *hidden = roots_hide(&here, "-I/src/inc /src /usr/src/x /src2/y ../src/z \1R");
    (void)state;
    assert_string_equal(roots_show(&there, hidden),
                        "-I/other/inc /other /usr/src/x /src2/y ../src/z \1R");
}

static struct unit_text unit_of(struct roots *roots, const char *header, const char *line)
{
    struct unit_text unit;
    AUTO(buf) text = {0};
    buf_printf(&text, "# 1 \"%s/a.c\"\n# 1 \"%s\" 1\n%s\n", roots->project, header, line);
    unit_text_read(&unit, roots, &text);
    return unit;
}

static void a_text_digest_ignores_the_projects_folders_and_nothing_else(void **state)
{
    AUTO(arena) arena = {0};
    struct roots here = roots_at(&arena, "/one"), there = roots_at(&arena, "/t w o");
    struct unit_text first = unit_of(&here, "/one/inc/a.h", "int a;");
    struct unit_text same = unit_of(&there, "/tmp/shim.77/a.h", "int a;");
    struct unit_text others[] = {unit_of(&here, "/one/inc/b.h", "int a;"),
                                 unit_of(&here, "/usr/include/a.h", "int a;"),
                                 unit_of(&here, "/one/inc/a.h", "int b;")};
    (void)state;
    assert_true(digest_equal(&first.digest, &same.digest));
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(digest_equal(&first.digest, &others[i].digest));
    assert_false(first.names_root);
    assert_true(unit_of(&here, "a.h", "f(\"/one/a.c\");").names_root);
}

static void markers_and_messages_get_the_readers_paths(void **state)
{
    AUTO(arena) arena = {0};
    AUTO(buf) hidden = {0};
    AUTO(buf) shown = {0};
    struct roots here = roots_at(&arena, "/one"), there = roots_at(&arena, "/two");
    struct unit_text writer = unit_of(&here, "/one/a.h", ""),
                     reader = unit_of(&there, "/x\\\"y/a.h", "");
    (void)state;
    unit_hide_markers(&writer, &here,
                      bytes_of("# 3 \"/one/a.h\" 3\n# 1 \"/tmp/cubby-123456/s.c\"\n"), &hidden);
    assert_true(text_starts(hidden.data, "# 3 \"\1\" 3\n")); /* As in any other unit. */
    unit_show_markers(&reader, buf_bytes(&hidden), &shown);
    assert_string_equal(shown.data, "# 3 \"/x\\\"y/a.h\" 3\n# 1 \"" SCRATCH_ALIAS "/s.c\"\n");

    buf_clear(&hidden);
    buf_clear(&shown);
    unit_hide_messages(&writer, &here, bytes_of("from /one/a.c:1:\n\033[K/one/a.h(2): \1 0;"),
                       &hidden);
    unit_show_messages(&reader, buf_bytes(&hidden), &shown);
    assert_string_equal(shown.data, "from /two/a.c:1:\n\033[K/x\"y/a.h(2): \1 0;");
}

static void a_known_failure_is_recognised_through_colours_and_no_other_error_is(void **state)
{
    (void)state;
    assert_ptr_equal(failure_in(bytes_of("type_traits(554): \033[31merror\033[0m: identifier "
                                         "\"\033[1m__is_pointer\033[0m\" is undefined\n")),
                     failure_named("libstdcxx_too_new"));
    assert_null(failure_in(bytes_of("a.cu(1): error: identifier \"cospi2\" is undefined\na.c:1: "
                                    "fatal error: 'mine.h' file not found\n")));
}

static struct strings chunks_of(struct arena *arena, const char *first_line, int lines)
{
    AUTO(buf) text = {0};
    buf_add_text(&text, first_line);
    for (int i = 0; i < lines; i++)
        buf_printf(&text, "extern int a_declaration_from_a_header_%d(void);\n", i);
    buf_add_text(&text, "a last line without its end");
    struct strings chunks = {0};
    for (struct bytes rest = buf_bytes(&text); rest.size;) {
        struct bytes chunk = chunks_next(&rest, text.size);
        strings_push(arena, &chunks, arena_bytes(arena, chunk).data);
    }
    assert_true(text_equal(strings_join(arena, &chunks, ""), text.data));
    return chunks;
}

static void chunks_make_up_their_text_and_survive_an_edit_before_them(void **state)
{
    AUTO(arena) arena = {0};
    (void)state;
    assert_int_equal(chunks_of(&arena, "", 4000).count, 1);
    assert_in_range(chunks_of(&arena, "", 500000).count, 32, 129);
    struct strings before = chunks_of(&arena, "", 50000),
                   after = chunks_of(&arena, "int added;\n", 50000);
    size_t shared = 0;
    EACH (chunk, &after)
        shared += strings_have(&before, *chunk);
    assert_in_range(before.count, 16, 40);
    assert_true(shared + 2 >= before.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_line_is_split_as_a_shell_would),
        cmocka_unit_test(a_response_file_is_split_as_gcc_would),
        cmocka_unit_test(only_whole_folders_at_the_start_of_a_path_become_placeholders),
        cmocka_unit_test(a_text_digest_ignores_the_projects_folders_and_nothing_else),
        cmocka_unit_test(chunks_make_up_their_text_and_survive_an_edit_before_them),
        cmocka_unit_test(markers_and_messages_get_the_readers_paths),
        cmocka_unit_test(a_known_failure_is_recognised_through_colours_and_no_other_error_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
