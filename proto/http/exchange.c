#include "proto/http/exchange.h"

#include "common/clock.h"
#include "common/proxy.h"
#include "common/text.h"
#include "common/url.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

enum {
    POLL_MS = 20,
    MAX_ERROR_BODY = 4 << 10,
    MAX_HEADERS = 200,
    BUFFER_SIZE = 256 << 10,
    SLOWEST_BYTES_PER_MS = 1,
    MAX_UNSENT = 128 << 10,
};

struct exchange {
    const struct http_request *request;
    struct http_response *response;
    const struct wait_limit *wait;
    CURL *easy;
    const struct http_setup *setup;
    const char *proxy;
    size_t piece_size; /* Of the request's body, as the wait's pace asks. */
    uint64_t sent, received;
    bool sink_started, truncated;
    int64_t started_ms;
    int64_t heard_ms; /* When a byte last moved. */
    struct error err; /* Of a callback. */
    char message[CURL_ERROR_SIZE];
};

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
    curl_off_t announced = 0;
    curl_easy_getinfo(exchange->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    bool overflows = size > most - exchange->received;
    if (succeeds(status) && request->max_size && !request->truncates &&
        (overflows || (announced > 0 && (uint64_t)announced > most)))
        return FAIL(&exchange->err, ERR_LIMIT, "its reply is larger than %" PRIu64 " bytes", most);
    if (overflows) {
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
    const struct http_source *source = request->source;
    uint64_t left = (source ? source->size : request->body.size) - exchange->sent;
    size_t wanted = left < room ? left : room, got = wanted;
    if (wanted && !source)
        memcpy(out, request->body.data + exchange->sent, wanted);
    else if (wanted && !source->read(source->context, out, wanted, &got, &exchange->err))
        return CURL_READFUNC_ABORT;
    if (wanted && !got) {
        error_set(&exchange->err, ERR_CORRUPT, "what is to be uploaded is shorter than its size");
        return CURL_READFUNC_ABORT;
    }
    exchange->sent += got;
    return got;
}

static size_t on_read(char *out, size_t one, size_t room, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    size_t got =
        read_body(exchange, out, room < exchange->piece_size ? room : exchange->piece_size);
    int64_t before_ms = clock_steady_ms();
    if (got && got != CURL_READFUNC_ABORT)
        exchange->piece_size = wait_pace(exchange->wait, got);
    exchange->heard_ms = clock_steady_ms();
    exchange->started_ms += exchange->heard_ms - before_ms; /* That pause is not the server's. */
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

/* Silence is timed from the last byte that the kernel took, so it must not hold seconds of them. */
static int on_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context;
    (void)purpose;
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT}, sizeof(int));
    return CURL_SOCKOPT_OK;
}

static void set_pem(CURL *easy, CURLoption option, const char *text)
{
    struct curl_blob blob = {(char *)text, text ? strlen(text) : 0, CURL_BLOB_COPY};
    if (text)
        curl_easy_setopt(easy, option, &blob);
}

static void set_tls(CURL *easy, const struct http_setup *setup)
{
    const struct http_config *config = &setup->config;
    if (config->ca || setup->ca_file || setup->ca_folder) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, setup->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, setup->ca_folder);
    }
    if (setup->ca_file)
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, setup->ca_file);
#if LIBCURL_VERSION_NUM >= 0x074d00
    set_pem(easy, CURLOPT_CAINFO_BLOB, config->ca);
#endif
    set_pem(easy, CURLOPT_SSLCERT_BLOB, config->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, config->key);
}

static void set_request(struct exchange *exchange)
{
    const struct http_request *request = exchange->request;
    CURL *easy = exchange->easy;
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket);
    curl_easy_setopt(easy, CURLOPT_PROXY, exchange->proxy ? exchange->proxy : "");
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
#if LIBCURL_VERSION_NUM >= 0x074b00
    if (request->sigv4)
        curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, request->sigv4);
#endif
    set_tls(easy, exchange->setup);
}

/* Fails with the wait's verdict, if it ends the transfer. */
static bool run(struct exchange *exchange, CURLM *multi, CURLcode *result, struct error *err)
{
    const struct wait_limit *wait = exchange->wait;
    for (int running = 1;; curl_multi_poll(multi, NULL, 0, POLL_MS, NULL)) {
        if (curl_multi_perform(multi, &running) != CURLM_OK)
            return FAIL(err, ERR_IO, "libcurl failed");
        if (!running)
            break;
        wait_peek(wait, buf_bytes(&exchange->response->body));
        if (wait_is_cancelled(wait))
            return FAIL(err, ERR_CANCELLED, "the request was cancelled");
        if (clock_steady_ms() - exchange->heard_ms > wait->timeout_ms)
            return FAIL(err, ERR_UNAVAILABLE, "no answer within %" PRId64 " ms", wait->timeout_ms);
        /* A byte now and then must not hold a request for ever. */
        int64_t earned_ms = (int64_t)(exchange->sent + exchange->received) / SLOWEST_BYTES_PER_MS;
        if ((clock_steady_ms() - exchange->started_ms - earned_ms) / 2 > wait->timeout_ms)
            return FAIL(err, ERR_UNAVAILABLE, "its answer comes at less than 1 kB a second");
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
    if (whole)
        return true;
    struct arena *arena = &exchange->response->arena;
    const char *message = *exchange->message ? exchange->message : curl_easy_strerror(result);
    const struct http_setup *setup = exchange->setup;
    if ((result == CURLE_SSL_CACERT_BADFILE || result == CURLE_PEER_FAILED_VERIFICATION) &&
        !setup->config.ca && !setup->ca_file && !setup->ca_folder)
        message = "this system has no certificate authorities to check the server with, as its "
                  "package ca-certificates is missing";
    /* libcurl repeats a proxy that it cannot understand, with its password. */
    if (exchange->proxy && text_starts(message, "Unsupported proxy"))
        message = arena_printf(arena, "the proxy %s is not a URL that libcurl supports",
                               url_shown(arena, exchange->proxy));
    return FAIL(err, result == CURLE_URL_MALFORMAT ? ERR_INVALID : ERR_UNAVAILABLE, "%s", message);
}

/* Returns the headers for the proxy. One that is plain HTTP is read as for gRPC, and any other is
 * left to libcurl. */
static struct curl_slist *choose_proxy(struct exchange *exchange)
{
    const struct http_request *request = exchange->request;
    struct arena *arena = &exchange->response->arena;
    const char *value =
        request->no_proxy ? NULL : proxy_choose(arena, &exchange->setup->config.env, request->url);
    const char *plain = value ? proxy_url(arena, value) : NULL;
    const char *login = plain ? proxy_login(arena, value) : NULL;
    exchange->proxy = plain ? plain : value;
    if (!login)
        return NULL;
    return xcheck(
        curl_slist_append(NULL, arena_printf(arena, "Proxy-Authorization: Basic %s", login)));
}

bool http_exchange(const struct http_setup *setup, struct curl_handles handles,
                   const struct http_request *request, const struct wait_limit *wait,
                   struct http_response *response, bool *transient, struct error *err)
{
    struct exchange exchange = {request,      response, wait,
                                handles.easy, setup,    .piece_size = wait_pace(wait, 0)};
    exchange.started_ms = exchange.heard_ms = clock_steady_ms();
    EACH (header, &request->headers)
        if (strpbrk(*header, "\r\n"))
            return FAIL(err, ERR_INVALID, "the header %.*s holds a line break",
                        (int)strcspn(*header, ":\r\n"), *header);
    if (request->source && !request->source->start(request->source->context, err))
        return false;
    /* "Expect:" saves a round trip by taking that header away, but libcurl would still sign it. */
    struct curl_slist *headers = request->sigv4 ? NULL : xcheck(curl_slist_append(NULL, "Expect:"));
    EACH (header, &request->headers)
        headers = xcheck(curl_slist_append(headers, *header));

    CURLcode result = CURLE_OK;
    struct curl_slist *proxy_headers = choose_proxy(&exchange);
    set_request(&exchange);
    curl_easy_setopt(handles.easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handles.easy, CURLOPT_PROXYHEADER, proxy_headers);
    curl_multi_add_handle(handles.multi, handles.easy);
    bool answered =
        run(&exchange, handles.multi, &result, err) && judge(&exchange, result, transient, err);
    curl_multi_remove_handle(handles.multi, handles.easy);
    curl_slist_free_all(headers);
    curl_slist_free_all(proxy_headers);
    return answered;
}

enum error_code http_status_code(long status)
{
    if (status == 401 || status == 403 || status == 405 || status == 407)
        return ERR_DENIED;
    if (status == 413 || status == 507)
        return ERR_LIMIT;
    return status == 404 ? ERR_NOT_FOUND : is_transient(status) ? ERR_UNAVAILABLE : ERR_FAILED;
}
