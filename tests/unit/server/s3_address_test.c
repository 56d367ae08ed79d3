/* Where requests to S3 would go. Nothing here sends one. */
#include "common/text.h"
#include "proto/bucket/s3_client.h"

#include <setjmp.h>

#include <cmocka.h>

static void expect_address(const char *url, const char *const *variables, const char *address)
{
    AUTO(arena) arena = {0};
    AUTO(s3_client) client = {0};
    struct remote_config config = {.url = url, .env = strings_from(&arena, variables)};
    assert_true(s3_client_open(&client, &config, &(struct error){0}));
    assert_string_equal(s3_bucket_url(&client, &arena), address);
}

static void a_bucket_is_in_the_host_only_where_that_works(void **state)
{
    (void)state;
    const char *const *ireland = LIST("AWS_REGION=eu-west-1", "AWS_DEFAULT_REGION=other");
    expect_address("s3://cache/a", LIST("AWS_REGION="), "https://cache.s3.amazonaws.com");
    expect_address("s3://cache", ireland, "https://cache.s3.eu-west-1.amazonaws.com");
    expect_address("s3://a.b/c", ireland, "https://s3.eu-west-1.amazonaws.com/a.b");
    expect_address("s3://cache",
                   LIST("AWS_DEFAULT_REGION=cn-north-1", "AWS_S3_ADDRESSING_STYLE=path"),
                   "https://s3.cn-north-1.amazonaws.com.cn/cache");
    expect_address("s3://cache", LIST("AWS_ENDPOINT_URL=HTTP://store.example:9000/"),
                   "http://store.example:9000/cache");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_is_in_the_host_only_where_that_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
