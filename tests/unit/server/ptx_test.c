/* Which changes leave PTX the same program, and which do not. */
#include "support.h"

#include "common/text.h"
#include "server/diff/ptx.h"

#define WIDE_LOAD "\tld.shared.v4.u32 \t{%r3, %r4, %r5, %r6}, [%r1];\n"
#define HALF_LOAD                                                                                  \
    "\t.pragma \"used_bytes_mask 255\";\n\tld.shared.v4.u32 \t{%r3, %r4, %r11, %r12}, [%r1];\n"
#define EIGHT "\tmov.u32 \t%r7, 8;\n"
#define BARRIER "\tbar.sync \t0;\n"
#define BRANCH "\t@%p1 bra \t$L__BB0_2;\n"

static const char program[] = "//\n.version 9.0\n.target sm_90\n"
                              ".visible .entry first(.param .u64 out)\n{\n"
                              "\t.reg .b32 \t%r<20>;\n"
                              "\tld.param.u64 \t%rd1, [out];\n"
                              "\tmov.u32 \t%r1, %tid.x;\n"
                              "\tmov.u32 \t%r2, 0;\n"
                              "\tmov.u32 \t%r10, 0;\n" BARRIER WIDE_LOAD "$L__BB0_1:\n"
                              "\t{mul.f16x2 %r8,%r3,%r5;\n}\n"
                              "\tadd.s32 \t%r2, %r2, 1;\n"
                              "\tadd.s32 \t%r10, %r10, 2;\n"
                              "\tsetp.lt.s32 \t%p1, %r2, %r6;\n"
                              "\t@%p1 bra \t$L__BB0_1;\n" BRANCH "\tst.shared.u32 \t[%r1], %r4;\n"
                              "$L__BB0_2:\n" EIGHT "\tsub.s32 \t%r9, %r8, %r7;\n"
                              "\tst.global.u32 \t[%rd1], %r9;\n"
                              "\tret;\n\n}\n"
                              ".visible .entry second()\n{\n\tret;\n\n}\n";

/* After each FROM is replaced by the TO that follows it, a letter for each part: '=' or 'x'. */
static void expect(const char *parts, const char *const *edits)
{
    AUTO(arena) arena = {0};
    const char *text = program;
    for (; *edits; edits += 2) {
        assert_non_null(strstr(text, edits[0]));
        text = text_replace(&arena, text, edits[0], edits[1]);
    }
    struct digests before = ptx_digests(&arena, bytes_of(program)),
                   after = ptx_digests(&arena, bytes_of(text));
    assert_int_equal(before.count, after.count);
    char *seen = arena_alloc(&arena, before.count + 1);
    for (size_t i = 0; i < before.count; i++)
        seen[i] = digest_equal(&before.items[i], &after.items[i]) ? '=' : 'x';
    assert_string_equal(seen, parts);
}

static void the_forms_that_cicc_chooses_between_are_one_program(void **state)
{
    (void)state;
    expect("===", LIST("%r8", "%r18", "%r2,", "%r17,", "<20>", "<22>"));
    expect("===", LIST(WIDE_LOAD, HALF_LOAD "\tld.shared.v2.u32 \t{%r5, %r6}, [%r1+8];\n"));
    expect("===", LIST(EIGHT, "", BARRIER, (BARRIER EIGHT)));
    expect("===", LIST(BARRIER, BARRIER "\t.loc\t1 20 3\n"));
}

static void another_constant_operand_or_instruction_is_another_program(void **state)
{
    (void)state;
    expect("x==", LIST("%r7, 8", "%r7, 9"));
    expect("x==", LIST("%r7, 8", "%r7, -8"));
    expect("x==", LIST("%r8, %r7", "%r7, %r8"));
    expect("x==", LIST("%r8,%r3,%r5", "%r8,%r3,%r4"));
    expect("x==", LIST("sub.s32", "add.s32"));
    expect("x==", LIST("%tid.x", "%tid.y"));
    expect("x==", LIST(BARRIER, ""));
    expect("x==", LIST(EIGHT, "\tmov.u32 \t%r7, 8; trap;\n"));
}

static void counters_that_start_equal_are_not_confused(void **state)
{
    (void)state;
    expect("x==", LIST("%p1, %r2,", "%p1, %r10,"));
    expect("x==",
           LIST("\tmov.u32 \t%r2, 0;\n", "", "$L__BB0_1:\n", "$L__BB0_1:\n\tmov.u32 \t%r2, 0;\n"));
}

static void a_load_counts_with_its_address_its_moment_and_its_mask(void **state)
{
    (void)state;
    expect("x==", LIST("%r6}, [%r1]", "%r6}, [%r1+16]"));
    expect("x==", LIST("ld.shared.v4", "ld.global.v4"));
    expect("x==", LIST(BARRIER WIDE_LOAD, WIDE_LOAD BARRIER));
    expect("x==", LIST(WIDE_LOAD, "\t.pragma \"used_bytes_mask 255\";\n" WIDE_LOAD));
    expect("x==", LIST(WIDE_LOAD, HALF_LOAD));
    expect("x==", LIST(WIDE_LOAD, HALF_LOAD "\tld.shared.v2.u32 \t{%r5, %r6}, [%r1+010];\n"));
    expect("x==", LIST(WIDE_LOAD, WIDE_LOAD "\tld.shared.u32 \t%r3, [%r1+4];\n"));
}

static void a_constant_cannot_move_to_where_it_may_be_skipped(void **state)
{
    (void)state;
    expect("x==", LIST(EIGHT, "", BRANCH, (BRANCH EIGHT)));
    expect("x==", LIST(EIGHT, "", "%r8, %r7;\n", ("%r8, %r7;\n" EIGHT)));
}

static void each_function_and_the_rest_are_parts_of_their_own(void **state)
{
    (void)state;
    expect("=x=", LIST("{\n\tret;", "{\n\ttrap;"));
    expect("==x", LIST("second", "third"));
    AUTO(arena) arena = {0};
    assert_int_equal(ptx_digests(&arena, bytes_of("int main(void)\n{\n}\n")).count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_forms_that_cicc_chooses_between_are_one_program),
        cmocka_unit_test(another_constant_operand_or_instruction_is_another_program),
        cmocka_unit_test(counters_that_start_equal_are_not_confused),
        cmocka_unit_test(a_load_counts_with_its_address_its_moment_and_its_mask),
        cmocka_unit_test(a_constant_cannot_move_to_where_it_may_be_skipped),
        cmocka_unit_test(each_function_and_the_rest_are_parts_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
