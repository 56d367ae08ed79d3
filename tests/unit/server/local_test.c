/* The per-user daemon without a remote. */
#include "support.h"

#include "proto/wire/frame.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIND(name) LOCAL__KIND__KIND_##name

static void an_entry_comes_back_with_files_inlined_up_to_the_limit(void **state)
{
    struct world *world = *state;
    int fd = local_connect(world, start_local(world, "a"), NULL);
    assert_string_equal(body_of(world, local_get(world, fd, "key", true, 0)), "miss");
    Local__Entry *entry = entry_new(world, KIND(RESULT), "body");
    entry->cost_ms = 1234;
    entry_add(world, entry, "z.o", noise(world, 1, 100));
    entry_add(world, entry, "large", noise(world, 2, 5000));
    entry_add(world, entry, "empty", bytes_of(""));
    assert_true(local_put(world, fd, "key", entry));

    const Local__Entry *back = local_get(world, fd, "key", false, 1000)->entry;
    assert_int_equal(back->cost_ms, 1234);
    assert_int_equal(back->n_files, 3);
    assert_string_equal(back->files[0]->name, "z.o");
    assert_true(bytes_equal(field_bytes(back->files[0]->blob->data), noise(world, 1, 100)));
    assert_false(back->files[1]->blob->inlined);
    assert_true(back->files[2]->blob->inlined);
}

static void the_kind_decides_whether_a_later_entry_replaces(void **state)
{
    struct world *world = *state;
    int fd = local_connect(world, start_local(world, "a"), NULL);
    static const char *const expected[] = {"second", "first", "first", "second"};
    for (Local__Kind kind = KIND(LOCAL); kind <= KIND(NOTE); kind++) {
        const char *key = arena_printf(&world->arena, "%d", kind);
        assert_true(local_put(world, fd, key, entry_new(world, kind, "first")));
        assert_true(local_put(world, fd, key, entry_new(world, kind, "second")));
        assert_string_equal(body_of(world, local_get(world, fd, key, false, 0)), expected[kind]);
    }
}

static void files_travel_through_descriptors_and_are_verified(void **state)
{
    struct world *world = *state;
    int fd = local_connect(world, start_local(world, "a"), NULL);
    struct bytes data = noise(world, 1, 3 * MIB);
    struct digest digest = digest_of(data), copied;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_STORE;
    request.store = local_blob_of(&world->arena, &digest);
    local_call(world, fd, &request, -1);
    ASSERT_ERROR(world, ERR_INVALID, "descriptor");
    local_call(world, fd, &request, file_holding(world, noise(world, 2, 3 * MIB)));
    ASSERT_ERROR(world, ERR_CORRUPT, "do not match");
    assert_int_equal(local_call(world, fd, &request, file_holding(world, data))->error_code, 0);

    request.call_case = LOCAL__REQUEST__CALL_FETCH;
    int copy = file_holding(world, bytes_of(""));
    assert_int_equal(local_call(world, fd, &request, copy)->error_code, 0);
    assert_true(digest_of_fd(copy, &copied, NULL) && digest_equal(&copied, &digest));
    damage_blob(world, "a/store", &digest);
    local_call(world, fd, &request, file_holding(world, bytes_of("")));
    ASSERT_ERROR(world, ERR_CORRUPT, "damaged");
    local_call(world, fd, &request, file_holding(world, bytes_of("")));
    ASSERT_ERROR(world, ERR_NOT_FOUND, "not in the store");
}

static void a_damaged_file_is_a_miss_that_the_next_put_repairs(void **state)
{
    struct world *world = *state;
    int fd = local_connect(world, start_local(world, "a"), NULL);
    Local__Entry *entry = entry_new(world, KIND(RESULT), "body");
    entry_add(world, entry, "o", noise(world, 1, 100));
    struct digest digest = digest_of(noise(world, 1, 100));
    assert_true(local_put(world, fd, "key", entry));
    damage_blob(world, "a/store", &digest);
    assert_string_equal(body_of(world, local_get(world, fd, "key", false, MIB)), "miss");
    assert_true(local_put(world, fd, "key", entry));
    assert_string_equal(body_of(world, local_get(world, fd, "key", false, MIB)), "body");
}

static void bad_requests_are_named_and_do_not_harm_the_daemon(void **state)
{
    struct world *world = *state;
    struct daemon *daemon = start_local(world, "a");
    int fd = local_connect(world, daemon, NULL);
    Local__Entry *entry = entry_new(world, KIND(RESULT), "body");
    entry_add(world, entry, "../o", bytes_of("x"));
    assert_false(local_put(world, fd, "key", entry));
    ASSERT_ERROR(world, ERR_INVALID, "letters, digits");
    assert_false(local_put(world, fd, "key", NULL));
    local_simple(world, fd, LOCAL__REQUEST__CALL_GET);
    ASSERT_ERROR(world, ERR_INVALID, "32 bytes");
    local_simple(world, fd, LOCAL__REQUEST__CALL_CHECK_REMOTE);
    ASSERT_ERROR(world, ERR_INVALID, "no remote");

    AUTO(buf) reply = {0};
    /* An empty session, and a request with the number 99. */
    assert_true(socket_send(fd, (struct bytes){"CBY\1\5\0\0\0\x0a\0\x9a\x06\0", 13}, -1));
    assert_true(frame_receive(fd, &reply, NULL, &world->err));
    assert_true(bytes_contain(buf_bytes(&reply), "is not known"));
    assert_true(socket_send(fd, (struct bytes){"CBY\0\0\0\0\0", 8}, -1));
    assert_true(frame_receive(fd, &reply, NULL, &world->err));
    assert_true(bytes_contain(buf_bytes(&reply), "version 0"));
    assert_true(local_put(world, local_connect(world, daemon, NULL), "key",
                          entry_new(world, KIND(NOTE), "")));
}

static void memos_counters_and_the_limit_outlive_a_stop(void **state)
{
    struct world *world = *state;
    Local__Session session = LOCAL__SESSION__INIT;
    session.max_size = 50 * MIB;
    struct daemon *first = start_local(world, "a");
    int fd = local_connect(world, first, &session);
    Local__Counter hits = LOCAL__COUNTER__INIT;
    hits.name = "hits";
    hits.value = 3;
    Local__Finish finish = LOCAL__FINISH__INIT;
    Local__Entry *local = entry_new(world, KIND(LOCAL), "");
    local->body = field_of(noise(world, 1, MIB));
    MESSAGE_ADD(&world->arena, &finish, add, &hits);
    MESSAGE_ADD(&world->arena, &finish, add, &hits);
    MESSAGE_ADD(&world->arena, &finish, local_entries, put_message(world, "local", local));
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_FINISH;
    request.finish = &finish;
    assert_int_equal(local_call(world, fd, &request, -1)->error_code, 0);
    local_connect(world, first, &session); /* An idle connection does not hold up the stop. */
    assert_int_equal(local_simple(world, fd, LOCAL__REQUEST__CALL_STOP)->error_code, 0);

    fd = local_connect(world, start_local(world, "a"), NULL);
    assert_int_equal(daemon_wait(first), 0);
    assert_int_equal(local_get(world, fd, "local", false, 0)->entry->body.len, MIB);
    assert_int_equal(local_counter(world, fd, "hits"), 6);
    assert_int_equal(local_simple(world, fd, LOCAL__REQUEST__CALL_STATUS)->status->max_size,
                     50 * MIB);
    local_simple(world, fd, LOCAL__REQUEST__CALL_CLEAR);
    assert_string_equal(body_of(world, local_get(world, fd, "local", false, 0)), "miss");
    assert_int_equal(local_counter(world, fd, "hits"), 6);
    local_simple(world, fd, LOCAL__REQUEST__CALL_ZERO_COUNTERS);
    assert_int_equal(local_counter(world, fd, "hits"), 0);
}

static void a_second_daemon_leaves_the_folder_to_the_first(void **state)
{
    struct world *world = *state;
    const char *name = arena_printf(&world->arena, "%0150d", 0); /* Too long for a socket's path. */
    struct daemon *first = start_local(world, name);
    assert_int_equal(daemon_wait(start_local(world, name)), 0);
    int fds[40];
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = local_connect(world, first, NULL);
    for (size_t i = COUNT(fds); i--;)
        assert_int_equal(local_simple(world, fds[i], LOCAL__REQUEST__CALL_STATUS)->status->pid,
                         first->pid);
}

static void the_daemon_leaves_when_idle_or_when_its_folder_is_gone(void **state)
{
    struct world *world = *state;
    struct daemon *idle = start_local(world, "idle"), *homeless = start_local(world, "homeless");
    Local__Session session = LOCAL__SESSION__INIT;
    session.idle_ms = 50;
    shutdown(local_connect(world, idle, &session), SHUT_RDWR);
    local_connect(world, homeless, NULL);
    EVENTUALLY(tree_remove(homeless->dir));
    assert_int_equal(daemon_wait(idle), 0);
    assert_int_equal(daemon_wait(homeless), 0);
    assert_false(file_exists(world_path(world, "idle/" FRAME_SOCKET_NAME)));
    assert_false(file_exists(homeless->dir));
}

static bool is_answered_as_nobody(const struct sockaddr_un *address)
{
    AUTO(buf) reply = {0};
    Local__Request request = LOCAL__REQUEST__INIT;
    if (setuid(65534) != 0)
        return true;
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 ||
           (frame_send(fd, &request.base, -1, NULL) && frame_receive(fd, &reply, NULL, NULL));
}

static void the_socket_serves_its_owner_only(void **state)
{
    struct world *world = *state;
    struct daemon *daemon = start_local(world, "a");
    struct sockaddr_un address;
    struct stat status;
    int through = -1;
    assert_true(frame_address(daemon->dir, &address, &through, NULL));
    assert_int_equal(stat(address.sun_path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    if (geteuid() != 0)
        return;
    assert_int_equal(chmod(world->dir, 0711) | chmod(daemon->dir, 0711), 0);
    assert_int_equal(chmod(address.sun_path, 0666), 0);
    pid_t other = fork();
    if (!other)
        _exit(is_answered_as_nobody(&address));
    assert_int_equal(process_wait(other), 0);
    assert_int_equal(daemon_log_count(daemon, "caller_refused"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_entry_comes_back_with_files_inlined_up_to_the_limit),
        TEST(the_kind_decides_whether_a_later_entry_replaces),
        TEST(files_travel_through_descriptors_and_are_verified),
        TEST(a_damaged_file_is_a_miss_that_the_next_put_repairs),
        TEST(bad_requests_are_named_and_do_not_harm_the_daemon),
        TEST(memos_counters_and_the_limit_outlive_a_stop),
        TEST(a_second_daemon_leaves_the_folder_to_the_first),
        TEST(the_daemon_leaves_when_idle_or_when_its_folder_is_gone),
        TEST(the_socket_serves_its_owner_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
