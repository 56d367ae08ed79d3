/* How long the dashboard's sessions last. */
#include "server/web/sessions.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_session_ends_after_its_time(void **state)
{
    (void)state;
    AUTO(arena) arena = {0};
    struct sessions *sessions = NEW(&arena, struct sessions);
    struct digest token = digest_of(bytes_of("token"));
    struct session found;
    int64_t start = 5, end = start + SESSION_SECONDS * INT64_C(1000);
    struct session_keys keys = sessions_open(sessions, &token, start, &arena);

    assert_true(sessions_find(sessions, keys.cookie, end - 1, &found));
    assert_true(digest_equal(&found.token, &token));
    assert_true(session_has_secret(&found, keys.secret));
    assert_false(session_has_secret(&found, keys.cookie));
    assert_false(sessions_find(sessions, keys.secret, start, &found));
    assert_false(sessions_find(sessions, keys.cookie, end, &found));
}

static void a_full_table_ends_only_the_oldest_session(void **state)
{
    (void)state;
    AUTO(arena) arena = {0};
    struct sessions *sessions = NEW(&arena, struct sessions);
    struct digest token = digest_of(bytes_of("token"));
    struct session found;
    const char *cookies[MAX_SESSIONS + 1];
    for (size_t i = 0; i < COUNT(cookies); i++)
        cookies[i] = sessions_open(sessions, &token, (int64_t)i, &arena).cookie;
    for (size_t i = 0; i < COUNT(cookies); i++)
        assert_int_equal(sessions_find(sessions, cookies[i], MAX_SESSIONS, &found), i > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_ends_after_its_time),
        cmocka_unit_test(a_full_table_ends_only_the_oldest_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
