/* The per-user daemon in front of a server. */
#include "support.h"

#include "proto/wire/frame.h"

#include <sys/socket.h>
#include <sys/wait.h>

static int client(struct world *world, const char *name, const struct daemon *server,
                  uint64_t timeout_ms)
{
    Local__Session session = LOCAL__SESSION__INIT;
    session.remote = (char *)server->url;
    session.remote_timeout_ms = timeout_ms;
    return local_connect(world, start_local(world, name), &session);
}

static void a_second_machine_gets_what_the_first_put(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", NULL);
    int first = client(world, "first", server, PATIENCE_MS);
    Local__Entry *entry = entry_new(world, LOCAL__KIND__KIND_RESULT, "body");
    entry->cost_ms = 61234;
    static const char *const names[] = {"z-small", "batch", "stream", "a.empty"};
    static const size_t sizes[] = {100, 500 * KIB, 5 * MIB, 0};
    for (size_t i = 0; i < COUNT(names); i++)
        entry_add(world, entry, names[i], noise(world, i, sizes[i]));
    Local__Entry *pointer = entry_new(world, LOCAL__KIND__KIND_POINTER, "");
    pointer->body = field_of(noise(world, 9, 2 * MIB));
    assert_true(local_put(world, first, "result", entry));
    assert_true(local_put(world, first, "pointer", pointer));
    assert_true(local_put(world, first, "note", entry_new(world, LOCAL__KIND__KIND_NOTE, "")));
    assert_true(
        local_put(world, first, "local", entry_new(world, LOCAL__KIND__KIND_LOCAL, "mine")));
    local_simple(world, first, LOCAL__REQUEST__CALL_STOP);

    int second = client(world, "second", server, PATIENCE_MS);
    assert_null(local_get(world, second, "result", false, 0)->entry);
    const Local__Reply *reply = local_get(world, second, "result", true, 10 * MIB);
    assert_true(reply->from_remote);
    assert_fetched(world, reply, entry);
    assert_false(local_get(world, second, "result", true, 0)->from_remote);
    reply = local_get(world, second, "pointer", true, 0);
    assert_int_equal(reply->entry->kind, LOCAL__KIND__KIND_POINTER);
    assert_true(bytes_equal(field_bytes(reply->entry->body), field_bytes(pointer->body)));
    assert_string_equal(body_of(world, local_get(world, second, "note", true, 0)), "");
    reply = local_get(world, second, "local", true, 0);
    assert_null(reply->entry);
    assert_int_equal(reply->warning.len, 0);
}

static void a_read_only_caller_uploads_nothing(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", NULL);
    Local__Session session = LOCAL__SESSION__INIT;
    session.remote = (char *)server->url;
    session.read_only = true;
    int fd = local_connect(world, start_local(world, "first"), &session);
    assert_true(local_put(world, fd, "key", entry_new(world, LOCAL__KIND__KIND_RESULT, "body")));
    local_simple(world, fd, LOCAL__REQUEST__CALL_STOP);
    assert_null(
        local_get(world, client(world, "second", server, PATIENCE_MS), "key", true, 0)->entry);
}

static void a_frozen_server_is_waited_for_once_and_does_not_hold_up_a_stop(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", NULL);
    struct daemon *local = start_local(world, "local");
    Local__Session session = LOCAL__SESSION__INIT;
    session.remote = (char *)server->url;
    session.remote_timeout_ms = 500;
    int fd = local_connect(world, local, &session);
    kill(server->pid, SIGSTOP);
    assert_int_equal(waitpid(server->pid, NULL, WUNTRACED), server->pid);
    assert_true(bytes_contain(field_bytes(local_get(world, fd, "a", true, 0)->warning), "500 ms"));

    /* A second wait would report this caller's own timeout. */
    session.remote_timeout_ms = 501;
    fd = local_connect(world, local, &session);
    assert_true(bytes_contain(field_bytes(local_get(world, fd, "b", true, 0)->warning), "500 ms"));
    for (int i = 0; i < 50; i++)
        assert_true(local_put(world, fd, arena_printf(&world->arena, "%d", i),
                              entry_new(world, LOCAL__KIND__KIND_RESULT, "body")));
    const Local__Status *status = local_simple(world, fd, LOCAL__REQUEST__CALL_STATUS)->status;
    assert_non_null(strstr(status->last_remote_error, server->url));
    assert_int_equal(local_simple(world, fd, LOCAL__REQUEST__CALL_STOP)->status->uploads_pending,
                     50);
    fd = local_connect(world, start_local(world, "local"), NULL);
    assert_int_equal(local_counter(world, fd, "uploads_failed"), 0);
    assert_int_equal(local_simple(world, fd, LOCAL__REQUEST__CALL_STATUS)->status->pending_entries,
                     50);
}

static void uploads_reach_a_server_that_comes_back(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", NULL);
    int fd = client(world, "local", server, PATIENCE_MS);
    assert_true(
        local_simple(world, fd, LOCAL__REQUEST__CALL_CHECK_REMOTE)->remote->accepts_results);
    kill(server->pid, SIGKILL);
    daemon_wait(server);
    assert_true(local_get(world, fd, "key", true, 0)->warning.len > 0);
    assert_true(local_put(world, fd, "key", entry_new(world, LOCAL__KIND__KIND_RESULT, "body")));
    start_server(world, "server", LIST("--listen", text_after(server->url, "grpc://")));
    EVENTUALLY(local_counter(world, fd, "uploads") == 1);
}

static Local__Request execute_request(struct world *world, const struct digest *action)
{
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_EXECUTE;
    request.execute = local_blob_of(&world->arena, action);
    return request;
}

static void an_action_runs_once_its_missing_input_is_uploaded(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", LIST("--workers", "1"));
    struct remote *remote = connect_to(world, server, NULL, NULL);
    int fd = client(world, "local", server, PATIENCE_MS);
    struct bytes input = noise(world, 1, 5 * MIB);
    struct digest digest = digest_of(input);
    struct plan *plan =
        plan_new(world, "wc -c <in >out; echo trouble >&2; exit 3", LIST("no", "out"));
    folder_add_file(world, remote, &plan->root, "in", bytes_of(""));
    plan->root.files[0]->digest = reapi_digest_of(&world->arena, &digest);
    struct digest action = plan_upload(world, remote, plan);
    Local__Request execute = execute_request(world, &action);
    local_call(world, fd, &execute, -1);
    ASSERT_ERROR(world, ERR_NOT_FOUND, "missing");

    Local__Blobs blobs = LOCAL__BLOBS__INIT;
    Local__Request request = LOCAL__REQUEST__INIT;
    MESSAGE_ADD(&world->arena, &blobs, blobs, local_blob_of(&world->arena, &digest));
    request.call_case = LOCAL__REQUEST__CALL_FIND_MISSING;
    request.find_missing = &blobs;
    assert_int_equal(local_call(world, fd, &request, -1)->missing->n_blobs, 1);
    request.call_case = LOCAL__REQUEST__CALL_UPLOAD;
    local_call(world, fd, &request, file_holding(world, noise(world, 2, 5 * MIB)));
    ASSERT_ERROR(world, ERR_INVALID, "do not match");
    assert_int_equal(local_call(world, fd, &request, file_holding(world, input))->error_code, 0);

    const Local__Execution *execution = local_call(world, fd, &execute, -1)->execution;
    assert_int_equal(execution->exit_code, 3);
    assert_string_equal(field_text(&world->arena, execution->error_text), "trouble\n");
    assert_int_equal(execution->n_outputs, 1);
    request.call_case = LOCAL__REQUEST__CALL_FETCH;
    request.fetch = execution->outputs[0]->blob;
    assert_int_equal(local_call(world, fd, &request, file_holding(world, bytes_of("")))->error_code,
                     0);
    assert_memory_equal(request.fetch->hash.data, digest_of(bytes_of("5242880\n")).hash, HASH_SIZE);
}

static void hanging_up_cancels_the_action(void **state)
{
    struct world *world = *state;
    struct daemon *server = start_server(world, "server", LIST("--workers", "1"));
    struct remote *remote = connect_to(world, server, NULL, NULL);
    int fd = client(world, "local", server, PATIENCE_MS);
    struct digest action = plan_upload(world, remote, plan_new(world, "sleep 600", NULL));
    Local__Request request = execute_request(world, &action);
    assert_true(frame_send(fd, &request.base, -1, &world->err));
    EVENTUALLY(server_status(world, remote)->running == 1);
    shutdown(fd, SHUT_RDWR);
    EVENTUALLY(server_status(world, remote)->running == 0);
    assert_int_equal(daemon_log_count(server, "was cancelled"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_second_machine_gets_what_the_first_put),
        TEST(a_read_only_caller_uploads_nothing),
        TEST(a_frozen_server_is_waited_for_once_and_does_not_hold_up_a_stop),
        TEST(uploads_reach_a_server_that_comes_back),
        TEST(an_action_runs_once_its_missing_input_is_uploaded),
        TEST(hanging_up_cancels_the_action),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
