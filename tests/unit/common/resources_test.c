#include "common/file.h"
#include "common/path.h"
#include "common/resources.h"
#include "common/text.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

/* `files` are pairs of a path below the mounts and its contents. The machine has 64 cores and 1000
 * bytes. */
static void expect_limits(const char *membership, const char *const *files, unsigned cores,
                          uint64_t memory)
{
    AUTO(arena) arena = {0};
    const char *mounts = mkdtemp(arena_strdup(&arena, "/var/tmp/cgroup-XXXXXX"));
    assert_non_null(mounts);
    for (; *files; files += 2) {
        const char *path = path_join(&arena, mounts, files[0]);
        assert_true(dir_make(path_dir(&arena, path), 0777, NULL) &&
                    file_write(path, bytes_of(files[1]), 0666, NULL));
    }
    struct resources limits = {64, 1000};
    resources_apply_cgroups(&limits, membership, mounts);
    tree_remove(mounts);
    assert_int_equal(limits.cores, cores);
    assert_int_equal(limits.memory, memory);
}

static void version_2_gives_the_least_of_a_group_and_those_above(void **state)
{
    (void)state;
    expect_limits("0::/pod/job\n",
                  LIST("pod/job/memory.max", "max\n", "pod/memory.max", "500\n", "pod/job/cpu.max",
                       "250000 100000\n", "pod/cpu.max", "max 100000\n", "other/memory.max", "1\n"),
                  3, 500);
    expect_limits("0::/\n",
                  LIST("memory.max", "900\n", "memory.high", "700\n", "cpu.max", "1000 100000\n"),
                  1, 700);
}

static void version_1_is_found_also_in_a_container_that_is_told_the_hosts_path(void **state)
{
    (void)state;
    expect_limits("4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/\n0::/\n",
                  LIST("memory/memory.limit_in_bytes", "300\n", "cpu,cpuacct/cpu.cfs_quota_us",
                       "200000\n", "cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
                  2, 300);
}

static void no_limit_or_a_higher_one_leaves_the_machines(void **state)
{
    (void)state;
    expect_limits("4:memory:/\n1:cpu:/\n",
                  LIST("memory/memory.limit_in_bytes", "9223372036854771712\n",
                       "cpu/cpu.cfs_quota_us", "-1\n", "cpu/cpu.cfs_period_us", "100000\n"),
                  64, 1000);
    expect_limits("0::/../outside\nnonsense\n\n", LIST("cpu.max", "99900000 100000\n"), 64, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_gives_the_least_of_a_group_and_those_above),
        cmocka_unit_test(version_1_is_found_also_in_a_container_that_is_told_the_hosts_path),
        cmocka_unit_test(no_limit_or_a_higher_one_leaves_the_machines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
