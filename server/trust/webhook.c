#include "server/trust/webhook.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/http/client.h"
#include "proto/wire/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_WAITING = 1000,
    TRIES = 6,
    FIRST_PAUSE_MS = 1000,
    TIMEOUT_MS = 10 * 1000,
};

static bool post(const struct webhook *webhook, const char *body, struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    struct http_request request = {
        .method = "POST",
        .url = webhook->url,
        .headers = strings_from(&arena, LIST("Content-Type: application/json")),
        .body = bytes_of(body),
        .no_retry = true,
    };
    return http_send(webhook->client, &request, &(struct wait_limit){.timeout_ms = TIMEOUT_MS},
                     &response, err) &&
           (response.status < 400 || FAIL(err, ERR_FAILED, "it answered %ld", response.status));
}

/* NULL once the server stops and nothing waits. */
static char *take(struct webhook *webhook)
{
    HOLD(&webhook->sender.lock);
    while (!json_array_size(webhook->waiting) && !webhook->sender.stopping)
        pthread_cond_wait(&webhook->sender.woken, &webhook->sender.lock);
    char *body = json_dumps(json_array_get(webhook->waiting, 0), JSON_COMPACT);
    json_array_remove(webhook->waiting, 0);
    return body;
}

/* False if the server is stopping. A new report does not end the pause. */
static bool pause_for(struct webhook *webhook, int64_t duration_ms)
{
    for (int64_t until = clock_steady_ms() + duration_ms; clock_steady_ms() < until;)
        if (!ticker_wait(&webhook->sender, until - clock_steady_ms()))
            return false;
    return true;
}

static void send_all(void *context)
{
    struct webhook *webhook = context;
    bool given_up = false;
    for (char *body; (body = take(webhook)); free(body)) {
        struct error err = {0};
        for (int tries = 0; !given_up && !post(webhook, body, &err); tries++) {
            LOG_WARN("webhook_failed", "cause", err.message);
            if (tries + 1 == TRIES)
                break;
            given_up = !pause_for(webhook, FIRST_PAUSE_MS << tries);
        }
    }
}

bool webhook_start(struct webhook *webhook, struct arena *arena, const char *url, struct error *err)
{
    if (!url)
        return true;
    if (!text_matches(url, LIST("http://*", "https://*")) || strpbrk(url, " \r\n"))
        return FAIL(err, ERR_INVALID, "the webhook must be an http:// or https:// URL");
    struct http_config config = {.env = strings_from(arena, (const char *const *)environ)};
    webhook->client = http_client_new(&config);
    webhook->url = url;
    webhook->waiting = json_array();
    return thread_group_start(&webhook->sender.threads, send_all, webhook, err);
}

void webhook_announce(struct webhook *webhook, const char *ns, const Cubby__Report *report)
{
    HOLD(&webhook->sender.lock);
    if (!webhook->url || json_array_size(webhook->waiting) == MAX_WAITING)
        return;
    /* Chat services show `text` as markup, so it holds nothing that a client chose. */
    AUTO_FREE char *text = xprintf("Cubby opened report %" PRIu64 " in %s: %s, verdict %s",
                                   report->number, ns, report->trigger, report->verdict);
    json_t *body = json_pack("{s:s, s:s, s:s, s:o}", "event", "report_opened", "text", text,
                             "namespace", ns, "report", message_to_json(&report->base));
    json_array_append_new(webhook->waiting, body);
    pthread_cond_signal(&webhook->sender.woken);
}

void webhook_release(struct webhook *webhook)
{
    ticker_stop(&webhook->sender);
    json_decref(webhook->waiting);
    http_client_free(webhook->client);
}
