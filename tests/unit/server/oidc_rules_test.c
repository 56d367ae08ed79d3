/* The file of rules for ID tokens, and which URLs count as loopback. Nothing here connects. */
#include "support.h"

#include "proto/oidc/endpoint.h"
#include "server/access/oidc_rules.h"

#define GITHUB "issuer github https://github.example aud=grpcs://cache\n"
#define GITLAB "issuer gitlab https://gitlab.example aud=grpcs://cache\n"
#define TRUSTED "rule main trusted default repository_id=74 "

static struct oidc_rules parse(struct world *world, const char *text)
{
    struct oidc_rules rules;
    world->err = (struct error){0};
    bool sound = oidc_rules_parse(&world->arena, "rules", text, &rules, &world->err);
    assert_int_equal(sound, !world->err.code);
    return rules;
}

static void the_first_version_opens_however_it_was_saved(void **state)
{
    struct world *world = *state;
    AUTO(buf) sample = {0};
    assert_true(file_read(SAMPLES_DIR "/oidc-rules-1", &sample, NULL));
    const char *windows = text_replace(&world->arena, sample.data, "\n", "\r\n");
    for (const char *const *text =
             LIST(sample.data, arena_printf(&world->arena, "\xef\xbb\xbf%s", windows),
                  arena_printf(&world->arena, "# Managed by hand.\n\n  %s", sample.data),
                  text_replace(&world->arena, sample.data, " ", "\xc2\xa0"),
                  arena_copy(&world->arena, sample.data, sample.size - 1));
         *text; text++) {
        struct oidc_rules rules = parse(world, *text);
        assert_string_equal(world->err.message, "");
        assert_int_equal(rules.count, 2);
        assert_int_equal(rules.items[0].rules.count, 3);
        assert_int_equal(rules.items[0].rules.items[1].conditions.count, 2);
        const struct oidc_issuer_rules *gitlab = oidc_rules_of(&rules, "https://gitlab.example");
        assert_string_equal(gitlab->audiences.items[1], "grpcs://cache:9092");
        assert_string_equal(gitlab->rules.items[0].namespaces, "default,vision");
        assert_string_equal(
            oidc_rule_condition(gitlab->rules.items, "pipeline_source")->values.items[1],
            "schedule");
    }
    parse(world, "cubby-oidc 2\n");
    ASSERT_ERROR(world, ERR_INVALID, "rules:1: expected 'cubby-oidc 1'");
    parse(world, "");
    ASSERT_ERROR(world, ERR_INVALID, "rules:1: expected 'cubby-oidc 1'");
}

static void an_unsafe_or_unclear_line_is_a_fault_and_grants_nothing(void **state)
{
    struct world *world = *state;
    static const char *const cases[][2] = {
        {"issuer github https://github.example", "aud=AUDIENCE"},
        {"issuer github https://github.example aud=grpcs://*", "without '*'"},
        {"issuer github https://github.example aud=https://github.example/acme", "CUBBY_REMOTE"},
        {"issuer github http://github.example aud=grpcs://cache", "must start with https://"},
        {"issuer gitea https://gitea.example aud=grpcs://cache", "github, gitlab or other"},
        {GITHUB GITHUB, "rules:3: an earlier line has this issuer"},
        {"rule pr reader default repository_id=74", "needs an 'issuer' line"},
        {GITHUB "rule pr reader default", "expected rule"},
        {GITHUB "rule pr reader repository_id=74 ref=x", "expected rule"},
        {GITHUB "rule pr anonymous default repository_id=74", "the role must be"},
        {GITHUB "rule a:b reader default repository_id=74", "a name is"},
        {GITHUB "rule pr reader default repository=acme/kernels", "anyone's repository"},
        {GITHUB "rule pr reader default repository_id=74,7*", "anyone's repository"},
        {GITHUB "rule pr reader default repository_id=74, 75", "is empty"},
        {GITHUB "rule pr reader default repository_id=\"74\"", "has quotes"},
        {GITHUB "rule pr reader default repository_id=74 ref=*/main", "only at the end"},
        {GITHUB "rule pr reader default repository_id=74 repository_id=75", "appears twice"},
        {GITHUB "rule pr reader default repository_id=74\n  ref=refs/heads/main", "not continued"},
        {GITHUB "rule main trusted default repository_owner_id=65", "needs repository_id="},
        {GITHUB TRUSTED "ref=refs/heads/main", "needs event_name="},
        {GITHUB TRUSTED "ref=refs/heads/main event_name=push,pull_request_target", "event_name="},
        {GITHUB TRUSTED "ref=refs/heads/main event_name=workflow_run", "needs event_name="},
        {GITHUB TRUSTED "ref=refs/heads/main event_name=pu*", "needs event_name="},
        {GITHUB TRUSTED "event_name=push", "needs ref="},
        {GITHUB TRUSTED "event_name=push ref=main", "needs ref="},
        {GITHUB TRUSTED "event_name=push ref=refs/heads/*", "needs ref="},
        {GITHUB "rule boss admin * repository_id=74", "role admin needs event_name="},
        {GITLAB "rule main trusted default project_id=20 pipeline_source=push ref=main",
         "needs ref_protected=true"},
        {GITLAB "rule main trusted default project_id=20 ref_protected=true "
                "pipeline_source=merge_request_event",
         "needs pipeline_source="},
        {"issuer other https://other.example aud=grpcs://cache\nrule pods reader default sub=a*",
         "needs sub="},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct oidc_rules rules =
            parse(world, arena_printf(&world->arena,
                                      OIDC_RULES_HEADING
                                      "\n%s\nrule later reader default repository_id=74 sub=a\n",
                                      cases[i][0]));
        ASSERT_ERROR(world, ERR_INVALID, cases[i][1]);
        EACH (issuer, &rules)
            assert_int_equal(issuer->rules.count, 0);
    }
    parse(world,
          OIDC_RULES_HEADING "\n" GITHUB "rule pr contributor default repository_id=1\n" GITLAB
                             "rule pr contributor default project_id=1\n");
    ASSERT_ERROR(world, ERR_INVALID, "rules:5: an earlier rule has the name 'pr'");
}

static void only_a_host_that_is_plainly_loopback_goes_without_tls(void **state)
{
    (void)state;
    for (const char *const *url = LIST("http://localhost", "http://127.0.0.1:80/a?b@c",
                                       "grpc://[::1]:9092", "grpc://127.8.8.8:1");
         *url; url++)
        assert_true(endpoint_is_loopback(*url));
    for (const char *const *url =
             LIST("http://127.0.0.1.example", "http://127.0.0.1@far.example", "localhost",
                  "http://localhost:80@far.example", "http://far.example/@127.0.0.1",
                  "http://far.example#.localhost", "grpc://127.0.0.1:1,192.0.2.1:1");
         *url; url++)
        assert_false(endpoint_is_loopback(*url));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_first_version_opens_however_it_was_saved),
        TEST(an_unsafe_or_unclear_line_is_a_fault_and_grants_nothing),
        TEST(only_a_host_that_is_plainly_loopback_goes_without_tls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
