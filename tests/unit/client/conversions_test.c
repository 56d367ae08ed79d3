#include "client/plan/conversions.h"

#include <setjmp.h>

#include <cmocka.h>

static bool asks(const char *source)
{
    AUTO(buf) text = {0};
    buf_add_text(&text, source);
    return conversions_may_ask_name(&text);
}

static void a_name_outside_every_conversion_function_is_harmless(void **state)
{
    (void)state;
    assert_false(asks("struct S { operator int() { return 1; } }; void f() { g(__func__); }"));
    assert_false(asks("struct S { operator int(); void f() { g(__func__); } };"));
    assert_false(asks("S operator+(S) { g(__func__); } S operator ()(S) { g(__FUNCTION__); }"));
    assert_false(
        asks("# 1 \"operator {\"\nint n = 1'000; void f() { g('\"', \"operator x\", __func__); }"));
}

static void nothing_in_a_conversion_function_ends_it_early(void **state)
{
    static const char *const sources[] = {
        "operator T() { a; { b; } c(__func__); }",
        "operator\n# 2 \"a\"\n::T() { c(__FUNCTION__); }",
        "operator T() { a(\"\\\"};\", '}', ';'); c(__func__); }",
        "operator T() { a(u8R\"x(\"}; )\" }; )x\"); c(__func__); }",
        "operator T() { a(1'0, '}'); a(1'0); c(__func__); }",
        "operator T() {\n#pragma x };\nc(__func__); }",
        "operator T() { c(L__FUNCTION__); }",
        "operator T() try { } catch (...) { c(__func__); }",
        "operator T() requires requires { a; } { c(__func__); }",
        "operator T() <% a; c(__func__); %>",
        "void f() { a('); c(__func__); }"};
    (void)state;
    for (size_t i = 0; i < COUNT(sources); i++)
        assert_true(asks(sources[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_outside_every_conversion_function_is_harmless),
        cmocka_unit_test(nothing_in_a_conversion_function_ends_it_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
