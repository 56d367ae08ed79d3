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

static bool is_allowed(const char *text, const char *constraints)
{
    struct digest digest;
    AUTO_FREE char *line =
        xprintf("  call void asm sideeffect \"%s\", \"%s\"(float 1.5)\n", text, constraints);
    return clang_form_digest(bytes_of(line), bytes_of(""), false, &digest);
}

static void only_assembly_of_instructions_and_integers_is_allowed(void **state)
{
    struct digest digest;
    (void)state;
    assert_true(is_allowed("v_and_b32_e32 $0, 0x1e, v[0:1]\\0A\\09s_waitcnt vmcnt(0) ; so",
                           "=&v,0,~{memory}"));
    assert_false(is_allowed(".incbin \\22a\\22", ""));
    assert_false(is_allowed("v_sqrt_f64 $0, 3.1", "=v"));
    assert_false(is_allowed("v_sqrt_f64 $0, 31e-1", "=v"));
    assert_false(is_allowed("v_sqrt_f64 $0, 0x3p1", "=v"));
    assert_false(is_allowed("s_nop 0", "~{memory},~{exec}"));
    assert_false(
        clang_form_digest(bytes_of("module asm \"s_nop 0\"\n"), bytes_of(""), false, &digest));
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(places_are_left_out_unless_the_product_has_them),
        cmocka_unit_test(a_node_that_is_also_used_otherwise_stays),
        cmocka_unit_test(only_assembly_of_instructions_and_integers_is_allowed),
        cmocka_unit_test(all_text_counts_if_a_pragma_may_name_a_warning_of_the_back_end),
        cmocka_unit_test(no_listed_warning_is_one_of_the_back_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
