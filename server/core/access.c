#include "server/core/access.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"

#include <openssl/crypto.h>
#include <string.h>
#include <strings.h>

#define BEARER "Bearer "

static struct stat status_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

static bool load(struct access *access, struct error *err)
{
    AUTO(buf) text = {0};
    access->seen = status_of(access->path);
    access->identities = (struct identities){0};
    arena_release(&access->arena);
    return file_read_text(access->path, &text, err) &&
           tokens_parse(&access->arena, access->path, buf_text(&text), &access->identities, err);
}

static void load_and_log(struct access *access)
{
    struct error err = {0};
    if (load(access, &err))
        LOG_INFO("tokens_read", "path", access->path);
    else
        LOG_ERROR("tokens_faulty", "cause", err.message);
}

bool access_open(struct access *access, const char *path, struct error *err)
{
    *access = (struct access){.path = path};
    return !path || load(access, err);
}

void access_reload(struct access *access)
{
    HOLD(&access->lock);
    if (access->path)
        load_and_log(access);
}

void access_release(struct access *access)
{
    arena_release(&access->arena);
}

static bool is_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_ino == right->st_ino && left->st_size == right->st_size &&
           clock_ns_of(left->st_ctim) == clock_ns_of(right->st_ctim);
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
    if (!access->path) {
        *identity = (struct identity){.name = "anonymous", .role = ROLE_ADMIN, .namespaces = "*"};
        return true;
    }
    struct stat now = status_of(access->path);

    HOLD(&access->lock);
    if (!is_same_file(&now, &access->seen))
        load_and_log(access);
    const struct identity *found =
        token ? by_token(access, token) : by_certificate(access, certified_name);
    if (!found)
        return token ? FAIL(err, ERR_DENIED, "the token is not known to this server")
                     : FAIL(err, ERR_DENIED, "the certificate of '%s' has no role here",
                            certified_name);
    *identity = (struct identity){.name = arena_strdup(arena, found->name),
                                  .role = found->role,
                                  .namespaces = arena_strdup(arena, found->namespaces)};
    return true;
}

const char *access_bearer_token(const char *authorization)
{
    return authorization && strncasecmp(authorization, BEARER, strlen(BEARER)) == 0
               ? authorization + strlen(BEARER)
               : NULL;
}

bool access_identify(struct access *access, const char *authorization, const char *certified_name,
                     struct arena *arena, struct identity *identity, struct error *err)
{
    if (!access->path || (!authorization && certified_name))
        return identify(access, NULL, certified_name, arena, identity, err);
    if (!authorization)
        return FAIL(err, ERR_DENIED, "this server needs a token (CUBBY_TOKEN) or a certificate");
    const char *bearer = access_bearer_token(authorization);
    if (!bearer)
        return FAIL(err, ERR_DENIED, "the authorization header must be 'Bearer TOKEN'");
    struct digest token = digest_of(bytes_of(bearer));
    return identify(access, &token, NULL, arena, identity, err);
}

bool access_identify_digest(struct access *access, const struct digest *token, struct arena *arena,
                            struct identity *identity, struct error *err)
{
    return identify(access, token, NULL, arena, identity, err);
}
