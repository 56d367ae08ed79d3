#include "common/proxy.h"

#include "common/file.h"
#include "common/process.h"
#include "common/text.h"
#include "common/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum {
    ADDRESS_BITS = 128,
    IPV4_PREFIX_BITS = 96 /* An IPv4 address is handled as ::ffff:A.B.C.D. */
};

struct endpoint {
    const char *host; /* In lower case, without brackets or a final dot. */
    const char *port; /* May be NULL. */
};

static struct endpoint endpoint_of(struct arena *arena, const char *text)
{
    char *host = arena_strdup(arena, text), *colon = strrchr(host, ':'), *end = strchr(host, ']');
    bool has_port = colon && (end ? colon > end : colon == strchr(host, ':'));
    if (has_port)
        *colon = '\0';
    if (end && *host == '[') {
        *end = '\0';
        host++;
    }
    for (char *at = host; *at; at++)
        *at = (char)(*at == '.' && !at[1] ? '\0' : tolower((unsigned char)*at));
    return (struct endpoint){host, has_port ? colon + 1 : NULL};
}

/* The part of a URL between its scheme, which is optional, and its path. */
static const char *authority_of(struct arena *arena, const char *url)
{
    const char *mark = strstr(url, "://"), *start = mark ? mark + strlen("://") : url;
    const char *user_end = strrchr(start, '@'), *host = user_end ? user_end : start;
    return arena_copy(arena, start, (size_t)(host - start) + strcspn(host, "/ \t\r\n"));
}

/* HOST[:PORT] of a server's URL, whose path may hold a '@' though its password holds no '/'. */
static const char *host_of(struct arena *arena, const char *url)
{
    const char *mark = strstr(url, "://"), *start = mark ? mark + strlen("://") : url;
    const char *authority = arena_copy(arena, start, strcspn(start, "/?#"));
    const char *user_end = strrchr(authority, '@');
    return user_end ? user_end + 1 : authority;
}

static struct strings words_of(struct arena *arena, const char *text, const char *separators)
{
    struct strings words = {0};
    for (size_t length; *(text += strspn(text, separators)); text += length) {
        length = strcspn(text, separators);
        strings_push(arena, &words, arena_copy(arena, text, length));
    }
    return words;
}

static bool parse_address(const char *text, struct in6_addr *address)
{
    *address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    return inet_pton(AF_INET, text, address->s6_addr + IPV4_PREFIX_BITS / 8) == 1 ||
           inet_pton(AF_INET6, text, address) == 1;
}

/* `network` is ADDRESS or ADDRESS/BITS. */
static bool is_in_network(struct arena *arena, const char *host, const char *network)
{
    const char *slash = strchrnul(network, '/');
    struct in6_addr left, right;
    if (!parse_address(host, &left) ||
        !parse_address(arena_copy(arena, network, (size_t)(slash - network)), &right))
        return false;
    char *rest = NULL;
    unsigned long bits = *slash ? strtoul(slash + 1, &rest, 10) : ADDRESS_BITS;
    if (*slash && !strchr(network, ':'))
        bits += IPV4_PREFIX_BITS;
    if (bits > ADDRESS_BITS || (rest && (*rest || !isdigit((unsigned char)slash[1]))))
        return false;
    for (unsigned bit = 0; bit < bits; bit++)
        if ((left.s6_addr[bit / 8] ^ right.s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

/* A connection to the address of zeros goes to this machine as well. */
static bool is_loopback_address(struct arena *arena, const char *host)
{
    for (const char *const *net = LIST("127.0.0.0/8", "::1", "0.0.0.0", "::"); *net; net++)
        if (is_in_network(arena, host, *net))
            return true;
    return false;
}

/* Debian, for one, gives the machine's own name a loopback address in /etc/hosts. */
static bool is_loopback(struct arena *arena, const char *host)
{
    if (is_loopback_address(arena, host) || text_matches(host, LIST("localhost", "*.localhost")))
        return true;
    AUTO(buf) hosts = {0};
    if (!file_read("/etc/hosts", &hosts, NULL))
        return false;
    struct strings lines = words_of(arena, buf_text(&hosts), "\n");
    EACH (line, &lines) {
        struct strings words =
            words_of(arena, arena_copy(arena, *line, strcspn(*line, "#")), " \t");
        for (size_t i = 1; i < words.count; i++)
            if (strcasecmp(words.items[i], host) == 0)
                return is_loopback_address(arena, words.items[0]);
    }
    return false;
}

static bool is_exempted_by(struct arena *arena, struct endpoint remote, const char *entry)
{
    struct endpoint exempt = endpoint_of(arena, entry);
    if (exempt.port && !text_equal(exempt.port, remote.port))
        return false;
    if (text_equal(exempt.host, "*"))
        return true;
    struct in6_addr address;
    if (parse_address(remote.host, &address))
        return is_in_network(arena, remote.host, exempt.host);
    const char *domain = exempt.host + strspn(exempt.host, "*.");
    return text_equal(remote.host, domain) ||
           text_ends(remote.host, arena_printf(arena, ".%s", domain));
}

static const char *proxy_named(const struct strings *env, const char *url)
{
    if (text_starts(url, "http://"))
        return env_get_first(env, LIST("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"));
    if (text_starts(url, "https://"))
        return env_get_first(env, LIST("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"));
    if (text_matches(url, LIST("s3://*", "file://*")))
        return NULL;
    return env_get_first(env, LIST("grpc_proxy", "GRPC_PROXY", "https_proxy", "HTTPS_PROXY",
                                   "http_proxy", "HTTP_PROXY"));
}

bool proxy_is_loopback(struct arena *arena, const char *url)
{
    return is_loopback(arena, endpoint_of(arena, host_of(arena, url)).host);
}

const char *proxy_choose(struct arena *arena, const struct strings *env, const char *url)
{
    const char *proxy = url ? proxy_named(env, url) : NULL;
    if (!proxy)
        return NULL;
    struct endpoint remote = endpoint_of(arena, host_of(arena, url));
    const char *exempt = text_starts(url, "http")
                             ? env_get_first(env, LIST("no_proxy", "NO_PROXY"))
                             : env_get_first(env, LIST("no_grpc_proxy", "no_proxy", "NO_PROXY"));
    if (!remote.port && text_starts(url, "http"))
        remote.port = text_starts(url, "https") ? "443" : "80";
    struct strings entries = words_of(arena, exempt ? exempt : "", ", \t");
    EACH (entry, &entries)
        if (is_exempted_by(arena, remote, *entry))
            return NULL;
    return is_loopback(arena, remote.host) ? NULL : proxy;
}

const char *proxy_address(struct arena *arena, const char *proxy)
{
    const char *authority = authority_of(arena, proxy), *user_end = strrchr(authority, '@');
    const char *address = user_end ? user_end + 1 : authority;
    return endpoint_of(arena, address).port ? address : arena_printf(arena, "%s:80", address);
}

static bool is_port(const char *text)
{
    return *text && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

const char *proxy_url(struct arena *arena, const char *proxy)
{
    const char *address = proxy_address(arena, proxy);
    struct endpoint endpoint = endpoint_of(arena, address);
    if ((strstr(proxy, "://") && strncasecmp(proxy, "http://", strlen("http://")) != 0) ||
        !*endpoint.host || !endpoint.port || !is_port(endpoint.port))
        return NULL;
    return arena_printf(arena, "http://%s", address);
}

const char *proxy_login(struct arena *arena, const char *proxy)
{
    const char *authority = authority_of(arena, proxy), *end = strrchr(authority, '@');
    if (!end)
        return NULL;
    const char *login = url_decoded(arena, arena_copy(arena, authority, (size_t)(end - authority)));
    if (!strchr(login, ':'))
        login = arena_printf(arena, "%s:", login);
    unsigned char *encoded = arena_alloc(arena, (strlen(login) + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(encoded, (const unsigned char *)login, (int)strlen(login));
    return (const char *)encoded;
}
