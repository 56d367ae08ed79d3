#include "client/drivers/clang_form.h"

#include <setjmp.h>

#include <cmocka.h>

static struct digest sum_of(const char *module, const char *text, bool with_places)
{
    struct digest digest;
    assert_true(clang_form_digest(bytes_of(module), bytes_of(text), with_places, &digest));
    return digest;
}

static bool same_code(const char *left, const char *right, bool with_places)
{
    struct digest first = sum_of(left, "", with_places), second = sum_of(right, "", with_places);
    return digest_equal(&first, &second);
}

static bool same_text(const char *module, const char *left, const char *right)
{
    struct digest first = sum_of(module, left, false), second = sum_of(module, right, false);
    return digest_equal(&first, &second);
}

#define MODULE(name, code, number)                                                                 \
    "; ModuleID = '" name "'\nsource_filename = \"" name "\"\n" code "\n!1 = !{i64 " number "}\n"
#define ASM "  call void asm \"s_nop 0\", \"\"(), !srcloc !1\n"
#define LOAD "  %1 = load ptr, ptr %0, !align !1\n"

static void places_are_left_out_unless_the_product_has_them(void **state)
{
    (void)state;
    assert_true(same_code(MODULE("a", ASM, "8"), MODULE("b", ASM, "16"), false));
    assert_false(same_code(MODULE("a", ASM, "8"), MODULE("a", ASM, "16"), true));
    assert_false(same_code(MODULE("a", ASM, "8"), MODULE("b", ASM, "8"), true));
}

static void a_node_that_is_also_used_otherwise_stays(void **state)
{
    (void)state;
    assert_false(same_code(MODULE("a", ASM LOAD, "8"), MODULE("a", ASM LOAD, "16"), false));
    assert_false(same_code(MODULE("a", LOAD, "8"), MODULE("a", LOAD, "16"), false));
    assert_false(
        same_code(MODULE("a", ASM "!2 = !{!1}", "8"), MODULE("a", ASM "!2 = !{!1}", "16"), false));
    assert_false(same_code(MODULE("a", "c\"!99999999999999999999999\" !", "8"), "!", false));
}

static void assembly_with_a_quoted_name_is_refused(void **state)
{
    struct digest digest;
    (void)state;
    assert_false(clang_form_digest(bytes_of("module asm \".incbin \\22a\\22\"\n"), bytes_of(""),
                                   false, &digest));
    sum_of("@s = constant [1 x i8] c\"\\22\"\n", "", false);
}

#define PUSH_STATE "#pragma clang diagnostic push\n"
#define POP_STATE "#pragma GCC diagnostic pop\n"
#define IGNORE(name) "#pragma clang diagnostic ignored \"-W" name "\"\n"

#define AROUND(before, after) before "a\n" after, before "b\n" after

static void all_text_counts_if_a_pragma_may_name_a_warning_of_the_back_end(void **state)
{
    (void)state;
    assert_true(same_text(LOAD, AROUND(PUSH_STATE IGNORE("unused-variable"), POP_STATE)));
    assert_false(same_text(LOAD, AROUND("", IGNORE("a-later-one"))));
    assert_false(same_text(LOAD, AROUND("", IGNORE("pass-failed"))));
    assert_false(same_text(LOAD, AROUND(PUSH_STATE IGNORE("everything") POP_STATE, "")));
    assert_true(same_text(LOAD, IGNORE("pass-failed") "a\n",
                          "\n" IGNORE("pass-failed") "# 9 \"k.hip\"\na\n"));
}

static void no_listed_warning_is_one_of_the_back_end(void **state)
{
    static const char *const pragmas[] = {
        IGNORE("all"),       IGNORE("attribute-warning"), IGNORE("backend-plugin"),
        IGNORE("extra"),     IGNORE("frame-larger-than"), IGNORE("inline-asm"),
        IGNORE("misexpect"), IGNORE("source-mgr")};
    (void)state;
    for (size_t i = 0; i < COUNT(pragmas); i++) {
        AUTO_FREE char *left = xprintf("%sa\n", pragmas[i]);
        AUTO_FREE char *right = xprintf("%sb\n", pragmas[i]);
        assert_false(same_text(LOAD, left, right));
    }
}

#define SYSTEM "# 1 \"s.h\" 1 3\n"
#define OWN "# 3 \"3.hip\" 2\n"

static void all_text_counts_if_only_some_assembly_is_in_system_headers(void **state)
{
    (void)state;
    assert_true(same_text(ASM, AROUND(SYSTEM "asm(\"\");\n" OWN "plasma\n", "")));
    assert_true(same_text(ASM, AROUND(SYSTEM "x\n" OWN "asm(\"\");\n", "")));
    assert_false(same_text(ASM, SYSTEM "asm(\"\");\n", OWN "asm(\"\");\n"));
    assert_false(same_text(ASM, AROUND(SYSTEM "__asm__(\"\");\n" OWN, "__asm")));
    assert_true(same_text(LOAD, AROUND(SYSTEM "__asm__(\"\");\n" OWN, "__asm")));
    assert_false(same_text(ASM, SYSTEM "asm\nasm\n" OWN "asm\n", SYSTEM "asm\n" OWN "asm\nasm\n"));
    assert_true(
        same_text(ASM, SYSTEM "asm\n" OWN "asm\n", "# 9 \"other/s.h\" 3\n\n  \nasm\n" OWN "asm\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(places_are_left_out_unless_the_product_has_them),
        cmocka_unit_test(a_node_that_is_also_used_otherwise_stays),
        cmocka_unit_test(assembly_with_a_quoted_name_is_refused),
        cmocka_unit_test(all_text_counts_if_a_pragma_may_name_a_warning_of_the_back_end),
        cmocka_unit_test(no_listed_warning_is_one_of_the_back_end),
        cmocka_unit_test(all_text_counts_if_only_some_assembly_is_in_system_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
