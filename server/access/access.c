#include "server/access/access.h"

#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"

#include <openssl/crypto.h>
#include <string.h>
#include <strings.h>

#define BEARER "Bearer "

static bool load(struct access *access, struct error *err)
{
    AUTO(buf) text = {0};
    access->identities = (struct identities){0};
    arena_release(&access->arena);
    return watched_file_read(&access->file, &text, err) &&
           tokens_parse(&access->arena, access->file.path, buf_text(&text), &access->identities,
                        err);
}

static void load_and_log(struct access *access)
{
    struct error err = {0};
    if (load(access, &err))
        LOG_INFO("tokens_read", "path", access->file.path);
    else
        LOG_ERROR("tokens_faulty", "cause", err.message);
}

bool access_open(struct access *access, const struct settings *settings, struct error *err)
{
    *access = (struct access){.is_open = !settings_restrict_access(settings),
                              .file.path = settings->tokens,
                              .anonymous_namespaces = settings->anonymous_read};
    if (settings->anonymous_read && !namespace_list_check(settings->anonymous_read, err))
        return FAIL_IN(err, "--anonymous-read");
    return (!settings->tokens || load(access, err)) &&
           oidc_open(&access->oidc, settings->oidc_rules, err);
}

void access_reload(struct access *access)
{
    oidc_reload(&access->oidc);
    HOLD(&access->lock);
    if (access->file.path)
        load_and_log(access);
}

void access_release(struct access *access)
{
    oidc_release(&access->oidc);
    arena_release(&access->arena);
}

/* Looks at every line, so that the time says nothing about which one matched. */
static const struct identity *by_token(const struct access *access, const struct digest *token)
{
    const struct identity *found = NULL;
    EACH (identity, &access->identities)
        if (CRYPTO_memcmp(identity->token.hash, token->hash, HASH_SIZE) == 0 &&
            !identity->by_certificate)
            found = identity;
    return found;
}

static const struct identity *by_certificate(const struct access *access, const char *name)
{
    EACH (identity, &access->identities)
        if (identity->by_certificate && text_equal(identity->name, name))
            return identity;
    return NULL;
}

/* By the token if there is one, and else by the certificate. */
static bool identify(struct access *access, const struct digest *token, const char *certified_name,
                     struct arena *arena, struct identity *identity, struct error *err)
{
    if (access->is_open) {
        *identity = (struct identity){.name = "anonymous", .role = ROLE_ADMIN, .namespaces = "*"};
        return true;
    }
    struct stat now = access->file.path ? watched_file_status(&access->file) : (struct stat){0};

    HOLD(&access->lock);
    if (watched_file_has_changed(&access->file, &now))
        load_and_log(access);
    const struct identity *found =
        token ? by_token(access, token) : by_certificate(access, certified_name);
    if (!found)
        return token ? FAIL(err, ERR_DENIED, "the token is not known to this server")
                     : FAIL(err, ERR_DENIED, "the certificate of '%s' has no role here",
                            certified_name);
    *identity = identity_copy(arena, found);
    return true;
}

const char *access_bearer_token(const char *authorization)
{
    return authorization && strncasecmp(authorization, BEARER, strlen(BEARER)) == 0
               ? authorization + strlen(BEARER)
               : NULL;
}

static bool admit_stranger(const struct access *access, struct identity *identity,
                           struct error *err)
{
    if (!access->anonymous_namespaces)
        return FAIL(err, ERR_DENIED, "this server needs a token (CUBBY_TOKEN)%s or a certificate",
                    access->oidc.file.path ? ", a CI job's ID token" : "");
    *identity = (struct identity){.name = ANONYMOUS_READER,
                                  .role = ROLE_ANONYMOUS,
                                  .namespaces = access->anonymous_namespaces};
    return true;
}

bool access_identify(struct access *access, const struct credentials *credentials,
                     struct arena *arena, struct identity *identity, struct error *err)
{
    const char *authorization = credentials->authorization;
    if (access->is_open || (!authorization && credentials->certified_name))
        return identify(access, NULL, credentials->certified_name, arena, identity, err);
    if (!authorization)
        return admit_stranger(access, identity, err);
    const char *bearer = access_bearer_token(authorization);
    if (!bearer)
        return FAIL(err, ERR_DENIED, "the authorization header must be 'Bearer TOKEN'");
    struct digest token = digest_of(bytes_of(bearer));
    /* The file may list the hash of any text, also of one that looks like an ID token. */
    return identify(access, &token, NULL, arena, identity, err) ||
           (jwt_has_form(bearer) &&
            oidc_identify(&access->oidc, bearer, credentials->notice, arena, identity, err));
}

bool access_identify_digest(struct access *access, const struct digest *token, struct arena *arena,
                            struct identity *identity, struct error *err)
{
    return identify(access, token, NULL, arena, identity, err);
}
