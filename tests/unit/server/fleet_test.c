/* The overview's toolchains and runners, from what local daemons report. */
#include "support.h"

#include <inttypes.h>

struct fleet {
    struct world *world;
    struct daemon *server;
    struct remote *admin;
};

static struct fleet fleet_of(struct world *world)
{
    struct daemon *server = start_server(world, "server", LIST("--workers", "0"));
    return (struct fleet){world, server, connect_to(world, server, NULL, NULL)};
}

static struct remote *runner_on(const struct fleet *fleet, const char *host)
{
    struct arena *arena = &fleet->world->arena;
    struct remote_config config = {
        .url = fleet->server->url,
        .headers = strings_from(arena, LIST(arena_printf(arena, HOST_HEADER "=%s", host)))};
    struct remote *remote = remote_open(&config, &fleet->world->err);
    assert_non_null(remote);
    PUSH(arena, &fleet->world->remotes, remote);
    return remote;
}

static Cubby__Part *part_of(struct arena *arena, char *name, char *version, char *build,
                            char *programs)
{
    Cubby__Part *part = message_new(arena, &cubby__part__descriptor);
    struct digest hash =
        digest_of(bytes_of(arena_printf(arena, "%s %s %s", version, build, programs)));
    part->name = name;
    part->version = version;
    part->programs = programs;
    part->hash = hex_of(arena, hash.hash);
    return part;
}

/* The runner says that it had so many calls with that outcome. */
static void compile(const struct fleet *fleet, struct remote *runner, char *compiler, char *build,
                    char *programs, char *outcome, uint64_t count)
{
    struct arena *arena = &fleet->world->arena;
    Cubby__SyncRequest request = CUBBY__SYNC_REQUEST__INIT;
    Cubby__Usage usage = CUBBY__USAGE__INIT;
    Cubby__Toolchain toolchain = CUBBY__TOOLCHAIN__INIT;
    Cubby__Count calls = CUBBY__COUNT__INIT;
    calls.name = arena_printf(arena, "calls.%s", outcome);
    calls.value = toolchain.compiles = count;
    if (strstr(programs, "plus"))
        MESSAGE_ADD(arena, &toolchain, parts, part_of(arena, "libstdc++", "12.2", "", ""));
    MESSAGE_ADD(arena, &toolchain, parts,
                part_of(arena, "host compiler", compiler, build, programs));
    MESSAGE_ADD(arena, &usage, toolchains, &toolchain);
    MESSAGE_ADD(arena, &usage, counts, &calls);
    request.usage = &usage;
    assert_non_null(call(fleet->world, runner, TRUST_SERVICE "Sync", &request,
                         &cubby__sync_response__descriptor));
}

/* Each call also ends an event of the ledger, as a minute does. */
static const Cubby__OverviewResponse *overview(const struct fleet *fleet, char *part, uint64_t skip)
{
    Cubby__OverviewRequest request = CUBBY__OVERVIEW_REQUEST__INIT;
    request.part = part;
    request.skip = skip;
    const Cubby__OverviewResponse *reply =
        call(fleet->world, fleet->admin, TRUST_SERVICE "Overview", &request,
             &cubby__overview_response__descriptor);
    assert_non_null(reply);
    return reply;
}

/* For each compiler: its version, forms, present runners, and a mark if it is unusual. */
static const char *compilers(const struct fleet *fleet)
{
    struct arena *arena = &fleet->world->arena;
    const Cubby__OverviewResponse *reply = overview(fleet, "", 0);
    struct strings rows = {0};
    for (size_t i = 0; i < reply->n_parts; i++) {
        const Cubby__FleetPart *part = reply->parts[i];
        if (text_equal(part->name, "host compiler"))
            strings_push(arena, &rows,
                         arena_printf(arena, "%s/%zu/%" PRIu64 "%s", part->version, part->n_forms,
                                      part->current_runners, part->unusual ? "!" : ""));
    }
    strings_sort(&rows);
    return strings_join(arena, &rows, ", ");
}

static void the_runner_that_changes_its_compiler_is_marked_and_then_the_straggler(void **state)
{
    struct fleet fleet = fleet_of(*state);
    struct remote *runners[] = {runner_on(&fleet, "a"), runner_on(&fleet, "b"),
                                runner_on(&fleet, "c")};
    for (size_t i = 0; i < COUNT(runners); i++) {
        compile(&fleet, runners[i], "gcc 12", "", "gcc cc1", "hit", 1);
        compile(&fleet, runners[i], "gcc 12", "", "g++ cc1plus", "hit", 1);
        compile(&fleet, runners[i], "gcc 12", "", "gcc cc1plus", "hit", 1);
    }
    compile(&fleet, runners[0], "clang 14", "", "clang", "hit", 1);
    assert_string_equal(compilers(&fleet), "clang 14/1/1, gcc 12/3/3");

    compile(&fleet, runners[2], "gcc 13", "", "gcc cc1", "miss", 997);
    assert_string_equal(compilers(&fleet), "clang 14/1/1, gcc 12/3/3, gcc 13/1/1!");
    const Cubby__OverviewResponse *reply = overview(&fleet, "", 0);
    assert_true(text_ends(reply->runners[0]->name, " on c"));
    assert_int_equal(reply->runners[0]->hits, 3);
    assert_int_equal(reply->runners[0]->misses, 997);
    assert_string_equal(reply->runners[0]->unusual[0], "host compiler gcc 13");
    assert_int_equal(reply->runners[1]->n_unusual + reply->runners[2]->n_unusual, 0);
    assert_true(reply->parts[0]->first_seen_ms > 0);
    assert_true(reply->parts[2]->first_seen_ms >= reply->parts[0]->first_seen_ms);

    compile(&fleet, runners[1], "gcc 13", "", "gcc cc1", "hit", 1);
    assert_string_equal(compilers(&fleet), "clang 14/1/1, gcc 12/3/3!, gcc 13/1/2");
    assert_true(text_ends(overview(&fleet, "", 0)->runners[0]->name, " on a"));
}

static void another_build_of_one_version_is_a_row_of_its_own(void **state)
{
    struct fleet fleet = fleet_of(*state);
    struct remote *old = runner_on(&fleet, "old"), *patched = runner_on(&fleet, "patched");
    compile(&fleet, old, "gcc 12", "", "gcc cc1", "hit", 1);
    compile(&fleet, old, "gcc 12", "", "g++ cc1plus", "hit", 1);
    clock_sleep_ms(2);
    compile(&fleet, patched, "gcc 12", "patched", "g++ cc1plus", "miss", 50);
    compile(&fleet, patched, "gcc 12", "patched", "gcc cc1", "miss", 50);
    assert_string_equal(compilers(&fleet), "gcc 12/2/1, gcc 12/2/1!");
    assert_true(text_ends(overview(&fleet, "", 0)->runners[0]->name, " on patched"));
}

static void every_runner_is_counted(void **state)
{
    enum {
        RUNNERS = 270 /* More than one event of the ledger holds. */
    };
    struct fleet fleet = fleet_of(*state);
    for (int i = 0; i < RUNNERS; i++)
        compile(&fleet, runner_on(&fleet, arena_printf(&fleet.world->arena, "host-%d", i)),
                i < 27 ? "gcc 13" : "gcc 12", "", "gcc cc1", "hit", 1);
    const Cubby__OverviewResponse *reply = overview(&fleet, "", 0);
    assert_int_equal(reply->runner_count, RUNNERS);
    assert_int_equal(reply->n_runners, 100);
    assert_int_equal(reply->toolchains[0]->n_users, RUNNERS - 27);
    assert_int_equal(reply->toolchains[1]->n_users, 27);
    assert_int_equal(overview(&fleet, "", 200)->n_runners, RUNNERS - 200);
    assert_int_equal(overview(&fleet, reply->toolchains[1]->parts[0]->hash, 0)->n_runners, 27);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_runner_that_changes_its_compiler_is_marked_and_then_the_straggler),
        TEST(another_build_of_one_version_is_a_row_of_its_own),
        TEST(every_runner_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
