#include "common/url.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void a_url_gets_one_spelling(void **state)
{
    static const char *const cases[][2] = {
        {"host:1", "grpc://host:1"},
        {"S3://bucket", "s3://bucket"},
        {"s3://my.bucket-1//a b/c/", "s3://my.bucket-1/a b/c"},
        {"HTTPS://Host/", "https://Host"},
        {"http://[::1]:8080/a/", "http://[::1]:8080/a"},
        {"https://ci:p@ss#?@host/a", "https://ci:p@ss#?@host/a"},
        {"file:///mnt//my cache/", "file:///mnt/my cache"},
        {"file://localhost/mnt", "file:///mnt"},
    };
    AUTO(arena) arena = {0};
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *url = NULL;
        assert_true(url_parse(&arena, cases[i][0], &url, NULL));
        assert_string_equal(url, cases[i][1]);
    }
}

static void a_malformed_url_is_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"gs://bucket", "the scheme must be"},
        {"s3://", "s3://BUCKET/PREFIX"},
        {"s3://host:9000/bucket", "AWS_ENDPOINT_URL"},
        {"s3://id:secret@bucket", "AWS_* variables"},
        {"s3://bucket/a?region=x", "AWS_REGION"},
        {"s3://bucket/../other", "'..'"},
        {"http://", "expected a host"},
        {"http://host:0", "expected a host"},
        {"http://[::1/a", "expected a host"},
        {"http://ci:a/b@host", "%2F"},
        {"http://host/a?b", "'?'"},
        {"http://host/a\nb", "control character"},
        {"file://relative/path", "three slashes"},
        {"/mnt/cache", "file:///FOLDER"},
        {"file:/mnt/cache", "file:///FOLDER"},
    };
    AUTO(arena) arena = {0};
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *url = NULL;
        struct error err = {0};
        if (url_parse(&arena, cases[i][0], &url, &err) || !strstr(err.message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], err.message);
    }
}

static void a_password_is_never_shown(void **state)
{
    AUTO(arena) arena = {0};
    (void)state;
    assert_string_equal(url_shown(&arena, "https://ci:a/@b@host/c"), "https://host/c");
    assert_string_equal(url_shown(&arena, "ci:secret@host"), "host");
    assert_string_equal(url_shown(&arena, "https://ci:a?b@host/c?sig=secret"),
                        "https://host/c?...");
    assert_string_equal(url_shown(&arena, "file:///home/a@b"), "file:///home/a@b");
    assert_string_equal(url_shown(&arena, "s3://bucket/a@b"), "s3://bucket/a@b");
    assert_string_equal(url_shown(&arena, "s3://id:a/b@bucket"), "s3://bucket");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_gets_one_spelling),
        cmocka_unit_test(a_malformed_url_is_refused_with_the_cause),
        cmocka_unit_test(a_password_is_never_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
