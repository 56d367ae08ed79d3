#include "server/web/auth.h"

#include "common/clock.h"
#include "common/text.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#define SECRET_HEADER "X-Cubby-Secret"

/* Cookies know no ports, and one host may run several servers. */
static const char *cookie_name(struct http_request *request)
{
    return arena_printf(&request->arena, "cubby-session-%d", request->http->port);
}

static const char *cookie_of(struct http_request *request)
{
    return MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, cookie_name(request));
}

/* NULL for any other scheme, such as the "Basic" of a proxy, which a browser adds by itself. */
static const char *token_of(const struct http_request *request)
{
    return access_bearer_token(http_header(request, MHD_HTTP_HEADER_AUTHORIZATION));
}

/* Any site can point a name of its own at this server, and is then its same origin. It has neither
 * token nor cookie, so that matters only where none is needed. */
static bool check_host(struct http_request *request, const char *host, struct error *err)
{
    if (!request->http->service->access->is_open)
        return true;
    bool six = *host == '[';
    const char *name =
        arena_copy(&request->arena, host + six, strcspn(host + six, six ? "]" : ":"));
    struct in6_addr address;
    return inet_pton(six ? AF_INET6 : AF_INET, name, &address) == 1 ||
           strcasecmp(name, "localhost") == 0 ||
           strcasecmp(name, request->http->address->host) == 0 ||
           FAIL(err, ERR_DENIED,
                "without --tokens, the dashboard answers only to an IP address, localhost or the "
                "name in --http, and not to '%s'",
                name);
}

/* Either scheme will do, since a proxy may end TLS. Scripts send neither header. */
static bool check_origin(const struct http_request *request, const char *host, struct error *err)
{
    const char *site = http_header(request, "Sec-Fetch-Site"),
               *origin = http_header(request, "Origin");
    if (origin && !text_equal(text_after(origin, "http://"), host) &&
        !text_equal(text_after(origin, "https://"), host))
        return FAIL(err, ERR_DENIED, "a page from %s may not call the server at %s", origin, host);
    return !site || text_matches(site, LIST("same-origin", "none")) ||
           FAIL(err, ERR_DENIED, "a page from another site may not call this server");
}

static bool identify(struct http_request *request, const struct digest *token, struct error *err)
{
    struct identity *caller = &request->caller;
    if (!access_identify_digest(request->http->service->access, token, &request->arena, caller,
                                err)) {
        request->status = MHD_HTTP_UNAUTHORIZED;
        return false;
    }
    return caller->role == ROLE_ADMIN ||
           FAIL(err, ERR_DENIED, "%s has the role %s, and the dashboard is for admins",
                caller->name, role_name(caller->role));
}

static bool admit_session(struct http_request *request, enum credential credential,
                          struct error *err)
{
    struct sessions *sessions = &request->http->sessions;
    const char *cookie = cookie_of(request);
    struct session session;
    if (credential == CREDENTIAL_TOKEN || !cookie)
        return FAIL(err, ERR_DENIED, "sign in, or send the header 'Authorization: Bearer TOKEN'");
    if (!sessions_find(sessions, cookie, clock_steady_ms(), &session))
        return FAIL(err, ERR_DENIED, "the session has ended; sign in again");
    if (credential == CREDENTIAL_SESSION &&
        !session_has_secret(&session, http_header(request, SECRET_HEADER)))
        return FAIL(err, ERR_DENIED, "the header " SECRET_HEADER " lacks the session's secret");
    if (identify(request, &session.token, err))
        return true;
    sessions_close(sessions, cookie);
    return FAIL_IN(err, "the session has ended");
}

bool auth_admit(struct http_request *request, enum credential credential, struct error *err)
{
    const char *host = http_header(request, MHD_HTTP_HEADER_HOST), *token = token_of(request);
    if (!host)
        return FAIL(err, ERR_INVALID, "the header Host is missing");
    if (!check_host(request, host, err) || !check_origin(request, host, err))
        return false;
    if (token) {
        struct digest digest = digest_of(bytes_of(token));
        return identify(request, &digest, err);
    }
    if (admit_session(request, credential, err))
        return true;
    request->status = MHD_HTTP_UNAUTHORIZED;
    return false;
}

static const char *set_cookie(struct http_request *request, const char *value, int seconds)
{
    const char *origin = http_header(request, "Origin");
    bool secure =
        request->http->service->settings->http_tls || (origin && text_starts(origin, "https://"));
    return arena_printf(&request->arena, "%s=%s; Max-Age=%d; HttpOnly; SameSite=Strict%s",
                        cookie_name(request), value, seconds, secure ? "; Secure" : "");
}

const char *auth_sign_out(struct http_request *request)
{
    const char *cookie = cookie_of(request);
    if (cookie)
        sessions_close(&request->http->sessions, cookie);
    return set_cookie(request, "", 0);
}

const char *auth_sign_in(struct http_request *request, const char **secret)
{
    struct digest token = digest_of(bytes_of(token_of(request)));
    auth_sign_out(request);
    struct session_keys keys =
        sessions_open(&request->http->sessions, &token, clock_steady_ms(), &request->arena);
    *secret = keys.secret;
    return set_cookie(request, keys.cookie, SESSION_SECONDS);
}
