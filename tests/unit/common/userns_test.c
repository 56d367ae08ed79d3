#include "common/file.h"
#include "common/path.h"
#include "common/userns.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Each row adds a file to a made-up /proc, and with it an obstacle that outranks those before. */
static void the_cure_is_that_of_the_outermost_obstacle(void **state)
{
    (void)state;
    static const struct {
        const char *file, *contents, *cure;
    } rows[] = {
        {"sys/user/max_user_namespaces", "10\n", "outside any chroot"},
        {"self/status", "Name:\tcubbyd\nSeccomp:\t2\nSeccomp_filters:\t1\n", "a seccomp filter"},
        {"self/mounts", "proc /proc/sys proc ro 0 0\n", "ProtectKernelTunables"},
        {"sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "apparmor_parser -r"},
        {"self/attr/current", "docker-default (enforce)\n", "apparmor=unconfined"},
        {"sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"},
        {"sys/user/max_user_namespaces", "0\n", "user.max_user_namespaces="},
    };
    AUTO(arena) arena = {0};
    const char *temporary = getenv("TMPDIR");
    const char *proc =
        mkdtemp(arena_printf(&arena, "%s/procXXXXXX", temporary ? temporary : "/tmp"));
    assert_non_null(proc);
    for (size_t i = 0; i < COUNT(rows); i++) {
        const char *path = path_join(&arena, proc, rows[i].file);
        assert_true(dir_make(path_dir(&arena, path), 0700, NULL));
        assert_true(file_write(path, bytes_of(rows[i].contents), 0600, NULL));
        if (!strstr(userns_cure(&arena, proc), rows[i].cure))
            fail_msg("%s: %s", rows[i].file, userns_cure(&arena, proc));
    }
    assert_true(tree_remove(proc));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cure_is_that_of_the_outermost_obstacle)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
