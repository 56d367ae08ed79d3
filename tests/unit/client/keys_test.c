/* What is in a step's key and what is left out. No compiler runs: each test gives the command, the
 * files and the preprocessed text itself. */
#include "client/drivers/cc_options.h"
#include "client/drivers/words.h"
#include "client/keys/step_key.h"
#include "client/observe/twins.h"
#include "client/plan/bind.h"
#include "client/plan/directives.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

struct fixture {
    struct arena arena;
    const char *top;
};

/* One compile of ROOT/a.c. '@' stands for ROOT. */
struct unit {
    const char *checkout, *options, *text, *source;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    fixture->top = mkdtemp(arena_strdup(&fixture->arena, "/var/tmp/keys-XXXXXX"));
    return !fixture->top;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    tree_remove(fixture->top);
    arena_release(&fixture->arena);
    free(fixture);
    return 0;
}

static struct cache_key key_of(struct fixture *fixture, struct unit unit)
{
    struct arena *arena = &fixture->arena;
    const char *root = path_join(arena, fixture->top, unit.checkout ? unit.checkout : "one"),
               *source = path_join(arena, root, "a.c");
    assert_true(dir_make(path_join(arena, root, "inc"), 0777, NULL));
    assert_true(file_write(source, bytes_of(unit.source ? unit.source : "int a;"), 0666, NULL));

    struct call call = {.arena = arena, .cwd = root, .pwd = root};
    AUTO(observer) observer;
    observer_start(&observer, &call);
    struct planner planner = {&call, arena, &observer,
                              .plan = {&call, arena, .snapshot = &observer.snapshot}};
    struct plan *plan = &planner.plan;
    plan->roots = (struct roots){.arena = arena, .pwd = root, .project = root, .scratch = "/s"};
    PUSH(arena, &plan->roots.all, (struct root){root, 'R', "."});
    struct command command = {
        "cc1",
        words_of_response(
            arena,
            text_replace(arena, arena_printf(arena, "cc1 %s @/a.c", unit.options), "@", root)),
        {0}};
    struct step *step = plan_add_step(arena, plan, "cc1", &command);
    step->source = source;
    cc_options_sort(&planner, step, &command.argv);
    step->pass = plan_add_pass(arena, plan, &command, "a.i");
    step->pass->for_key_only = true;
    step->text = &(struct preprocessed){step->pass, .trace = observer_new_trace(&observer)};
    trace_add(step->text->trace, source, ACCESS_READ);

    AUTO(buf) text = {0};
    buf_printf(&text, "# 1 \"%s\"\n%s\n", source, unit.text ? unit.text : "int a;");
    unit_text_read(&step->text->unit, &plan->roots, &text);
    assert_true(bind_text(arena, step, NULL));

    /* A key is a pure function: asked twice, it is the same, and its step stays as it was. */
    struct step before = *step;
    struct cache_key key, again;
    assert_true(step_key(plan, step, &key, NULL) && step_key(plan, step, &again, NULL));
    assert_true(digest_equal(&key.digest, &again.digest));
    assert_true(before.binds == step->binds && before.inputs.count == step->inputs.count);
    return key;
}

static bool have_one_key(void **state, struct unit left, struct unit right)
{
    struct cache_key first = key_of(*state, left), second = key_of(*state, right);
    return digest_equal(&first.digest, &second.digest);
}

static bool is_shared(void **state, const char *options, const char *text)
{
    return have_one_key(state, (struct unit){"one", options, text, NULL},
                        (struct unit){"another", options, text, NULL});
}

static bool are_alike(void **state, const char *left, const char *right, const char *text)
{
    return have_one_key(state, (struct unit){.options = left, .text = text},
                        (struct unit){.options = right, .text = text});
}

#define EACH_TEXT(text, ...) for (const char *const *text = LIST(__VA_ARGS__); *(text); (text)++)
#define CHECK(condition, text)                                                                     \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("%s: %s", #condition, text);                                                  \
    } while (0)

static void every_macro_search_option_and_source_byte_counts(void **state)
{
    EACH_TEXT (option, "-DIDLE", "-UIDLE", "-Iabsent", "-I@/inc", "-I-", "-isystem @/a.c",
               "-nostdinc", "-include b.h", "-fnew-next-year")
        CHECK(!are_alike(state, "", *option, NULL), *option);
    assert_false(are_alike(state, "-DA=1 -UA", "-UA -DA=1", NULL));
    assert_false(are_alike(state, "-I@/inc", "-I@/absent", NULL));
    assert_false(are_alike(state, "-I@/inc", "-iquote @/inc", NULL));
    assert_false(have_one_key(state, (struct unit){.options = "", .source = "#define IDLE 1"},
                              (struct unit){.options = "", .source = "#define IDLE 2"}));
}

static void names_of_outputs_colours_and_idle_maps_do_not_count(void **state)
{
    assert_true(are_alike(state, "-o a.o -MD a.d -MT a", "-o b.o -MF b.d", NULL));
    assert_true(are_alike(state, "", "-fdiagnostics-color=always", NULL));
    assert_true(are_alike(state, "-ffile-prefix-map=@=old", "-ffile-prefix-map=@=new", NULL));
    assert_false(are_alike(state, "-fnew-next-year -o a.o", "-fnew-next-year -o b.o", NULL));
}

static void only_listed_options_leave_the_checkout_out(void **state)
{
    EACH_TEXT (options, "", "-O2 -Wall -std=c17 -march=x86-64 -fPIC -fno-exceptions", "-I@/inc",
               "-include @/a.c", "-g -ffile-prefix-map=@=.", "-mllvm -amdgpu-function-calls=false",
               "-target-feature -avx")
        CHECK(is_shared(state, *options, NULL), *options);
    EACH_TEXT (options, "-fnew-next-year", "--new-next-year", "-gnew", "-mllvm -new", "-g",
               "-DDATA=@", "-finstrument-functions-exclude-file-list=one", "-fsanitize=address",
               "-g -fmacro-prefix-map=@=.", "-fnew-next-year -ffile-prefix-map=@=.",
               "-fmessage-length=40", "-module-name")
        CHECK(!is_shared(state, *options, NULL), *options);
}

static void a_key_says_whether_it_names_the_checkout(void **state)
{
    EACH_TEXT (options, "", "-I@/inc", "-g -ffile-prefix-map=@=.")
        CHECK(!key_of(*state, (struct unit){.options = *options}).names_root, *options);
    EACH_TEXT (options, "-g", "-DDATA=@", "-fnew-next-year")
        CHECK(key_of(*state, (struct unit){.options = *options}).names_root, *options);
}

static void a_built_in_anywhere_in_the_text_brings_the_mapped_path_in(void **state)
{
    EACH_TEXT (text, "f(__builtin_FILE());",
               "# 1 \"/usr/include/h\" 1 3\n__builtin_source_location",
               "#pragma unroll sizeof(__FILE__)", "#pragma pack(WIDTH)") {
        CHECK(!is_shared(state, "", *text), *text);
        CHECK(!is_shared(state, "-fdebug-prefix-map=@=.", *text), *text);
        CHECK(is_shared(state, "-fmacro-prefix-map=@=.", *text), *text);
        CHECK(!are_alike(state, "-fmacro-prefix-map=@=a", "-fmacro-prefix-map=@=b", *text), *text);
    }
    EACH_TEXT (text, "#pragma GCC diagnostic ignored \"-Wall\"", "#pragma unroll 4",
               "#pragma omp parallel for num_threads(n)", "f(__PRETTY_FUNCTION__, __func__);")
        CHECK(is_shared(state, "", *text), *text);
    assert_false(is_shared(state, "-ffile-prefix-map=@=.", "#pragma omp target"));
}

static void clang_spells_types_by_path_whatever_the_maps(void **state)
{
    const char *options = "-cc1 -ffile-prefix-map=@=.";
    assert_false(is_shared(state, options, "hash(__PRETTY_FUNCTION__)"));
    assert_true(is_shared(
        state, options, "__assert_fail (\"\\\"\", \"a.c\", 3, __extension__ __PRETTY_FUNCTION__)"));
    assert_false(is_shared(state, options,
                           "hash(__PRETTY_FUNCTION__) ? 0 : __assert_fail (\"x\", \"a.c\", 3, 0)"));
}

static void maps_on_which_compilers_disagree_are_keyed_as_they_stand(void **state)
{
    assert_false(are_alike(state, "-g -fdebug-prefix-map=@=a -fdebug-prefix-map=@=c",
                           "-g -fdebug-prefix-map=@=b -fdebug-prefix-map=@=c", NULL));
    assert_false(are_alike(state, "-ffile-prefix-map=/=a -fmacro-prefix-map=@=c",
                           "-ffile-prefix-map=/=b -fmacro-prefix-map=@=c", "__builtin_FILE"));
    assert_false(are_alike(state, "-g --debug-prefix-map @=a", "-g --debug-prefix-map @=b", NULL));
    assert_true(is_shared(state, "-g -ffile-prefix-map=/=a -ffile-prefix-map=@=.", NULL));
}

static void a_source_that_may_spell_a_path_is_told_from_one_that_cannot(void **state)
{
    struct arena *arena = &((struct fixture *)*state)->arena;
    struct roots roots = {.arena = arena, .scratch = "/s"};
    PUSH(arena, &roots.all, (struct root){"/one", 'R', "."});
    EACH_TEXT (source, "#include \"a.h\"\r\n # include_next <b/c.h>\n/* include THIS */",
               "#if defined(__has_include) && __has_include(<a>)", "// /usr/one/a.h, /ones",
               "#include <a> // a circular dependency", "#\n#define A 1")
        CHECK(directives_read(&roots, bytes_of(*source), true) == 0, *source);
    EACH_TEXT (source, "#include NAME", "#include \"/on\\\ne/a.h\"", "%:include <//one/a.h>",
               "#/**/include NAME", "/* \n */ #  inc\\\nlude NAME", "\xEF\xBB\xBF#import NAME",
               "#if __has_include(NAME)", "#define HAS __has_include", "int a;\r#embed NAME")
        CHECK(directives_read(&roots, bytes_of(*source), true) == DIRECTIVES_MAY_SPELL_ROOT,
              *source);
    assert_int_equal(directives_read(&roots, bytes_of("#pragma GCC depen\\\ndency <a>"), true),
                     DIRECTIVES_COMPARE_TIMES);
    assert_int_equal(directives_read(&roots, bytes_of("#define H </one/a.h>"), false),
                     DIRECTIVES_SPELL_ROOT);
    EACH_TEXT (source, "#pragma GCC dependency \"a\"", "_Pragma(\"clang dependency <a>\")",
               "#define WORD dependency", "DO(GCC dependency \"a\")")
        CHECK(directives_read(&roots, bytes_of(*source), false) == DIRECTIVES_COMPARE_TIMES,
              *source);
}

static void twins_are_told_apart_by_file_and_by_time(void **state)
{
    struct fixture *fixture = *state;
    AUTO(snapshot) snapshot = {.arena = &fixture->arena};
    AUTO(trace) trace = {.snapshot = &snapshot};
    assert_int_equal(chdir(fixture->top), 0);
    EACH_TEXT (name, "first", "copy", "later", "other") {
        struct timespec time = {**name == 'l' ? 2 : 1, **name};
        assert_true(file_write(*name, bytes_of(**name == 'o' ? "b" : "a"), 0666, NULL));
        assert_int_equal(utimensat(AT_FDCWD, *name, (struct timespec[]){time, time}, 0), 0);
    }
    assert_int_equal(symlink("copy", "link"), 0);
    EACH_TEXT (name, "other", "first", "copy", "later", "link")
        trace_add(&trace, *name, ACCESS_READ);
    struct twins twins = twins_find(&trace);
    AUTO(buf) found = {0};
    EACH (twin, &twins)
        buf_printf(&found, "%s %u %u, ", twin->seen->path, twin->same_file, twin->same_time);
    assert_string_equal(buf_text(&found), "first 0 0, copy 1 0, later 2 2, link 1 0, ");
    assert_int_equal(chdir("/"), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_macro_search_option_and_source_byte_counts),
        TEST(names_of_outputs_colours_and_idle_maps_do_not_count),
        TEST(only_listed_options_leave_the_checkout_out),
        TEST(a_key_says_whether_it_names_the_checkout),
        TEST(a_built_in_anywhere_in_the_text_brings_the_mapped_path_in),
        TEST(clang_spells_types_by_path_whatever_the_maps),
        TEST(maps_on_which_compilers_disagree_are_keyed_as_they_stand),
        TEST(a_source_that_may_spell_a_path_is_told_from_one_that_cannot),
        TEST(twins_are_told_apart_by_file_and_by_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
