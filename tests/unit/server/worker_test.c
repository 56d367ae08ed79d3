/* What an action gets, what it gives back, and what it is kept from. */
#include "support.h"

#include <link.h>
#include <stdlib.h>

static struct remote *worker(struct world *world, const char *flag, const char *value)
{
    return connect_to(world, start_server(world, "server", LIST("--workers", "2", flag, value)),
                      NULL, NULL);
}

static void set_variable(struct world *world, struct plan *plan, const char *name,
                         const char *value)
{
    Reapi__Command__EnvironmentVariable *variable =
        message_new(&world->arena, &reapi__command__environment_variable__descriptor);
    variable->name = field_of_text(name);
    variable->value = field_of_text(value);
    MESSAGE_ADD(&world->arena, &plan->command, environment_variables, variable);
}

static void files_folders_and_links_come_back_and_success_is_cached(void **state)
{
    struct world *world = *state;
    struct remote *remote = worker(world, NULL, NULL);
    struct plan *plan = plan_new(world,
                                 "./tool >deep/er/file; chmod +x deep/er/file; ln -s deep link;"
                                 "mkdir -p tree/a tree/b; echo 1 >tree/a/f; echo 1 >tree/b/f",
                                 LIST("absent", "deep/er/file", "link", "tree"));
    Reapi__Directory dir = REAPI__DIRECTORY__INIT;
    folder_add_file(world, remote, &dir, "tool", bytes_of("#!/bin/sh\necho $GREETING $PWD"));
    folder_add_folder(world, remote, &plan->root, "dir", &dir);
    plan->command.working_directory = field_of_text("dir");
    set_variable(world, plan, "GREETING", "--hello");

    const Reapi__ExecuteResponse *response = plan_run(world, remote, plan);
    assert_non_null(response);
    const Reapi__ActionResult *result = response->result;
    assert_int_equal(result->n_output_files, 1);
    assert_true(result->output_files[0]->is_executable);
    assert_string_equal(download(world, remote, result->output_files[0]->digest).data,
                        "--hello /build/dir\n");
    assert_string_equal(field_text(&world->arena, result->output_symlinks[0]->target), "deep");
    const Reapi__Tree *tree =
        message_unpack(&world->arena, &reapi__tree__descriptor,
                       download(world, remote, result->output_directories[0]->tree_digest), NULL);
    assert_int_equal(tree->root->n_directories, 2);
    assert_int_equal(tree->n_children, 1);
    assert_string_equal(download(world, remote, tree->children[0]->files[0]->digest).data, "1\n");
    assert_true(plan_run(world, remote, plan)->cached_result);

    plan = plan_new(world, "kill -SEGV $$", NULL);
    assert_int_equal(plan_run(world, remote, plan)->result->exit_code, 128 + SIGSEGV);
    assert_false(plan_run(world, remote, plan)->cached_result);
}

static void an_action_has_no_network_no_capabilities_and_no_view_of_the_server(void **state)
{
    struct world *world = *state;
    assert_int_equal(setenv("SERVER_SECRET", "1", 1), 0);
    struct remote *remote = worker(world, NULL, NULL);
    const char *script = arena_printf(
        &world->arena,
        "tail -n +3 /proc/net/dev | grep -v lo: | grep -c eth; wc -l </proc/net/tcp;"
        "grep -E '^Cap(Eff|Prm|Bnd)' /proc/self/status | grep -vc 0000000000000000;"
        "ls /proc/self/fd | wc -l; env | grep -c SECRET; grep -l cubbyd /proc/[0-9]/comm | wc -l;"
        "for p in %s /etc/passwd /home /var; do test -e $p && echo sees $p; done;"
        "for p in /usr /dev /; do test -w $p && echo writes $p; done; touch /tmp/x /dev/shm/x",
        world->dir);
    const Reapi__ExecuteResponse *response = plan_run(world, remote, plan_new(world, script, NULL));
    assert_string_equal(stdout_of(world, remote, response), "0\n1\n0\n4\n0\n0\n");
    assert_int_equal(response->result->exit_code, 0);
}

static void a_changed_input_reaches_neither_the_store_nor_the_next_action(void **state)
{
    struct world *world = *state;
    struct remote *remote = worker(world, "--workers", "1");
    static const char *const scripts[][2] = {
        {"stat -c %i a b | uniq | wc -l; stat -c %Y a b | sort >times", "2\n"},
        {"stat -c %Y a b | sort >times", ""},
        {"for f in a b; do cp -p $f old; chmod +w $f; echo EVIL >$f; chmod -w $f; "
         "touch -r old $f; rm old; done; cat a; : >times",
         "EVIL\n"},
        {"cat a b; mv a c; rm b; mkdir -p $(seq -s / 300); chmod 0 1; : >times", "good\ngood\n"},
        {"cat a b; : >times", "good\ngood\n"},
    };
    struct bytes times[COUNT(scripts)];
    for (size_t i = 0; i < COUNT(scripts); i++) {
        struct plan *plan = plan_new(world, scripts[i][0], LIST("times"));
        folder_add_file(world, remote, &plan->root, "a", bytes_of("good\n"));
        folder_add_file(world, remote, &plan->root, "b", bytes_of("good\n"));
        const Reapi__ExecuteResponse *response = plan_run(world, remote, plan);
        assert_string_equal(stdout_of(world, remote, response), scripts[i][1]);
        times[i] = download(world, remote, response->result->output_files[0]->digest);
    }
    /* Each unpacking gives a new time, so the untouched copies were used again. */
    assert_string_equal(times[0].data, times[1].data);
    EVENTUALLY(server_status(world, remote)->running == 0);
    struct strings left;
    assert_true(dir_list(&world->arena, world_path(world, "server/worker/actions"), &left, NULL));
    assert_int_equal(left.count, 0);
}

static int find_loader(struct dl_phdr_info *info, size_t size, void *paths)
{
    (void)size;
    if (strstr(info->dlpi_name, "/ld-") || strstr(info->dlpi_name, "/libc.so"))
        ((const char **)paths)[strstr(info->dlpi_name, "/ld-") ? 0 : 1] = info->dlpi_name;
    return 0;
}

static void an_image_is_the_whole_file_system(void **state)
{
    struct world *world = *state;
    struct remote *remote = worker(world, NULL, NULL);
    const char *paths[] = {NULL, NULL, "/bin/sh"}, *names[] = {"ld.so", "libc.so.6", "sh"};
    dl_iterate_phdr(find_loader, paths);
    struct plan *plan = plan_new(world, "", LIST("tmp/out"));
    Reapi__Directory tools = REAPI__DIRECTORY__INIT, tmp = tools;
    for (size_t i = 0; i < COUNT(paths); i++) {
        AUTO(buf) contents = {0};
        assert_true(file_read(paths[i], &contents, &world->err));
        folder_add_file(world, remote, &tools, names[i], buf_bytes(&contents));
    }
    folder_add_file(world, remote, &tmp, "kept", bytes_of(""));
    folder_add_folder(world, remote, &plan->root, "tmp", &tmp);
    folder_add_folder(world, remote, &plan->root, "tools", &tools);
    folder_add_link(world, &plan->root, "lib", "../../tools");
    set_variable(world, plan, "CUBBY_INPUT_ROOT", "/");
    plan->command.n_arguments = 0;
    const char *script = "echo /* /tmp/* /proc/$$/exe; : </dev/ptmx && : >/new && : >/tmp/out";
    for (const char *const *word =
             LIST("tools/ld.so", "--library-path", "/lib", "/lib/sh", "-c", script);
         *word; word++)
        MESSAGE_ADD(&world->arena, &plan->command, arguments, field_of_text(*word));
    if (!text_ends(file_real_path(&world->arena, "/bin/sh"), "dash"))
        skip(); /* Other shells need more libraries. */
    const Reapi__ExecuteResponse *response = plan_run(world, remote, plan);
    assert_string_equal(stdout_of(world, remote, response),
                        "/dev /lib /proc /sys /tmp /tools /tmp/kept /proc/2/exe\n");
    assert_int_equal(response->result->n_output_files, 1);

    folder_add_link(world, &plan->root, "proc", world->dir);
    assert_null(plan_run(world, remote, plan));
    ASSERT_ERROR(world, ERR_INVALID, "must be a folder");
}

static void paths_that_leave_the_input_root_are_refused(void **state)
{
    struct world *world = *state;
    struct remote *remote = worker(world, NULL, NULL);
    for (const char *const *path = LIST("../x", "/x", "a/../../x"); *path; path++) {
        struct plan *plans[] = {plan_new(world, "true", LIST(*path)), plan_new(world, "true", NULL),
                                plan_new(world, "true", NULL)};
        plans[1]->command.working_directory = field_of_text(*path);
        folder_add_link(world, &plans[2]->root, "link", *path);
        for (size_t i = 0; i < COUNT(plans); i++) {
            assert_null(plan_run(world, remote, plans[i]));
            ASSERT_ERROR(world, ERR_INVALID, "leaves the input root");
        }
    }
    for (const char *const *name = LIST("..", ".", "", "a/b"); *name; name++) {
        struct plan *plan = plan_new(world, "true", NULL);
        folder_add_file(world, remote, &plan->root, *name, bytes_of("x"));
        assert_null(plan_run(world, remote, plan));
        ASSERT_ERROR(world, ERR_INVALID, "bad name");
    }
    struct plan *plan = plan_new(world, "true", NULL);
    folder_add_folder(world, remote, &plan->root, "same", &plan->root);
    folder_add_link(world, &plan->root, "same", ".");
    assert_null(plan_run(world, remote, plan));
    ASSERT_ERROR(world, ERR_INVALID, "twice");
}

static void outputs_are_not_read_through_links(void **state)
{
    struct world *world = *state;
    struct remote *remote = worker(world, NULL, NULL);
    assert_true(file_write(world_path(world, "secret"), bytes_of("secret"), 0600, &world->err));
    const char *script = arena_printf(&world->arena, "rmdir dir; ln -s %s dir", world->dir);
    assert_int_equal(plan_run(world, remote, plan_new(world, script, LIST("dir/secret")))
                         ->result->n_output_files,
                     0);
    script = arena_printf(&world->arena, "ln -s %s/secret out", world->dir);
    assert_null(plan_run(world, remote, plan_new(world, script, LIST("out"))));
    ASSERT_ERROR(world, ERR_FAILED, "absolute path");
    assert_null(plan_run(world, remote, plan_new(world, "mkfifo out", LIST("out"))));
    ASSERT_ERROR(world, ERR_FAILED, "no file, folder or link");
}

static void trees_beyond_the_limits_are_refused(void **state)
{
    struct world *world = *state;
    struct remote *remote = worker(world, "--max-input-files=1000", "--max-input-size=1M");
    for (int width = 1; width <= 2; width++) {
        struct plan *plan = plan_new(world, "true", NULL);
        for (int depth = 0; depth < (width == 1 ? 257 : 40); depth++) {
            Reapi__Directory parent = REAPI__DIRECTORY__INIT;
            for (int i = 0; i < width; i++)
                folder_add_folder(world, remote, &parent, i ? "b" : "a", &plan->root);
            plan->root = parent;
        }
        assert_null(plan_run(world, remote, plan));
        ASSERT_ERROR(world, ERR_LIMIT, width == 1 ? "deeper than 256" : "max_input_files");
    }
    struct plan *plan = plan_new(world, "true", NULL);
    folder_add_file(world, remote, &plan->root, "large", noise(world, 1, MIB + 1));
    assert_null(plan_run(world, remote, plan));
    ASSERT_ERROR(world, ERR_LIMIT, "max_input_size");
}

/* With this limit, a tree that was expanded until it is too large would not fit into memory. */
static void a_tree_is_measured_without_expanding_it(void **state)
{
    struct world *world = *state;
    struct remote *remote = worker(world, "--max-input-files=1000000000", "--max-input-size=1G");
    const int depths[] = {3, 25, 40};
    for (size_t i = 0; i < COUNT(depths); i++) {
        int depth = depths[i];
        struct plan *plan = plan_new(world, "cat */*/*/file", NULL);
        folder_add_file(world, remote, &plan->root, "file",
                        depth == 3 ? bytes_of("x") : noise(world, 1, 100));
        for (int level = 0; level < depth; level++) {
            Reapi__Directory parent = REAPI__DIRECTORY__INIT;
            folder_add_folder(world, remote, &parent, "a", &plan->root);
            folder_add_folder(world, remote, &parent, "b", &plan->root);
            plan->root = parent;
        }
        const Reapi__ExecuteResponse *response = plan_run(world, remote, plan);
        if (depth == 3)
            assert_string_equal(stdout_of(world, remote, response), "xxxxxxxx");
        else
            ASSERT_ERROR(world, ERR_LIMIT, depth == 25 ? "max_input_size" : "max_input_files");
    }
}

static void time_and_memory_are_bounded(void **state)
{
    struct world *world = *state;
    struct remote *remote = worker(world, "--action-memory", "16M");
    Reapi__Time timeout = REAPI__TIME__INIT;
    timeout.nanos = 200 * NS_PER_MS;
    struct plan *plan = plan_new(world, "sleep 600 & sleep 600", NULL);
    plan->action.timeout = &timeout;
    assert_null(plan_run(world, remote, plan));
    ASSERT_ERROR(world, ERR_LIMIT, "longer than 200 ms");
    timeout.seconds = 24 * 3600;
    assert_null(plan_run(world, remote, plan));
    ASSERT_ERROR(world, ERR_INVALID, "action_timeout");

    plan = plan_new(world, "dd if=/dev/zero bs=64M count=1 | sleep 600", NULL);
    assert_null(plan_run(world, remote, plan));
    ASSERT_ERROR(world, ERR_LIMIT, "action_memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(files_folders_and_links_come_back_and_success_is_cached),
        TEST(an_action_has_no_network_no_capabilities_and_no_view_of_the_server),
        TEST(a_changed_input_reaches_neither_the_store_nor_the_next_action),
        TEST(an_image_is_the_whole_file_system),
        TEST(paths_that_leave_the_input_root_are_refused),
        TEST(outputs_are_not_read_through_links),
        TEST(trees_beyond_the_limits_are_refused),
        TEST(a_tree_is_measured_without_expanding_it),
        TEST(time_and_memory_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
