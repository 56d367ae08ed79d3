#include "targets.h"

#include "client/daemon/daemon_start.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <elf.h>

const struct fuzz_target fuzz_targets[] = {
    {"plan", fuzz_plan},     {"response", fuzz_response}, {"text", fuzz_text},
    {"config", fuzz_config}, {"entry", fuzz_entry},       {0},
};

__typeof__(daemon_connect) __wrap_daemon_connect;

bool __wrap_daemon_connect(struct call *call, bool may_start, int *fd, struct error *err)
{
    (void)call, (void)may_start, (void)fd;
    return FAIL(err, ERR_UNAVAILABLE, "there is no daemon");
}

static void make_project(struct arena *arena)
{
    if (file_exists("a.c"))
        return;
    REQUIRE(dir_make("bin", 0755, NULL) && dir_make("tmp", 0755, NULL) &&
            dir_make("sys", 0755, NULL));
    fuzz_write("sys/features.h", bytes_of("#define __GLIBC__ 2\n#define __GLIBC_MINOR__ 36\n"));
    for (const char *const *name =
             LIST("gcc", "cc1", "cc1plus", "as", "objcopy", "clang", "hipcc", "lld",
                  "clang-offload-bundler", "nvcc", "cudafe++", "cicc", "ptxas", "fatbinary");
         *name; name++)
        REQUIRE(file_write(path_join(arena, "bin", *name),
                           bytes_of(ELFMAG " %(cc1_options) CCC_OVERRIDE_OPTIONS nvcc.profile"),
                           0755, NULL));
    for (const char *const *name = LIST("a.cu", "a.hip", "a.h", "a.c"); *name; name++)
        fuzz_write(*name, bytes_of("int a;\n"));
}

void client_start(struct client *client, struct fuzz *fuzz, const struct strings *argv)
{
    struct arena *arena = &fuzz->arena;
    struct call *call = &client->call;
    make_project(arena);
    call_start(call, arena,
               LIST("PATH=bin", "CUBBY_ROOT=.", "CUBBY_DIR=store",
                    arena_printf(arena, "TMPDIR=%s/tmp", fuzz->dir)));
    call->command.argv = *argv;
    call->command.program = path_join(arena, "bin", argv->items[0]);
    client->daemon = (struct daemon){.call = call}; /* Look-ups miss until `may_start` is set. */
    observer_start(&client->observer, call);
    planner_start(&client->planner, &client->observer, &client->daemon);
}

void client_release(struct client *client)
{
    planner_release(&client->planner);
    observer_release(&client->observer);
    daemon_release(&client->daemon);
}

struct step *client_start_planned(struct client *client, struct fuzz *fuzz)
{
    struct arena *arena = &fuzz->arena;
    struct plan *plan = &client->planner.plan;
    struct strings argv = strings_from(arena, LIST("gcc", "-c", "a.c", "-o", "a.o"));
    client_start(client, fuzz, &argv);
    REQUIRE(planner_prepare(&client->planner, "a.c", NULL, NULL));
    struct step *step = plan_add_step(arena, plan, "gcc", &client->call.command);
    step->source = "a.c";
    step->pass = plan_add_pass(arena, plan, &step->command, "a.i");
    step->text = observations_add(arena, &(struct observations){0}, step->pass);
    step->text->trace = observer_new_trace(&client->observer);
    plan->output = step_add_output(arena, step, "a.o")->path;
    plan->depfile = "a.d";
    return step;
}
