#include "proto/http/client.h"

#include "common/clock.h"
#include "common/process.h"
#include "common/proxy.h"
#include "common/sync.h"
#include "common/text.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>

enum {
    MAX_TRIES = 5,
    FIRST_PAUSE_MS = 50,
    POLL_MS = 20,
    MAX_ERROR_BODY = 4 << 10,
    MAX_HEADERS = 200,
    BUFFER_SIZE = 256 << 10,
};

/* A multi handle owns the connections, and lets a request be cancelled at any moment. */
struct connection {
    CURLM *multi;
    CURL *easy;
    struct connection *next;
};

struct http_client {
    struct arena arena;
    struct http_config config;
    pthread_mutex_t lock;
    struct connection *idle;
};

/* One try of a request. */
struct exchange {
    const struct http_request *request;
    struct http_response *response;
    const struct wait_limit *wait;
    CURL *easy;
    size_t piece_size; /* Of the request's body, as the wait's pace asks. */
    size_t sent;
    uint64_t received;
    bool sink_started, truncated;
    int64_t heard_ms; /* When a byte last moved. */
    struct error err; /* Of a callback. */
    char message[CURL_ERROR_SIZE];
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

struct http_client *http_client_new(const struct http_config *config)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    struct http_client *client = xcalloc(1, sizeof *client);
    struct arena *arena = &client->arena;
    client->config.ca = copied(arena, config->ca);
    client->config.certificate = copied(arena, config->certificate);
    client->config.key = copied(arena, config->key);
    EACH (variable, &config->env)
        strings_push(arena, &client->config.env, arena_strdup(arena, *variable));
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    for (struct connection *at = client->idle; at; at = at->next) {
        curl_easy_cleanup(at->easy);
        curl_multi_cleanup(at->multi);
    }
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
    *connection = (struct connection){xcheck(curl_multi_init()), xcheck(curl_easy_init()), NULL};
    return connection;
}

static void give_back(struct http_client *client, struct connection *connection)
{
    curl_easy_reset(connection->easy);
    HOLD(&client->lock);
    connection->next = client->idle;
    client->idle = connection;
}

static bool succeeds(long status)
{
    return status / 100 == 2;
}

static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    struct http_response *response = exchange->response;
    exchange->heard_ms = clock_steady_ms();
    char *line = arena_copy(&response->arena, data, size);
    line[strcspn(line, "\r\n")] = '\0';
    strings_push(&response->arena, &response->headers, line);
    return response->headers.count <= MAX_HEADERS ||
                   FAIL(&exchange->err, ERR_LIMIT, "its reply has over %d headers", MAX_HEADERS)
               ? size
               : 0;
}

static bool start_sink(struct exchange *exchange)
{
    const struct http_sink *sink = exchange->request->sink;
    return exchange->sink_started ||
           (exchange->sink_started = sink->start(sink->context, &exchange->err));
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    const struct http_request *request = exchange->request;
    exchange->heard_ms = clock_steady_ms();
    long status = 0;
    curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &status);
    uint64_t most = succeeds(status) && request->max_size ? request->max_size : MAX_ERROR_BODY;
    if (size > most - exchange->received) {
        if (succeeds(status) && request->max_size && !request->truncates)
            return FAIL(&exchange->err, ERR_LIMIT, "its reply is larger than %" PRIu64 " bytes",
                        most);
        exchange->truncated = true;
        size = most - exchange->received;
    }
    exchange->received += size;
    if (!succeeds(status) || !request->sink)
        buf_add(&exchange->response->body, data, size);
    else if (!start_sink(exchange) ||
             !request->sink->write(request->sink->context, (struct bytes){data, size},
                                   &exchange->err))
        return 0;
    return size; /* A short count ends the transfer. */
}

static size_t read_body(struct exchange *exchange, char *out, size_t room)
{
    const struct http_request *request = exchange->request;
    size_t got = request->body.size - exchange->sent;
    if (request->source)
        return request->source->read(request->source->context, out, room, &got, &exchange->err)
                   ? got
                   : CURL_READFUNC_ABORT;
    got = got < room ? got : room;
    if (got)
        memcpy(out, request->body.data + exchange->sent, got);
    exchange->sent += got;
    return got;
}

static size_t on_read(char *out, size_t one, size_t room, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    size_t got =
        read_body(exchange, out, room < exchange->piece_size ? room : exchange->piece_size);
    /* A POST asks for credentials, for which the look-up of a pace would wait. */
    if (got && got != CURL_READFUNC_ABORT && text_equal(exchange->request->method, "PUT"))
        exchange->piece_size = wait_pace(exchange->wait, got);
    exchange->heard_ms = clock_steady_ms();
    return got;
}

/* libcurl starts again by itself if a connection turns out to have died while it was idle. */
static int on_rewind(void *context, curl_off_t offset, int origin)
{
    struct exchange *exchange = context;
    const struct http_source *source = exchange->request->source;
    exchange->sent = 0;
    return !offset && origin == SEEK_SET &&
                   (!source || source->start(source->context, &exchange->err))
               ? CURL_SEEKFUNC_OK
               : CURL_SEEKFUNC_FAIL;
}

static void set_pem(CURL *easy, CURLoption option, const char *text)
{
    struct curl_blob blob = {(char *)text, text ? strlen(text) : 0, CURL_BLOB_COPY};
    if (text)
        curl_easy_setopt(easy, option, &blob);
}

static void set_tls(CURL *easy, const struct http_config *config)
{
    const char *file = env_get_first(&config->env, LIST("SSL_CERT_FILE"));
    const char *folder = env_get_first(&config->env, LIST("SSL_CERT_DIR"));
    if (file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, file);
    if (folder || config->ca)
        curl_easy_setopt(easy, CURLOPT_CAPATH, config->ca ? NULL : folder);
    set_pem(easy, CURLOPT_CAINFO_BLOB, config->ca);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, config->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, config->key);
}

static void set_request(struct exchange *exchange, const struct http_config *config)
{
    AUTO(arena) arena = {0};
    const struct http_request *request = exchange->request;
    CURL *easy = exchange->easy;
    const char *proxy = request->no_proxy ? NULL : proxy_choose(&arena, &config->env, request->url);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy ? proxy : "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "cubby/" CUBBY_VERSION);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)BUFFER_SIZE);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->message);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    if (text_matches(request->method, LIST("PUT", "POST"))) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(
            easy, CURLOPT_INFILESIZE_LARGE,
            (curl_off_t)(request->source ? request->source->size : request->body.size));
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_read);
        curl_easy_setopt(easy, CURLOPT_READDATA, exchange);
        curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
        curl_easy_setopt(easy, CURLOPT_SEEKDATA, exchange);
    }
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)text_equal(request->method, "HEAD"));
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->user) {
        curl_easy_setopt(easy, CURLOPT_USERNAME, request->user);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, request->password ? request->password : "");
    }
    if (request->sigv4)
        curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, request->sigv4);
    set_tls(easy, config);
}

/* Fails with the wait's verdict, if it ends the transfer. */
static bool run(struct exchange *exchange, CURLM *multi, const struct wait_limit *wait,
                CURLcode *result, struct error *err)
{
    for (int running = 1;; curl_multi_poll(multi, NULL, 0, POLL_MS, NULL)) {
        if (curl_multi_perform(multi, &running) != CURLM_OK)
            return FAIL(err, ERR_IO, "libcurl failed");
        if (!running)
            break;
        if (wait_is_cancelled(wait))
            return FAIL(err, ERR_CANCELLED, "the request was cancelled");
        if (clock_steady_ms() - exchange->heard_ms > wait->timeout_ms)
            return FAIL(err, ERR_UNAVAILABLE, "no answer within %" PRId64 " ms", wait->timeout_ms);
    }
    const CURLMsg *done = curl_multi_info_read(multi, &(int){0});
    *result = done ? done->data.result : CURLE_RECV_ERROR;
    return true;
}

static bool is_break(CURLcode result)
{
    return result == CURLE_SEND_ERROR || result == CURLE_RECV_ERROR ||
           result == CURLE_GOT_NOTHING || result == CURLE_PARTIAL_FILE || result == CURLE_HTTP2 ||
           result == CURLE_HTTP2_STREAM;
}

static bool is_transient(long status)
{
    return status == 408 || status == 429 || (status / 100 == 5 && status != 501);
}

static bool judge(struct exchange *exchange, CURLcode result, bool *transient, struct error *err)
{
    long *status = &exchange->response->status;
    curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, status);
    bool whole = result == CURLE_OK || exchange->truncated;
    if (!exchange->err.code && whole && exchange->request->sink && succeeds(*status))
        (void)start_sink(exchange); /* The body may be empty. */
    if (exchange->err.code)
        return FAIL(err, exchange->err.code, "%s", exchange->err.message);
    /* A server may refuse an upload, and hang up before it has all of it. */
    whole |= result == CURLE_SEND_ERROR && *status >= 400;
    *transient = whole ? is_transient(*status) : is_break(result);
    return whole || FAIL(err, result == CURLE_URL_MALFORMAT ? ERR_INVALID : ERR_UNAVAILABLE, "%s",
                         *exchange->message ? exchange->message : curl_easy_strerror(result));
}

static bool try_once(struct http_client *client, struct exchange *exchange,
                     const struct wait_limit *wait, bool *transient, struct error *err)
{
    const struct http_request *request = exchange->request;
    EACH (header, &request->headers)
        if (strpbrk(*header, "\r\n"))
            return FAIL(err, ERR_INVALID, "the header %.*s holds a line break",
                        (int)strcspn(*header, ":\r\n"), *header);
    if (request->source && !request->source->start(request->source->context, err))
        return false;
    struct curl_slist *headers = xcheck(curl_slist_append(NULL, "Expect:"));
    EACH (header, &request->headers)
        headers = xcheck(curl_slist_append(headers, *header));

    struct connection *connection = take(client);
    CURLcode result = CURLE_OK;
    exchange->easy = connection->easy;
    set_request(exchange, &client->config);
    curl_easy_setopt(connection->easy, CURLOPT_HTTPHEADER, headers);
    curl_multi_add_handle(connection->multi, connection->easy);
    bool answered = run(exchange, connection->multi, wait, &result, err) &&
                    judge(exchange, result, transient, err);
    curl_multi_remove_handle(connection->multi, connection->easy);
    give_back(client, connection);
    curl_slist_free_all(headers);
    return answered;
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
    int64_t paused_ms = 0;
    for (int try = 1;; try++) {
        http_response_release(response);
        struct exchange exchange = {request, response, wait, .piece_size = wait_pace(wait, 0),
                                    .heard_ms = clock_steady_ms()};
        bool transient = false, answered = try_once(client, &exchange, wait, &transient, err);
        int64_t pause = pause_before(try);
        if (!transient || request->no_retry || try == MAX_TRIES ||
            (paused_ms += pause) > wait->timeout_ms)
            return answered;
        clock_sleep_ms(pause);
        if (wait_is_cancelled(wait))
            return FAIL(err, ERR_CANCELLED, "the request was cancelled");
    }
}

enum error_code http_status_code(long status)
{
    if (status == 401 || status == 403 || status == 405 || status == 407)
        return ERR_DENIED;
    if (status == 413 || status == 507)
        return ERR_LIMIT;
    return status == 404 ? ERR_NOT_FOUND : is_transient(status) ? ERR_UNAVAILABLE : ERR_FAILED;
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
