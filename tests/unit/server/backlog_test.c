/* The files of the upload queue, beyond the few that memory holds. */
#include "support.h"

#include "server/agent/backlog.h"

#include <fcntl.h>

enum {
    UPLOADS = 2 * BACKLOG_WINDOW + 7
};

static struct backlog *open_in(struct world *world, const char *remote)
{
    struct backlog *backlog = NEW(&world->arena, struct backlog);
    struct digest destination = digest_of(bytes_of(remote));
    int fd = open(world->dir, O_PATH | O_CLOEXEC);
    PUSH(&world->arena, &world->descriptors, fd);
    backlog_open(backlog, fd, &destination);
    return backlog;
}

static void add(struct world *world, struct backlog *to, const struct backlog *meant_for,
                uint64_t serial)
{
    AUTO(buf) file = {0};
    Local__Upload upload = LOCAL__UPLOAD__INIT;
    upload.destination = field_of(BYTES_IN(meant_for->destination.hash));
    upload.compile = message_new(&world->arena, &local__publish__descriptor);
    upload.cursor = serial;
    backlog_pack(&upload, &file);
    assert_true(backlog_add(to, (struct backlog_item){serial, 2, .bytes = 10}, buf_bytes(&file),
                            &world->err));
}

static void a_long_backlog_keeps_its_order_through_a_restart(void **state)
{
    struct world *world = *state;
    struct backlog *backlog = open_in(world, "one");
    for (uint64_t serial = 1; serial < UPLOADS; serial++)
        add(world, backlog, backlog, serial);
    backlog_move_to_end(backlog, backlog->oldest, UPLOADS, 1);

    backlog = open_in(world, "one");
    assert_int_equal(backlog->totals.entries, 2 * (UPLOADS - 1));
    for (uint64_t serial = 2; serial <= UPLOADS; serial++) {
        assert_int_equal(backlog->totals.bytes, 10 * (UPLOADS - serial + 1));
        const Local__Upload *upload =
            backlog_read(backlog, backlog->oldest, &world->arena, &world->err);
        assert_non_null(upload);
        assert_int_equal(upload->cursor, serial < UPLOADS ? serial : 1);
        assert_int_equal(backlog->oldest->strikes, serial == UPLOADS);
        backlog_remove(backlog, backlog->oldest);
    }
    assert_int_equal(open_in(world, "one")->count, 0);
}

static void an_upload_in_another_remotes_folder_is_refused(void **state)
{
    struct world *world = *state;
    struct backlog *backlog = open_in(world, "one");
    add(world, backlog, open_in(world, "other"), 1);
    assert_null(backlog_read(backlog, backlog->oldest, &world->arena, &world->err));
    ASSERT_ERROR(world, ERR_CORRUPT, "not one for this remote");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_long_backlog_keeps_its_order_through_a_restart),
        TEST(an_upload_in_another_remotes_folder_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
