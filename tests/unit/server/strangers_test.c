/* What a caller who has not signed in can cost. */
#include "support.h"

#include "proto/rpc/status.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

static const ProtobufCMessageDescriptor *const HEALTH = &google__health_check_response__descriptor;
static const ProtobufCMessageDescriptor *const STATUS = &cubby__status_response__descriptor;

static struct daemon *guarded_server(struct world *world, const char *flag, const char *other)
{
    const struct identity people[] = {{.name = "ci", .role = ROLE_TRUSTED, .namespaces = "*"}};
    return start_server(world, "server",
                        LIST("--tokens", write_tokens(world, people, COUNT(people)), flag, other));
}

static struct rpc_channel *channel_to(struct world *world, const struct daemon *server,
                                      const char *const *headers)
{
    struct rpc_target target = {server->url, .headers = strings_from(&world->arena, headers)};
    struct rpc_channel *channel = rpc_channel_open(&target, &world->err);
    assert_non_null(channel);
    return channel;
}

/* A request with `size` bytes in a field that neither of these methods knows. */
static bool call_padded(struct world *world, struct rpc_channel *channel, const char *method,
                        size_t size)
{
    AUTO(arena) arena = {0};
    Google__WriteRequest request = GOOGLE__WRITE_REQUEST__INIT;
    request.data = field_of((struct bytes){arena_alloc(&arena, size), size});
    struct rpc_unary unary = {method, &request.base,
                              text_equal(method, METHOD_STATUS) ? STATUS : HEALTH, 0};
    world->err = (struct error){0};
    return rpc_call_unary(channel, &unary, &world->wait, &arena, &world->err);
}

static void only_a_caller_who_has_signed_in_may_send_much(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world, "--anonymous-read=*", NULL);
    struct rpc_channel *stranger = channel_to(world, server, LIST(NULL));
    for (const char *const *method = LIST(METHOD_HEALTH_CHECK, METHOD_STATUS); *method; method++) {
        EVENTUALLY(call_padded(world, stranger, *method, 250 * KIB));
        assert_false(call_padded(world, stranger, *method, 257 * KIB));
        ASSERT_ERROR(world, ERR_LIMIT, "larger than 262144 bytes");
    }
    rpc_channel_close(stranger);

    struct rpc_channel *known = channel_to(world, server, LIST("authorization=Bearer ci"));
    assert_true(call_padded(world, known, METHOD_STATUS, 2 * MIB));
    rpc_channel_close(known);
}

/* gRPC's own refusal, which comes after the last byte, would name 16 MiB. */
static void a_huge_message_is_refused_before_it_has_arrived(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world, NULL, NULL);
    struct rpc_channel *stranger = channel_to(world, server, LIST(NULL));
    assert_false(call_padded(world, stranger, METHOD_HEALTH_CHECK, 128 * MIB));
    ASSERT_ERROR(world, ERR_LIMIT, "larger than 262144 bytes");
    EVENTUALLY(call_padded(world, stranger, METHOD_HEALTH_CHECK, 0));
    rpc_channel_close(stranger);
}

static void expect_pushed_out(struct world *world, struct rpc_stream *stream,
                              const ProtobufCMessageDescriptor *type)
{
    AUTO(arena) arena = {0};
    while (rpc_stream_receive(stream, type, 0, &arena)) {
    }
    assert_false(rpc_stream_finish(stream, &world->err));
    ASSERT_ERROR(world, ERR_LIMIT, "callers who have not signed in");
}

static void requests_that_never_end_give_way(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world, NULL, NULL);
    struct rpc_channel *stranger = channel_to(world, server, LIST(NULL));
    Google__HealthCheckRequest request = GOOGLE__HEALTH_CHECK_REQUEST__INIT;
    struct rpc_stream streams[64];
    for (size_t i = 0; i < COUNT(streams); i++) {
        rpc_stream_start(&streams[i], stranger, METHOD_HEALTH_CHECK, &world->wait);
        rpc_stream_send(&streams[i], &request.base, false);
        assert_true(call_padded(world, stranger, METHOD_HEALTH_CHECK, 0));
    }
    expect_pushed_out(world, &streams[0], HEALTH);
    for (size_t i = 0; i < COUNT(streams); i++)
        rpc_stream_release(&streams[i]);

    AUTO(rpc_stream) twice = {0};
    rpc_stream_start(&twice, stranger, METHOD_HEALTH_CHECK, &world->wait);
    rpc_stream_send(&twice, &request.base, false);
    rpc_stream_send(&twice, &request.base, true);
    assert_false(rpc_stream_finish(&twice, &world->err));
    ASSERT_ERROR(world, ERR_INVALID, "one message");
    rpc_stream_release(&twice);
    rpc_channel_close(stranger);
}

static void readers_that_stall_leave_room_for_others(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world, "--anonymous-read=*", "--max-calls=8");
    struct remote *known = connect_to(world, server, "ci", NULL);
    struct digest blob = upload(world, known, noise(world, 1, 24 * MIB));
    struct rpc_channel *stranger = channel_to(world, server, LIST(NULL));
    Google__ReadRequest request = GOOGLE__READ_REQUEST__INIT;
    request.resource_name =
        field_of_text(arena_printf(&world->arena, "blobs/%s", digest_text(&world->arena, &blob)));
    struct rpc_stream streams[9] = {0};
    for (size_t i = 0; i < COUNT(streams); i++)
        EVENTUALLY((
            rpc_stream_release(&streams[i]),
            rpc_stream_start(&streams[i], stranger, METHOD_READ, &world->wait),
            rpc_stream_send(&streams[i], &request.base, true),
            rpc_stream_receive(&streams[i], &google__read_response__descriptor, 0, &world->arena)));
    EVENTUALLY(call_padded(world, stranger, METHOD_HEALTH_CHECK, 0));
    assert_string_equal(server_status(world, known)->caller, "ci");
    expect_pushed_out(world, &streams[0], &google__read_response__descriptor);
    for (size_t i = 0; i < COUNT(streams); i++)
        rpc_stream_release(&streams[i]);
    rpc_channel_close(stranger);
}

static int connect_silently(struct world *world, const struct daemon *server)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtoul(strrchr(server->url, ':') + 1, NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    PUSH(&world->arena, &world->descriptors, fd);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static size_t count_closed(const struct world *world)
{
    size_t closed = 0;
    EACH (fd, &world->descriptors)
        closed += poll(&(struct pollfd){*fd, POLLRDHUP, 0}, 1, 0) == 1;
    return closed;
}

static void connections_of_strangers_are_closed_first(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world, "--max-connections=3", NULL);
    for (int i = 0; i < 4; i++)
        connect_silently(world, server);
    EVENTUALLY(count_closed(world) == 1);

    struct rpc_channel *known = channel_to(world, server, LIST("authorization=Bearer ci"));
    Google__HealthCheckRequest request = GOOGLE__HEALTH_CHECK_REQUEST__INIT;
    struct rpc_stream watch = {0};
    rpc_stream_start(&watch, known, METHOD_HEALTH_WATCH, &world->wait);
    rpc_stream_send(&watch, &request.base, true);
    assert_non_null(rpc_stream_receive(&watch, HEALTH, 0, &world->arena));
    for (int i = 0; i < 4; i++)
        connect_silently(world, server);
    EVENTUALLY(count_closed(world) == 6);

    kill(server->pid, SIGTERM);
    assert_non_null(rpc_stream_receive(&watch, HEALTH, 0, &world->arena));
    rpc_stream_release(&watch);
    rpc_channel_close(known);
    assert_int_equal(daemon_wait(server), 0);
}

/* The server's first frame has its HTTP/2 settings, with six bytes for each. */
static void a_connection_may_not_start_calls_without_end(void **state)
{
    static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0";
    static const uint8_t most_streams[] = {0, 3, 0, 0, 1, 8};
    struct world *world = *state;
    int fd = connect_silently(world, guarded_server(world, "--max-calls=8", NULL));
    uint8_t header[9], settings[UINT8_MAX];
    assert_int_equal(send(fd, preface, sizeof preface - 1, MSG_NOSIGNAL), sizeof preface - 1);
    assert_int_equal(recv(fd, header, sizeof header, MSG_WAITALL), sizeof header);
    assert_int_equal(recv(fd, settings, header[2], MSG_WAITALL), header[2]);
    assert_non_null(memmem(settings, header[2], most_streams, sizeof most_streams));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_a_caller_who_has_signed_in_may_send_much),
        TEST(a_huge_message_is_refused_before_it_has_arrived),
        TEST(requests_that_never_end_give_way),
        TEST(readers_that_stall_leave_room_for_others),
        TEST(connections_of_strangers_are_closed_first),
        TEST(a_connection_may_not_start_calls_without_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
