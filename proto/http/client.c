#include "proto/http/client.h"

#include "common/authorities.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/process.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/http/exchange.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    MAX_TRIES = 5,
    FIRST_PAUSE_MS = 50,
};

struct connection {
    struct curl_handles handles;
    struct connection *next;
};

struct http_client {
    struct arena arena;
    struct http_setup setup;
    int ca_fd; /* Holds `config.ca` for a libcurl that reads authorities only from files. */
    pthread_mutex_t lock;
    struct connection *idle;
};

static void start_library(void)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
}

static const char *copied(struct arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

/* The release archive's libcurl knows only where Debian keeps the system's. */
static void choose_authorities(struct http_client *client)
{
    const struct http_config *config = &client->setup.config;
    client->ca_fd = -1;
    if (!config->ca) {
        const char *file = env_get_first(&config->env, LIST("SSL_CERT_FILE"));
        client->setup.ca_file = file ? file : authorities_bundle();
        client->setup.ca_folder = env_get_first(&config->env, LIST("SSL_CERT_DIR"));
    } else if (LIBCURL_VERSION_NUM < 0x074d00) {
        /* If this fails, libcurl says that it cannot read the authorities. */
        client->ca_fd = memfd_create("authorities", MFD_CLOEXEC);
        (void)!fd_write_all(client->ca_fd, bytes_of(config->ca), NULL);
        client->setup.ca_file = arena_printf(&client->arena, "/proc/self/fd/%d", client->ca_fd);
    }
}

struct http_client *http_client_new(const struct http_config *config)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    struct http_client *client = xcalloc(1, sizeof *client);
    struct arena *arena = &client->arena;
    client->setup.config.ca = copied(arena, config->ca);
    client->setup.config.certificate = copied(arena, config->certificate);
    client->setup.config.key = copied(arena, config->key);
    EACH (variable, &config->env)
        strings_push(arena, &client->setup.config.env, arena_strdup(arena, *variable));
    choose_authorities(client);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    for (struct connection *at = client->idle; at; at = at->next) {
        curl_easy_cleanup(at->handles.easy);
        curl_multi_cleanup(at->handles.multi);
    }
    close_at(&client->ca_fd);
    arena_release(&client->arena);
    free(client);
}

static struct connection *take(struct http_client *client)
{
    HOLD(&client->lock);
    struct connection *connection = client->idle;
    if (connection) {
        client->idle = connection->next;
        return connection;
    }
    connection = NEW(&client->arena, struct connection);
    *connection = (struct connection){{xcheck(curl_multi_init()), xcheck(curl_easy_init())}, NULL};
    return connection;
}

static void give_back(struct http_client *client, struct connection *connection)
{
    curl_easy_reset(connection->handles.easy);
    HOLD(&client->lock);
    connection->next = client->idle;
    client->idle = connection;
}

/* Before 7.87, libcurl signs the wrong hash of an upload, and not all the headers that S3 wants. */
static bool can_sign(struct error *err)
{
    const curl_version_info_data *library = curl_version_info(CURLVERSION_NOW);
    return (LIBCURL_VERSION_NUM >= 0x074b00 && library->version_num >= 0x075700) ||
           FAIL(err, ERR_UNSUPPORTED,
                "signing requests to S3 needs a Cubby built with libcurl 7.87 or later, and this "
                "one has " LIBCURL_VERSION "; use the release archive, which brings its own");
}

/* Between half and all of a pause that doubles, so that a fleet does not come back in step. */
static int64_t pause_before(int try)
{
    uint16_t random = 0;
    (void)!getrandom(&random, sizeof random, GRND_NONBLOCK);
    int64_t half = ((int64_t)FIRST_PAUSE_MS << (try - 1)) / 2;
    return half + random % half;
}

bool http_send(struct http_client *client, const struct http_request *request,
               const struct wait_limit *wait, struct http_response *response, struct error *err)
{
    if (request->sigv4 && !can_sign(err))
        return false;
    int64_t paused_ms = 0;
    for (int try = 1;; try++) {
        http_response_release(response);
        struct connection *connection = take(client);
        bool transient = false, answered = http_exchange(&client->setup, connection->handles,
                                                         request, wait, response, &transient, err);
        give_back(client, connection);
        int64_t pause = pause_before(try);
        if (!transient || request->no_retry || try == MAX_TRIES ||
            (paused_ms += pause) > wait->timeout_ms)
            return answered;
        clock_sleep_ms(pause);
        if (wait_is_cancelled(wait))
            return FAIL(err, ERR_CANCELLED, "the request was cancelled");
    }
}

void http_response_release(struct http_response *response)
{
    buf_release(&response->body);
    arena_release(&response->arena);
    *response = (struct http_response){0};
}

const char *http_response_header(const struct http_response *response, const char *name)
{
    const char *found = NULL; /* The last, since a proxy's own reply may come first. */
    size_t length = strlen(name);
    EACH (line, &response->headers)
        if (strncasecmp(*line, name, length) == 0 && (*line)[length] == ':')
            found = *line + length + 1;
    return found ? found + strspn(found, " \t") : NULL;
}

int64_t http_response_modified_ms(const struct http_response *response)
{
    const char *date = http_response_header(response, "Last-Modified");
    time_t seconds = date ? curl_getdate(date, NULL) : 0;
    return seconds > 0 ? (int64_t)seconds * 1000 : 0;
}

const char *http_escape(struct arena *arena, const char *text)
{
    char *escaped = xcheck(curl_easy_escape(NULL, text, 0));
    const char *copy = arena_strdup(arena, escaped);
    curl_free(escaped);
    return copy;
}
