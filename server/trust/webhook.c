#include "server/trust/webhook.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/process.h"
#include "common/text.h"
#include "proto/wire/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_WAITING = 1000,
    TRIES = 6,
    FIRST_PAUSE_MS = 1000
};

struct announcement {
    struct announcement *next;
    char *body;
};

static void add_option(struct buf *config, const char *name, const char *value)
{
    buf_printf(config, "%s = \"", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            buf_add_char(config, '\\');
        buf_add_char(config, *value);
    }
    buf_add_text(config, "\"\n");
}

/* The URL is a secret, so it travels on standard input and not among the arguments. */
static bool post(const struct webhook *webhook, const char *body, struct error *err)
{
    AUTO(buf) config = {0};
    AUTO_CLOSE int fd = memfd_create("webhook", MFD_CLOEXEC);
    add_option(&config, "url", webhook->url);
    add_option(&config, "data-raw", body);
    if (fd < 0 || !fd_write_all(fd, buf_bytes(&config), err) || lseek(fd, 0, SEEK_SET) != 0)
        return FAIL_ERRNO(err, "cannot prepare the request");
    struct process_spec spec = {.program = webhook->curl,
                                .argv = LIST("curl", "--disable", "--silent", "--fail", "--globoff",
                                             "--max-time", "10", "--noproxy",
                                             "localhost,127.0.0.1,::1", "--header",
                                             "Content-Type: application/json", "--config", "-"),
                                .env = (const char *const *)environ,
                                .stdio = {fd, -1, -1}};
    pid_t pid = 0;
    if (!process_start(&spec, &pid, err))
        return false;
    int code = process_exit_code(process_wait(pid));
    return !code || FAIL(err, ERR_FAILED, "curl ended with %d", code);
}

static struct announcement *take(struct webhook *webhook)
{
    HOLD(&webhook->lock);
    while (!webhook->first && !webhook->stopping)
        pthread_cond_wait(&webhook->changed, &webhook->lock);
    struct announcement *first = webhook->first;
    if (first) {
        webhook->first = first->next;
        webhook->waiting--;
    }
    return first;
}

/* False if the server is stopping. */
static bool pause_for(struct webhook *webhook, int64_t duration_ms)
{
    int64_t until = clock_steady_ms() + duration_ms;
    HOLD(&webhook->lock);
    while (!webhook->stopping && sync_wait_until(&webhook->changed, &webhook->lock, until)) {
    }
    return !webhook->stopping;
}

static void send_all(void *context)
{
    struct webhook *webhook = context;
    bool given_up = false;
    for (struct announcement *next; (next = take(webhook));) {
        struct error err = {0};
        for (int tries = 0; !given_up && !post(webhook, next->body, &err); tries++) {
            LOG_WARN("webhook_failed", "cause", err.message);
            if (tries + 1 == TRIES)
                break;
            given_up = !pause_for(webhook, FIRST_PAUSE_MS << tries);
        }
        free(next->body);
        free(next);
    }
}

bool webhook_start(struct webhook *webhook, struct arena *arena, const char *url, struct error *err)
{
    if (!url)
        return true;
    if (!text_matches(url, LIST("http://*", "https://*")) || strpbrk(url, " \r\n"))
        return FAIL(err, ERR_INVALID, "the webhook must be an http:// or https:// URL");
    if (!(webhook->curl = process_find(arena, "curl", getenv("PATH"))))
        return FAIL(err, ERR_NOT_FOUND, "the webhook needs curl, which is not on PATH");
    webhook->url = url;
    return thread_group_start(&webhook->threads, send_all, webhook, err);
}

void webhook_announce(struct webhook *webhook, const char *ns, const Cubby__Report *report)
{
    HOLD(&webhook->lock);
    if (!webhook->url || webhook->waiting == MAX_WAITING)
        return;
    /* Chat services show `text` as markup, so it holds nothing that a client chose. */
    AUTO_FREE char *text = xprintf("Cubby opened report %" PRIu64 " in %s: %s, verdict %s",
                                   report->number, ns, report->trigger, report->verdict);
    json_t *body = json_pack("{s:s, s:s, s:s, s:o}", "event", "report_opened", "text", text,
                             "namespace", ns, "report", message_to_json(&report->base));
    struct announcement **end = &webhook->first;
    while (*end)
        end = &(*end)->next;
    *end = xcalloc(1, sizeof **end);
    (*end)->body = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    webhook->waiting++;
    pthread_cond_signal(&webhook->changed);
}

void webhook_release(struct webhook *webhook)
{
    pthread_mutex_lock(&webhook->lock);
    webhook->stopping = true;
    pthread_cond_signal(&webhook->changed);
    pthread_mutex_unlock(&webhook->lock);
    thread_group_join(&webhook->threads);
}
