#include "server/access/oidc_rules.h"

#include "common/text.h"
#include "proto/oidc/endpoint.h"

#include <string.h>

enum {
    MAX_ISSUERS = 32, /* Each has a thread. */
    ISSUER_WORDS = 4,
    RULE_WORDS = 4, /* Before the conditions. */
};

const struct oidc_issuer_rules *oidc_rules_of(const struct oidc_rules *rules, const char *url)
{
    EACH (issuer, rules)
        if (text_equal(issuer->url, url))
            return issuer;
    return NULL;
}

const struct oidc_condition *oidc_rule_condition(const struct oidc_rule *rule, const char *claim)
{
    EACH (condition, &rule->conditions)
        if (text_equal(condition->claim, claim))
            return condition;
    return NULL;
}

static bool parse_condition(struct arena *arena, const char *word, struct oidc_condition *condition,
                            struct error *err)
{
    const char *equals = strchr(word, '=');
    if (!equals || equals == word)
        return FAIL(err, ERR_INVALID, "a condition is CLAIM=VALUE or CLAIM=VALUE,VALUE, unspaced");
    condition->claim = arena_copy(arena, word, (size_t)(equals - word));
    condition->values = strings_split(arena, equals + 1, ',');
    EACH (value, &condition->values) {
        if (!**value || strpbrk(*value, "\"'"))
            return FAIL(err, ERR_INVALID, "a value of '%s' is empty or has quotes",
                        condition->claim);
        if (text_matches(*value, LIST("*[*]?*")))
            return FAIL(err, ERR_INVALID, "in a value of '%s', '*' may stand only at the end",
                        condition->claim);
    }
    return true;
}

static bool is_exact(const struct oidc_condition *condition)
{
    if (!condition)
        return false;
    EACH (value, &condition->values)
        if (text_ends(*value, "*"))
            return false;
    return true;
}

/* Whether there is a condition, all of whose values match the shell patterns. */
static bool is_within(const struct oidc_condition *condition, const char *const *patterns)
{
    if (!condition)
        return false;
    EACH (value, &condition->values)
        if (!text_matches(*value, patterns))
            return false;
    return true;
}

/* Anyone can have a public issuer sign a token for any audience. */
static bool check_repository(const struct ci_system *system, const struct oidc_rule *rule,
                             struct error *err)
{
    if (is_exact(oidc_rule_condition(rule, system->repository_id)))
        return true;
    if (!system->owner_id || rule->role >= ROLE_TRUSTED)
        return FAIL(err, ERR_INVALID, "a rule with the role %s needs %s=, without '*'",
                    role_name(rule->role), system->repository_id);
    return is_exact(oidc_rule_condition(rule, system->owner_id)) ||
           FAIL(err, ERR_INVALID,
                "a rule needs %s= or %s=, without '*', or it would admit anyone's repository",
                system->repository_id, system->owner_id);
}

/* Results that everyone gets may come only from code that has passed a ref's protection. */
static bool check_trusted(struct arena *arena, const struct ci_system *system,
                          const struct oidc_rule *rule, struct error *err)
{
    if (rule->role < ROLE_TRUSTED || !system->event)
        return true;
    if (!is_within(oidc_rule_condition(rule, system->event), system->ref_events)) {
        struct strings events = strings_from(arena, system->ref_events);
        return FAIL(err, ERR_INVALID,
                    "a rule with the role %s needs %s= with some of %s; other events can run code "
                    "that nobody has reviewed",
                    role_name(rule->role), system->event, strings_join(arena, &events, ","));
    }
    if (system->ref_is_protected)
        return is_within(oidc_rule_condition(rule, system->ref_is_protected), LIST("true")) ||
               FAIL(err, ERR_INVALID, "a rule with the role %s needs %s=true",
                    role_name(rule->role), system->ref_is_protected);
    return is_within(oidc_rule_condition(rule, system->ref),
                     LIST("refs/heads/[!*]*", "refs/tags/[!*]*")) ||
           FAIL(err, ERR_INVALID,
                "a rule with the role %s needs %s= with protected branches or tags, such as "
                "refs/heads/main or refs/tags/v*",
                role_name(rule->role), system->ref);
}

static bool has_rule_named(const struct oidc_rules *rules, const char *name)
{
    EACH (issuer, rules)
        EACH (rule, &issuer->rules)
            if (text_equal(rule->name, name))
                return true;
    return false;
}

static bool parse_rule(struct arena *arena, const struct strings *words, struct oidc_rules *rules,
                       struct error *err)
{
    if (!rules->count)
        return FAIL(err, ERR_INVALID, "a rule needs an 'issuer' line above it");
    if (words->count <= RULE_WORDS || strchr(words->items[3], '='))
        return FAIL(err, ERR_INVALID, "expected rule NAME ROLE NAMESPACES CLAIM=VALUE...");
    struct oidc_issuer_rules *issuer = &rules->items[rules->count - 1];
    struct oidc_rule rule = {.name = words->items[1], .namespaces = words->items[3]};
    if (!identity_name_check(rule.name, err) || !role_parse(words->items[2], &rule.role, err) ||
        !namespace_list_check(rule.namespaces, err))
        return false;
    /* Two issuers may give the same id to different repositories, and a scope is named by both. */
    if (has_rule_named(rules, rule.name))
        return FAIL(err, ERR_INVALID, "an earlier rule has the name '%s'", rule.name);
    for (size_t i = RULE_WORDS; i < words->count; i++) {
        struct oidc_condition condition;
        if (!parse_condition(arena, words->items[i], &condition, err))
            return false;
        if (oidc_rule_condition(&rule, condition.claim))
            return FAIL(err, ERR_INVALID, "'%s' appears twice; list its values with commas",
                        condition.claim);
        PUSH(arena, &rule.conditions, condition);
    }
    if (!check_repository(issuer->system, &rule, err) ||
        !check_trusted(arena, issuer->system, &rule, err))
        return false;
    PUSH(arena, &issuer->rules, rule);
    return true;
}

static bool parse_issuer(struct arena *arena, const struct strings *words, struct oidc_rules *rules,
                         struct error *err)
{
    struct oidc_condition audiences;
    if (words->count != ISSUER_WORDS || !text_starts(words->items[3], "aud="))
        return FAIL(err, ERR_INVALID,
                    "expected issuer KIND URL aud=AUDIENCE, where the audience is this server as "
                    "clients name it in CUBBY_REMOTE");
    struct oidc_issuer_rules issuer = {ci_system_named(words->items[1]), .url = words->items[2]};
    if (!issuer.system)
        return FAIL(err, ERR_INVALID, "an issuer's kind is github, gitlab or other");
    if (!endpoint_check(issuer.url, err) ||
        !parse_condition(arena, words->items[3], &audiences, err))
        return false;
    /* A system's default audience is an https:// URL, and such tokens go to all kinds of services.
     */
    if (!is_exact(&audiences) || !is_within(&audiences, LIST("grpc://?*", "grpcs://?*")))
        return FAIL(err, ERR_INVALID,
                    "an audience is this server's URL as clients have it in CUBBY_REMOTE, such as "
                    "grpcs://cache.example:9092, without '*'");
    if (oidc_rules_of(rules, issuer.url))
        return FAIL(err, ERR_INVALID, "an earlier line has this issuer; put all its rules there");
    if (rules->count == MAX_ISSUERS)
        return FAIL(err, ERR_LIMIT, "there may be %d issuers at most", MAX_ISSUERS);
    issuer.audiences = audiences.values;
    PUSH(arena, rules, issuer);
    return true;
}

static bool parse_line(struct arena *arena, const char *line, struct oidc_rules *rules,
                       struct error *err)
{
    struct strings words = access_file_words(arena, line);
    if (!words.count)
        return true;
    if (text_equal(words.items[0], "issuer"))
        return parse_issuer(arena, &words, rules, err);
    if (text_equal(words.items[0], "rule"))
        return parse_rule(arena, &words, rules, err);
    /* It may be the rest of the rule above, which would admit too many without it. */
    if (rules->count && rules->items[rules->count - 1].rules.count)
        rules->items[rules->count - 1].rules.count--;
    return FAIL(err, ERR_INVALID, "a line starts with 'issuer' or 'rule', and is not continued");
}

bool oidc_rules_parse(struct arena *arena, const char *path, const char *text,
                      struct oidc_rules *rules, struct error *err)
{
    *rules = (struct oidc_rules){0};
    struct strings lines = access_file_lines(arena, text);
    unsigned heading;
    if (!access_file_heading(&lines, OIDC_RULES_HEADING, &heading, err))
        return FAIL_IN(err, "%s:%u", path, heading);
    for (size_t i = heading; i < lines.count; i++)
        if (!parse_line(arena, lines.items[i], rules, err))
            return FAIL_IN(err, "%s:%zu", path, i + 1);
    return true;
}
