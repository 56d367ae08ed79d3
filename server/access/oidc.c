#include "server/access/oidc.h"

#include "common/clock.h"
#include "common/digests.h"
#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"
#include "server/access/oidc_identity.h"

#include <inttypes.h>

enum {
    SKEW_S = 60,         /* Between the issuer's clock and this machine's. */
    MAX_VERIFIED = 8192, /* One more forgets them all. Only tokens that a rule admits count. */
};

struct verified {
    struct digest token;
    struct identity identity;
    int64_t ends_s;
};

static void forget_verified(struct oidc *oidc)
{
    table_release(&oidc->verified);
    arena_release(&oidc->verified_arena);
}

static struct issuer *find_issuer(const struct oidc *oidc, const char *url)
{
    EACH (issuer, &oidc->issuers)
        if (text_equal(issuer_url(*issuer), url))
            return *issuer;
    return NULL;
}

static bool follow_rules(struct oidc *oidc, struct error *err)
{
    EACH (issuer, &oidc->issuers)
        issuer_set_in_use(*issuer, oidc_rules_of(&oidc->rules, issuer_url(*issuer)));
    EACH (named, &oidc->rules) {
        if (find_issuer(oidc, named->url))
            continue;
        struct issuer *issuer = issuer_start(named->url, &oidc->key_changes, err);
        if (!issuer)
            return false;
        PUSH(&oidc->issuers_arena, &oidc->issuers, issuer);
    }
    return true;
}

static bool read_rules(struct oidc *oidc, struct error *err)
{
    AUTO(buf) text = {0};
    forget_verified(oidc);
    oidc->rules = (struct oidc_rules){0};
    arena_release(&oidc->rules_arena);
    return watched_file_read(&oidc->file, &text, err) &&
           oidc_rules_parse(&oidc->rules_arena, oidc->file.path, buf_text(&text), &oidc->rules,
                            err);
}

static void load_and_log(struct oidc *oidc)
{
    struct error err = {0};
    bool sound = read_rules(oidc, &err);
    if (follow_rules(oidc, &err) && sound)
        LOG_INFO("oidc_rules_read", "path", oidc->file.path);
    else
        LOG_ERROR("oidc_rules_faulty", "cause", err.message);
}

bool oidc_open(struct oidc *oidc, const char *path, struct error *err)
{
    *oidc = (struct oidc){.file.path = path};
    return !path || (read_rules(oidc, err) && follow_rules(oidc, err));
}

void oidc_reload(struct oidc *oidc)
{
    HOLD(&oidc->lock);
    if (oidc->file.path)
        load_and_log(oidc);
}

void oidc_release(struct oidc *oidc)
{
    EACH (issuer, &oidc->issuers)
        issuer_stop(*issuer);
    forget_verified(oidc);
    arena_release(&oidc->issuers_arena);
    arena_release(&oidc->rules_arena);
}

static bool recall(struct oidc *oidc, const struct digest *token, struct arena *arena,
                   struct identity *identity)
{
    struct stat now = watched_file_status(&oidc->file);
    HOLD(&oidc->lock);
    if (watched_file_has_changed(&oidc->file, &now))
        load_and_log(oidc);
    unsigned key_changes = oidc->key_changes;
    if (oidc->verified_at != key_changes)
        forget_verified(oidc);
    oidc->verified_at = key_changes;
    const struct verified *found = table_get(&oidc->verified, digest_key(token));
    if (!found || clock_wall_ms() / 1000 >= found->ends_s)
        return false;
    *identity = identity_copy(arena, &found->identity);
    return true;
}

static void remember(struct oidc *oidc, const struct verified *verified)
{
    if (oidc->verified.count >= MAX_VERIFIED)
        forget_verified(oidc);
    if (table_get(&oidc->verified, digest_key(&verified->token)))
        return;
    struct verified *copy = NEW(&oidc->verified_arena, struct verified);
    *copy = (struct verified){verified->token,
                              identity_copy(&oidc->verified_arena, &verified->identity),
                              verified->ends_s};
    table_put(&oidc->verified, digest_key(&copy->token), copy);
}

static bool refuse_issuer(const char *url, struct error *err)
{
    return FAIL(err, ERR_DENIED, "this server accepts no ID token from the issuer '%.200s'",
                url ? url : "");
}

/* A token chooses among the file's issuers, and can make the server ask no other. */
static struct issuer *issuer_named(struct oidc *oidc, const char *url)
{
    HOLD(&oidc->lock);
    return oidc_rules_of(&oidc->rules, url) ? find_issuer(oidc, url) : NULL;
}

static bool check_times(const struct jwt *jwt, int64_t *ends_s, struct error *err)
{
    int64_t now = clock_wall_ms() / 1000, expires = 0, starts = 0;
    if (!jwt_time(jwt, "exp", &expires))
        return FAIL(err, ERR_DENIED, "the ID token does not say when it expires");
    if (now >= (*ends_s = expires + SKEW_S))
        return FAIL(err, ERR_DENIED, "the ID token expired %" PRId64 " s ago by the server's clock",
                    now - expires);
    for (const char *const *claim = LIST("nbf", "iat"); *claim; claim++) {
        if (!json_object_get(jwt->claims, *claim))
            continue;
        if (!jwt_time(jwt, *claim, &starts))
            return FAIL(err, ERR_DENIED, "the ID token's claim '%s' is no time", *claim);
        if (starts > now + SKEW_S)
            return FAIL(err, ERR_DENIED,
                        "the ID token is not valid for another %" PRId64 " s by the server's clock",
                        starts - now);
    }
    return true;
}

bool oidc_identify(struct oidc *oidc, const char *token, struct wait_notice notice,
                   struct arena *arena, struct identity *identity, struct error *err)
{
    if (!oidc->file.path)
        return FAIL(err, ERR_DENIED, "this server accepts no ID tokens");
    struct verified verified = {.token = digest_of(bytes_of(token))};
    if (recall(oidc, &verified.token, arena, identity))
        return true;

    AUTO(jwt) jwt = {0};
    if (!jwt_parse(&jwt, token, err))
        return false;
    const char *url = jwt_text(&jwt, "iss", arena);
    struct issuer *issuer = issuer_named(oidc, url);
    if (!issuer)
        return refuse_issuer(url, err);
    unsigned key_changes = oidc->key_changes;
    if (!check_times(&jwt, &verified.ends_s, err) || !issuer_verify(issuer, &jwt, notice, err))
        return false;

    /* No lock was held while the issuer was asked, so the rules and keys may be others by now. */
    HOLD(&oidc->lock);
    const struct oidc_issuer_rules *rules = oidc_rules_of(&oidc->rules, url);
    if (!rules)
        return refuse_issuer(url, err);
    if (!oidc_identity_of(rules, &jwt, arena, &verified.identity, err))
        return false;
    if (key_changes == oidc->verified_at)
        remember(oidc, &verified);
    *identity = verified.identity;
    return true;
}
