/* The file that says which CI jobs may sign in with an ID token, and as whom:
 *
 *     cubby-oidc 1
 *     issuer KIND URL aud=AUDIENCE
 *     rule NAME ROLE NAMESPACES CLAIM=VALUE...
 *
 * A rule belongs to the issuer above it, and the first that matches decides. A value is a list with
 * commas, and an item that ends in '*' is a prefix. A rule that would let strangers in, or trust
 * code that nobody has reviewed, is a fault in the file. docs/server.md has the reasons. */
#pragma once

#include "common/tokens.h"
#include "server/access/ci_systems.h"

#define OIDC_RULES_HEADING "cubby-oidc 1"

struct oidc_condition {
    const char *claim;
    struct strings values;
};

struct oidc_rule {
    const char *name, *namespaces;
    enum role role;
    VEC(struct oidc_condition) conditions;
};

struct oidc_issuer_rules {
    const struct ci_system *system;
    const char *url;
    struct strings audiences;
    VEC(struct oidc_rule) rules;
};

struct oidc_rules {
    struct oidc_issuer_rules *items;
    size_t count, capacity;
};

/* Fails on the first bad line, naming it. `rules` then has those before that line, and no later
 * ones, since the bad one may have been meant to keep a job from them. */
MUST_CHECK bool oidc_rules_parse(struct arena *arena, const char *path, const char *text,
                                 struct oidc_rules *rules, struct error *err);

/* NULL if the file does not name that issuer. */
const struct oidc_issuer_rules *oidc_rules_of(const struct oidc_rules *rules, const char *url);
/* NULL if the rule has none on that claim, which may be NULL. */
const struct oidc_condition *oidc_rule_condition(const struct oidc_rule *rule, const char *claim);
