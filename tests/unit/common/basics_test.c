#include "common/config.h"
#include "common/digest.h"
#include "common/file.h"
#include "common/path.h"
#include "common/table.h"
#include "common/text.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

static void paths_are_tidied_and_folded_as_text(void **state)
{
    static const char *const rows[][3] = {
        {"./a//b/", "a/b", "a/b"},
        {"/a/../../b", "/a/../../b", "/b"},
        {"a/../..", "a/../..", ".."},
        {"../a/../b", "../a/../b", "../b"},
        {"/", "/", "/"},
        {"", ".", "."},
        {"/a/..", "/a/..", "/"},
    };
    AUTO(arena) arena = {0};
    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_string_equal(path_tidy(&arena, rows[i][0]), rows[i][1]);
        assert_string_equal(path_fold(&arena, rows[i][0]), rows[i][2]);
    }
    assert_string_equal(path_below("/a/b/c", "/a/b"), "c");
    assert_null(path_below("/a/bc", "/a/b"));
}

static void a_table_keeps_the_rest_when_keys_are_removed(void **state)
{
    enum {
        KEYS = 3000
    };
    AUTO(arena) arena = {0};
    AUTO(table) table = {0};
    (void)state;
    for (int i = 0; i < KEYS; i++) {
        char *key = arena_printf(&arena, "%d", i);
        table_put(&table, bytes_of(key), key);
    }
    for (int i = 0; i < KEYS; i += 3)
        assert_non_null(table_remove(&table, bytes_of(arena_printf(&arena, "%d", i))));
    for (int i = 0; i < KEYS; i++)
        assert_int_equal(table_get(&table, bytes_of(arena_printf(&arena, "%d", i))) != NULL,
                         i % 3 != 0);
    assert_int_equal(table.count, KEYS - KEYS / 3);
}

static void a_digest_is_sha256_and_parses_only_in_its_own_form(void **state)
{
    const char *hex = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    struct digest digest = digest_of(bytes_of("abc")), parsed;
    (void)state;
    assert_string_equal(digest_hex(&digest).text, hex);
    assert_true(digest_parse(&parsed, bytes_of(hex), 3, NULL) && digest_equal(&digest, &parsed));
    assert_false(digest_parse(&parsed, bytes_of(hex + 1), 3, NULL));
    assert_false(digest_parse(&parsed, bytes_of(hex), -1, NULL));
}

static void control_characters_and_broken_utf8_are_shown_as_escapes(void **state)
{
    AUTO(buf) shown = {0};
    (void)state;
    text_add_printable(&shown, "é\033[2J\n\xff\xed\xa0\x80");
    assert_string_equal(shown.data, "é\\x1b[2J\\x0a\\xff\\xed\\xa0\\x80");
}

struct values {
    uint64_t size, wait;
    const char *url, *text;
    bool flag;
};

static const struct setting settings[] = {
    {.name = "max_size",
     .type = SETTING_SIZE,
     .offset = offsetof(struct values, size),
     .fallback = "1k"},
    {.name = "wait",
     .type = SETTING_DURATION,
     .offset = offsetof(struct values, wait),
     .fallback = "1"},
    {.name = "remote", .type = SETTING_URL, .offset = offsetof(struct values, url)},
    {.name = "token", .type = SETTING_TEXT, .offset = offsetof(struct values, text)},
    {.name = "flag",
     .type = SETTING_BOOL,
     .offset = offsetof(struct values, flag),
     .fallback = "no"},
};

static struct strings read_config(struct arena *arena, struct bytes text, struct values *values)
{
    struct config config;
    char dir[] = "/tmp/cubby-config-XXXXXX";
    assert_non_null(mkdtemp(dir));
    const char *path = path_join(arena, dir, "config");
    assert_true(file_write(path, text, 0600, NULL));
    config_start(&config, arena, settings, COUNT(settings), values);
    config_read_file(&config, path, true);
    tree_remove(dir);
    return config.problems;
}

static void values_are_read_with_their_units(void **state)
{
    AUTO(arena) arena = {0};
    struct values values;
    char *token = memset(arena_alloc(&arena, 1001), 'x', 1000);
    const char *text = arena_printf(&arena,
                                    "max size:\t0.5 MB ; half\rwait=2 min\n\tremote = "
                                    "GRPCS://[::1]:443/\ntoken = %s#=\nflag=On",
                                    token);
    (void)state;
    assert_int_equal(read_config(&arena, bytes_of(text), &values).count, 0);
    assert_int_equal(values.size, 512 * 1024);
    assert_int_equal(values.wait, 120000);
    assert_string_equal(values.url, "grpcs://[::1]:443");
    assert_string_equal(values.text, arena_printf(&arena, "%s#=", token));
    assert_true(values.flag);
}

static void a_doubtful_value_is_refused_and_the_default_stays(void **state)
{
    static const char *const lines[] = {
        "max_size = 1,5G",    "max_size = -1",           "max_size = 1e3",
        "max_size = 10 Gbit", "max_size = 99999999999T", "remote = ftp://h:1",
        "remote = host",      "remote = h:99999",        "flag = maybe"};
    AUTO(arena) arena = {0};
    (void)state;
    for (size_t i = 0; i < COUNT(lines); i++) {
        struct values values;
        struct strings problems = read_config(&arena, bytes_of(lines[i]), &values);
        assert_int_equal(problems.count, 1);
        assert_non_null(strstr(strings_join(&arena, &problems, ""), "config:1: bad value"));
        assert_true(values.size == 1024 && !values.url && !values.flag);
    }
}

static void a_tree_deeper_than_any_path_is_removed_whatever_its_modes(void **state)
{
    char top[] = "/tmp/cubby-tree-XXXXXX";
    (void)state;
    assert_non_null(mkdtemp(top));
    AUTO_CLOSE int fd = open(top, O_RDONLY | O_CLOEXEC);
    for (int depth = 0; depth < 3000; depth++) {
        AUTO_CLOSE int parent = fd;
        assert_int_equal(mkdirat(parent, "0", 0700), 0);
        fd = openat(parent, "0", O_RDONLY | O_CLOEXEC);
        assert_int_equal(fchmod(parent, 0500), 0);
    }
    assert_true(tree_remove(top));
    assert_false(file_exists(top));
}

static void a_star_matches_anywhere_in_a_pattern_and_across_slashes(void **state)
{
    (void)state;
    assert_true(text_matches("-fpre-ipa-mem-report", LIST("-g", "-f*mem-report*")));
    assert_true(text_matches("/home/a/.terminfo/x", LIST("*/.terminfo/*")));
    assert_true(text_matches("a\\b", LIST("[ab]\\?")));
    assert_true(text_matches("", LIST("*")));
    assert_false(text_matches("-fmem", LIST("-f*mem-report*", "-f", "fmem", "")));
    assert_false(text_matches("*", LIST("-g")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_tidied_and_folded_as_text),
        cmocka_unit_test(a_table_keeps_the_rest_when_keys_are_removed),
        cmocka_unit_test(a_digest_is_sha256_and_parses_only_in_its_own_form),
        cmocka_unit_test(control_characters_and_broken_utf8_are_shown_as_escapes),
        cmocka_unit_test(a_tree_deeper_than_any_path_is_removed_whatever_its_modes),
        cmocka_unit_test(a_star_matches_anywhere_in_a_pattern_and_across_slashes),
        cmocka_unit_test(values_are_read_with_their_units),
        cmocka_unit_test(a_doubtful_value_is_refused_and_the_default_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
