#include "server/access/oidc_identity.h"

#include "common/text.h"
#include "proto/wire/message.h"

#include <string.h>

enum {
    MAX_NAME = 192, /* With room for the store's prefix of a scope. */
};

static bool holds(const struct oidc_condition *condition, const struct jwt *jwt,
                  struct arena *arena)
{
    const char *claimed = condition ? jwt_text(jwt, condition->claim, arena) : NULL;
    if (!claimed)
        return false;
    EACH (value, &condition->values)
        if (text_ends(*value, "*") ? strncmp(claimed, *value, strlen(*value) - 1) == 0
                                   : text_equal(claimed, *value))
            return true;
    return false;
}

/* NULL if the rule matches. */
static const struct oidc_condition *first_unmet(const struct oidc_rule *rule, const struct jwt *jwt,
                                                struct arena *arena)
{
    EACH (condition, &rule->conditions)
        if (!holds(condition, jwt, arena))
            return condition;
    return NULL;
}

static bool is_for_repository(const struct ci_system *system, const struct oidc_rule *rule,
                              const struct jwt *jwt, struct arena *arena)
{
    const struct oidc_condition *repository = oidc_rule_condition(rule, system->repository_id),
                                *owner = oidc_rule_condition(rule, system->owner_id);
    return (!repository || holds(repository, jwt, arena)) && (!owner || holds(owner, jwt, arena));
}

static bool refuse(const struct oidc_issuer_rules *issuer, const struct jwt *jwt,
                   struct arena *arena, struct error *err)
{
    const struct ci_system *system = issuer->system;
    const char *const shown[] = {system->repository, system->repository_id, system->ref,
                                 system->event};
    AUTO(buf) text = {0};
    for (size_t i = 0; i < COUNT(shown); i++) {
        const char *value = shown[i] ? jwt_text(jwt, shown[i], arena) : NULL;
        if (value)
            buf_printf(&text, " %s=%.80s", shown[i], value);
    }
    EACH (rule, &issuer->rules)
        if (is_for_repository(system, rule, jwt, arena))
            buf_printf(&text, "; the rule '%s' wants another %s", rule->name,
                       first_unmet(rule, jwt, arena)->claim);
    return FAIL(err, ERR_DENIED, "no rule admits the ID token with%s",
                text.size ? buf_text(&text) : " these claims");
}

/* Empty if the system or the token has no such claim. */
static char *claim_of(const struct jwt *jwt, const char *claim, struct arena *arena)
{
    const char *value = claim ? jwt_text(jwt, claim, arena) : NULL;
    return arena_strdup(arena, value ? value : "");
}

static Cubby__OidcRun *describe(const struct oidc_issuer_rules *issuer,
                                const struct oidc_rule *rule, const struct jwt *jwt,
                                struct arena *arena)
{
    const struct ci_system *system = issuer->system;
    Cubby__OidcRun *run = message_new(arena, &cubby__oidc_run__descriptor);
    run->issuer = (char *)issuer->url;
    run->rule = (char *)rule->name;
    run->repository = claim_of(jwt, system->repository, arena);
    run->repository_id = claim_of(jwt, system->repository_id, arena);
    run->ref = claim_of(jwt, system->ref, arena);
    run->event = claim_of(jwt, system->event, arena);
    run->run = claim_of(jwt, system->run, arena);
    run->commit = claim_of(jwt, system->commit, arena);
    run->workflow = claim_of(jwt, system->workflow, arena);
    run->actor = claim_of(jwt, system->actor, arena);
    return run;
}

/* NULL if the token lacks a claim that tells this job's scope from another's. */
static const char *contributor_name(const struct ci_system *system, const Cubby__OidcRun *run,
                                    struct arena *arena)
{
    const char *job = run->repository_id;
    if (system->event) {
        bool own_ref = text_equal(run->event, system->change_event) ||
                       text_matches(run->event, system->ref_events);
        const char *last = own_ref ? run->ref : run->run;
        if (!*job || !*run->event || !*last)
            return NULL;
        job = arena_printf(arena, "%s:%s:%s", job, run->event, last);
    }
    const char *name = arena_printf(arena, "%s:%s", run->rule, job);
    if (strlen(name) <= MAX_NAME)
        return name;
    return arena_printf(arena, "%s:%s", run->rule, digest_hex_of(bytes_of(job)).text);
}

static bool admit(const struct oidc_issuer_rules *issuer, const struct oidc_rule *rule,
                  const struct jwt *jwt, struct arena *arena, struct identity *identity,
                  struct error *err)
{
    const Cubby__OidcRun *run = describe(issuer, rule, jwt, arena);
    const char *name = rule->role == ROLE_CONTRIBUTOR ? contributor_name(issuer->system, run, arena)
                                                      : arena_strdup(arena, rule->name);
    if (!name)
        return FAIL(err, ERR_DENIED,
                    "the ID token does not name its repository, event, ref and run, so it can have "
                    "no scope of its own");
    *identity = (struct identity){.name = name,
                                  .role = rule->role,
                                  .namespaces = arena_strdup(arena, rule->namespaces),
                                  .oidc = message_bytes(arena, &run->base)};
    return true;
}

bool oidc_identity_of(const struct oidc_issuer_rules *issuer, const struct jwt *jwt,
                      struct arena *arena, struct identity *identity, struct error *err)
{
    bool meant = false;
    EACH (audience, &issuer->audiences)
        meant |= jwt_is_for(jwt, *audience);
    if (!meant)
        return FAIL(err, ERR_DENIED,
                    "the ID token is for the audience '%.200s', which this server does not accept",
                    jwt_audience(jwt));
    EACH (rule, &issuer->rules)
        if (!first_unmet(rule, jwt, arena))
            return admit(issuer, rule, jwt, arena, identity, err);
    return refuse(issuer, jwt, arena, err);
}
