#include "server/web/guard.h"

#include "common/clock.h"
#include "common/text.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#define SECRET_HEADER "X-Cubby-Secret"

/* Cookies know no ports, and one host may run several servers. */
static const char *cookie_name(struct exchange *exchange)
{
    return arena_printf(&exchange->arena, "cubby-session-%d", exchange->http->port);
}

static const char *cookie_of(struct exchange *exchange)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_COOKIE_KIND,
                                       cookie_name(exchange));
}

/* NULL for any other scheme, such as the "Basic" of a proxy, which a browser adds by itself. */
static const char *token_of(const struct exchange *exchange)
{
    return access_bearer_token(exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION));
}

/* Any site can point a name of its own at this server, and is then its same origin. It has neither
 * token nor cookie, so that matters only where none is needed. */
static bool check_host(struct exchange *exchange, const char *host, struct error *err)
{
    if (exchange->http->service->settings->tokens)
        return true;
    bool six = *host == '[';
    const char *name =
        arena_copy(&exchange->arena, host + six, strcspn(host + six, six ? "]" : ":"));
    struct in6_addr address;
    return inet_pton(six ? AF_INET6 : AF_INET, name, &address) == 1 ||
           strcasecmp(name, "localhost") == 0 ||
           strcasecmp(name, exchange->http->address->host) == 0 ||
           FAIL(err, ERR_DENIED,
                "without --tokens, the dashboard answers only to an IP address, localhost or the "
                "name in --http, and not to '%s'",
                name);
}

/* Either scheme will do, since a proxy may end TLS. Scripts send neither header. */
static bool check_origin(const struct exchange *exchange, const char *host, struct error *err)
{
    const char *site = exchange_header(exchange, "Sec-Fetch-Site"),
               *origin = exchange_header(exchange, "Origin");
    if (origin && !text_equal(text_after(origin, "http://"), host) &&
        !text_equal(text_after(origin, "https://"), host))
        return FAIL(err, ERR_DENIED, "a page from %s may not call the server at %s", origin, host);
    return !site || text_matches(site, LIST("same-origin", "none")) ||
           FAIL(err, ERR_DENIED, "a page from another site may not call this server");
}

static bool identify(struct exchange *exchange, const struct digest *token, struct error *err)
{
    struct identity *caller = &exchange->caller;
    if (!access_identify_digest(&exchange->http->service->access, token, &exchange->arena, caller,
                                err)) {
        exchange->status = MHD_HTTP_UNAUTHORIZED;
        return false;
    }
    return caller->role == ROLE_ADMIN ||
           FAIL(err, ERR_DENIED, "%s has the role %s, and the dashboard is for admins",
                caller->name, role_name(caller->role));
}

static bool admit_session(struct exchange *exchange, enum proof proof, struct error *err)
{
    struct sessions *sessions = &exchange->http->sessions;
    const char *cookie = cookie_of(exchange);
    struct session session;
    if (proof == PROOF_TOKEN || !cookie)
        return FAIL(err, ERR_DENIED, "sign in, or send the header 'Authorization: Bearer TOKEN'");
    if (!sessions_find(sessions, cookie, clock_steady_ms(), &session))
        return FAIL(err, ERR_DENIED, "the session has ended; sign in again");
    if (proof == PROOF_SESSION &&
        !session_has_secret(&session, exchange_header(exchange, SECRET_HEADER)))
        return FAIL(err, ERR_DENIED, "the header " SECRET_HEADER " lacks the session's secret");
    if (identify(exchange, &session.token, err))
        return true;
    sessions_close(sessions, cookie);
    return FAIL_IN(err, "the session has ended");
}

bool guard_admit(struct exchange *exchange, enum proof proof, struct error *err)
{
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST), *token = token_of(exchange);
    if (!host)
        return FAIL(err, ERR_INVALID, "the header Host is missing");
    if (!check_host(exchange, host, err) || !check_origin(exchange, host, err))
        return false;
    if (token) {
        struct digest digest = digest_of(bytes_of(token));
        return identify(exchange, &digest, err);
    }
    if (admit_session(exchange, proof, err))
        return true;
    exchange->status = MHD_HTTP_UNAUTHORIZED;
    return false;
}

static const char *set_cookie(struct exchange *exchange, const char *value, int seconds)
{
    const char *origin = exchange_header(exchange, "Origin");
    bool secure =
        exchange->http->service->settings->http_tls || (origin && text_starts(origin, "https://"));
    return arena_printf(&exchange->arena, "%s=%s; Max-Age=%d; HttpOnly; SameSite=Strict%s",
                        cookie_name(exchange), value, seconds, secure ? "; Secure" : "");
}

const char *guard_sign_out(struct exchange *exchange)
{
    const char *cookie = cookie_of(exchange);
    if (cookie)
        sessions_close(&exchange->http->sessions, cookie);
    return set_cookie(exchange, "", 0);
}

const char *guard_sign_in(struct exchange *exchange, const char **secret)
{
    struct digest token = digest_of(bytes_of(token_of(exchange)));
    guard_sign_out(exchange);
    struct session_keys keys =
        sessions_open(&exchange->http->sessions, &token, clock_steady_ms(), &exchange->arena);
    *secret = keys.secret;
    return set_cookie(exchange, keys.cookie, SESSION_SECONDS);
}
