#include "common/proxy.h"
#include "common/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const char *chosen(struct arena *arena, const char *url, const char *const *variables)
{
    struct strings env = strings_from(arena, variables);
    const char *proxy = proxy_choose(arena, &env, url);
    return proxy ? proxy : "direct";
}

static void the_first_variable_that_is_not_empty_applies(void **state)
{
    (void)state;
    AUTO(arena) arena = {0};
    const char *const *all = LIST("grpc_proxy=0", "GRPC_PROXY=1", "https_proxy=2", "HTTPS_PROXY=3",
                                  "http_proxy=4", "HTTP_PROXY=5");
    for (int i = 0; all[i]; i++)
        assert_string_equal(chosen(&arena, "grpc://a.example:1", all + i),
                            arena_printf(&arena, "%d", i));
    assert_string_equal(chosen(&arena, "grpc://a.example:1", LIST("grpc_proxy=", "HTTP_PROXY=p")),
                        "p");
    assert_string_equal(chosen(&arena, "grpc://a.example:1", LIST("ftp_proxy=p")), "direct");
    assert_string_equal(chosen(&arena, "grpc://a.example:1", LIST("http_proxy=p", "NO_PROXY=*")),
                        "direct");
    assert_string_equal(chosen(&arena, NULL, all), "direct");
}

static void an_http_url_takes_the_proxy_of_its_scheme(void **state)
{
    (void)state;
    AUTO(arena) arena = {0};
    const char *const *all = LIST("grpc_proxy=g", "https_proxy=s", "http_proxy=h", "all_proxy=a");
    assert_string_equal(chosen(&arena, "https://a.example/x", all), "s");
    assert_string_equal(chosen(&arena, "http://a.example/x", all), "h");
    assert_string_equal(chosen(&arena, "https://a.example/x", all + 2), "a");
    assert_string_equal(chosen(&arena, "file:///x", all), "direct");
    assert_string_equal(chosen(&arena, "http://u:p@localhost:1/a@b", all), "direct");
    assert_string_equal(
        chosen(&arena, "https://u:p@a.example", LIST("all_proxy=a", "no_proxy=a.example:443")),
        "direct");
}

static void loopback_is_never_diverted(void **state)
{
    (void)state;
    AUTO(arena) arena = {0};
    for (const char *const *url =
             LIST("grpc://localhost:1", "grpcs://LocalHost.:1", "grpc://a.localhost:1",
                  "grpc://127.0.0.1:1", "grpc://127.9.8.7:1", "grpc://[::1]:1",
                  "grpc://[::ffff:127.0.0.1]:1", "grpc://0.0.0.0:1");
         *url; url++)
        assert_string_equal(chosen(&arena, *url, LIST("http_proxy=p")), "direct");
    for (const char *const *url = LIST("grpc://localhost.example:1", "grpc://128.0.0.1:1",
                                       "grpc://127.0.0.1.example:1", "grpc://[::2]:1");
         *url; url++)
        assert_string_equal(chosen(&arena, *url, LIST("http_proxy=p")), "p");
}

static void no_proxy_lists_domains_addresses_and_networks(void **state)
{
    (void)state;
    static const struct {
        const char *list, *address;
        bool exempt;
    } cases[] = {
        {"corp.example", "corp.example:1", true},
        {"x, corp.example", "cache.CORP.example:1", true},
        {".corp.example", "cache.corp.example:1", true},
        {"*.corp.example", "cache.corp.example:1", true},
        {"corp.example", "notcorp.example:1", false},
        {"corp.example:1", "corp.example:1", true},
        {"corp.example:2", "corp.example:1", false},
        {",.,", "corp.example:1", false},
        {"192.0.2.7", "192.0.2.7:1", true},
        {"2.7", "192.0.2.7:1", false},
        {"192.0.2.0/25", "192.0.2.127:1", true},
        {"192.0.2.0/25", "192.0.2.128:1", false},
        {"192.0.2.0/", "192.0.2.7:1", false},
        {"192.0.2.0/33", "192.0.2.0:1", false},
        {"2001:db8::/32", "[2001:db8::5]:1", true},
        {"[2001:db8::5]:1", "[2001:db8::5]:1", true},
        {"2001:db8::6", "[2001:db8::5]:1", false},
    };
    AUTO(arena) arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *proxy =
            chosen(&arena, arena_printf(&arena, "grpc://%s", cases[i].address),
                   LIST("http_proxy=p", arena_printf(&arena, "no_proxy=%s", cases[i].list)));
        if (text_equal(proxy, "direct") != cases[i].exempt)
            fail_msg("%s with no_proxy=%s", cases[i].address, cases[i].list);
    }
}

static void a_proxy_is_an_http_url_and_is_shown_without_its_password(void **state)
{
    (void)state;
    AUTO(arena) arena = {0};
    assert_string_equal(proxy_url(&arena, "p:3128"), "http://p:3128");
    assert_string_equal(proxy_url(&arena, "HTTP://ann:x@p/"), "http://p:80");
    assert_string_equal(proxy_url(&arena, "http://[::1]"), "http://[::1]:80");
    assert_null(proxy_url(&arena, "https://p:1"));
    assert_null(proxy_url(&arena, "http://"));
    assert_null(proxy_url(&arena, "http://p:99999"));
    assert_null(proxy_url(&arena, "http://ann:secret"));
    assert_string_equal(proxy_url(&arena, "http://p:3128\r"), "http://p:3128");
    assert_null(proxy_login(&arena, "http://p:3128"));
    assert_string_equal(proxy_login(&arena, "ann@p"), "YW5uOg==");
    assert_string_equal(proxy_login(&arena, "http://a%40b:#%2f%z@p"), "YUBiOiMvJXo=");
    assert_string_equal(proxy_login(&arena, "http://a@b:#/%z@p"), "YUBiOiMvJXo=");
    assert_string_equal(proxy_address(&arena, "socks5://ann:a/b@c@p:1/"), "p:1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_variable_that_is_not_empty_applies),
        cmocka_unit_test(an_http_url_takes_the_proxy_of_its_scheme),
        cmocka_unit_test(loopback_is_never_diverted),
        cmocka_unit_test(no_proxy_lists_domains_addresses_and_networks),
        cmocka_unit_test(a_proxy_is_an_http_url_and_is_shown_without_its_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
