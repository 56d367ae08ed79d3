#include "server/web/sessions.h"

#include "common/random.h"
#include "common/sync.h"

enum {
    KEY_BYTES = 32
};

/* Only hashes are compared, so the time that it takes says nothing about a key. */
static struct session *slot_of(struct sessions *sessions, const char *cookie)
{
    struct digest wanted = digest_of(bytes_of(cookie));
    for (struct session *slot = sessions->slots; slot < sessions->slots + MAX_SESSIONS; slot++)
        if (slot->ends_ms && digest_equal(&slot->cookie, &wanted))
            return slot;
    return NULL;
}

struct session_keys sessions_open(struct sessions *sessions, const struct digest *token,
                                  int64_t now_ms, struct arena *arena)
{
    struct session_keys keys = {random_hex(arena, KEY_BYTES), random_hex(arena, KEY_BYTES)};
    HOLD(&sessions->lock);
    struct session *oldest = sessions->slots;
    for (struct session *slot = sessions->slots; slot < sessions->slots + MAX_SESSIONS; slot++)
        if (slot->ends_ms < oldest->ends_ms)
            oldest = slot;
    *oldest = (struct session){.cookie = digest_of(bytes_of(keys.cookie)),
                               .secret = digest_of(bytes_of(keys.secret)),
                               .token = *token,
                               .ends_ms = now_ms + SESSION_SECONDS * INT64_C(1000)};
    return keys;
}

bool sessions_find(struct sessions *sessions, const char *cookie, int64_t now_ms,
                   struct session *session)
{
    HOLD(&sessions->lock);
    const struct session *slot = slot_of(sessions, cookie);
    if (!slot || now_ms >= slot->ends_ms)
        return false;
    *session = *slot;
    return true;
}

bool session_has_secret(const struct session *session, const char *secret)
{
    struct digest given = digest_of(bytes_of(secret ? secret : ""));
    return digest_equal(&session->secret, &given);
}

void sessions_close(struct sessions *sessions, const char *cookie)
{
    HOLD(&sessions->lock);
    struct session *slot = slot_of(sessions, cookie);
    if (slot)
        *slot = (struct session){0};
}
