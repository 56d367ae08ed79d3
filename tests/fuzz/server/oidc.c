/* A file of rules, then an ID token's claims, then a key set, and then any text as a token. */
#include "targets.h"

#include "common/text.h"
#include "server/access/oidc_identity.h"
#include "storage/store/store.h"

#include <string.h>

static void check_identity(struct arena *arena, const struct oidc_issuer_rules *issuer,
                           const struct jwt *jwt)
{
    struct identity identity;
    struct error err = {0};
    if (!oidc_identity_of(issuer, jwt, arena, &identity, &err)) {
        REQUIRE(err.code == ERR_DENIED && *err.message);
        return;
    }
    const struct ci_system *system = issuer->system;
    REQUIRE(identity.role >= ROLE_READER && identity.oidc.size);
    REQUIRE(strlen(identity.name) + strlen("own:") <= STORE_MAX_SCOPE);
    REQUIRE((identity.role == ROLE_CONTRIBUTOR) == (strchr(identity.name, ':') != NULL));
    if (identity.role >= ROLE_TRUSTED && system->event)
        REQUIRE(text_matches(jwt_text(jwt, system->event, arena), system->ref_events));
}

static json_t *take_json(struct fuzz *fuzz)
{
    return json_loads(fuzz_take_text(fuzz), 0, NULL);
}

void fuzz_oidc(struct fuzz *fuzz)
{
    struct oidc_rules rules;
    struct error err = {0};
    REQUIRE(oidc_rules_parse(&fuzz->arena, "rules", fuzz_take_text(fuzz), &rules, &err) ||
            text_starts(err.message, "rules:"));
    AUTO(jwt) claimed = {.claims = take_json(fuzz)};
    EACH (issuer, &rules)
        check_identity(&fuzz->arena, issuer, &claimed);

    json_auto_t *set = take_json(fuzz);
    AUTO(jwt_keys) keys = {0};
    AUTO(jwt) jwt = {0};
    if (!jwt_keys_read(&keys, set, NULL) || !jwt_parse(&jwt, fuzz_take_text(fuzz), NULL))
        return;
    const struct jwt_key *key = jwt_keys_find(&keys, &jwt);
    if (key && jwt_is_signed_by(&jwt, key))
        EACH (issuer, &rules)
            check_identity(&fuzz->arena, issuer, &jwt);
}
