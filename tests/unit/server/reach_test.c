/* Writes that come while a decision is being made. There is no server, so each comes at a set
 * point. */
#include "support.h"

#include "server/trust/decisions.h"

#include <stdlib.h>

struct scene {
    struct world *world;
    struct trust trust;
    struct namespace ns;
    Cubby__Selection selection;
    struct decision decision;
    struct reach reach;
};

static int scene_set_up(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof *scene);
    if (world_set_up((void **)&scene->world))
        return 1;
    scene->ns.name = "default";
    scene->trust.ns = &scene->ns;
    cubby__selection__init(&scene->selection);
    scene->selection.writer = "forger";
    scene->decision = (struct decision){VERB_REVOKE, .selection = &scene->selection};
    return !(scene->trust.ledger = ledger_open(world_path(scene->world, "ledger"), 0, NULL));
}

static int scene_tear_down(void **state)
{
    struct scene *scene = *state;
    reach_release(&scene->reach);
    ledger_close(scene->trust.ledger);
    quarantine_set_release(&scene->trust.quarantine);
    int failed = world_tear_down((void **)&scene->world);
    free(scene);
    return failed;
}

/* `parent` may be NULL. */
static void write_result(struct scene *scene, char *writer, char *id, char *parent)
{
    Cubby__Write write = CUBBY__WRITE__INIT;
    Cubby__Event event = CUBBY__EVENT__INIT;
    write.id = write.action = write.key = id;
    write.writer = writer;
    write.placed = placement_name(PLACED_SHARED);
    write.parents = &parent;
    write.n_parents = parent != NULL;
    event.what_case = CUBBY__EVENT__WHAT_WRITE;
    event.write = &write;
    assert_true(ledger_append(scene->trust.ledger, &event, NULL));
}

static const char *taken(struct scene *scene)
{
    struct strings ids = {0};
    for (size_t i = 0; i < reach_count(&scene->reach); i++)
        strings_push(&scene->world->arena, &ids, reach_at(&scene->reach, i)->id);
    return strings_join(&scene->world->arena, &ids, " ");
}

static void find(struct scene *scene)
{
    reach_release(&scene->reach);
    assert_true(reach_find(&scene->reach, &scene->trust, &scene->decision, NULL));
    reach_weigh(&scene->reach);
}

static void what_is_written_during_the_search_is_caught_up_with(void **state)
{
    struct scene *scene = *state;
    write_result(scene, "forger", "a", NULL);
    write_result(scene, "honest", "b", "a");
    write_result(scene, "honest", "early-child", "late");
    find(scene);
    assert_string_equal(taken(scene), "a b");
    assert_int_equal(reach_catch_up(&scene->reach), 0);

    write_result(scene, "honest", "unrelated", NULL);
    assert_int_equal(reach_catch_up(&scene->reach), 1);
    assert_string_equal(taken(scene), "a b");

    write_result(scene, "honest", "c", "b");
    write_result(scene, "honest", "d", "c");
    write_result(scene, "forger", "late", NULL);
    assert_int_equal(reach_catch_up(&scene->reach), 3);
    assert_string_equal(taken(scene), "a late b c early-child d");
}

static void so_is_a_revoked_result_that_is_written_again(void **state)
{
    struct scene *scene = *state;
    write_result(scene, "forger", "a", NULL);
    assert_true(decision_make(&scene->trust, &scene->decision, &scene->reach, NULL));
    find(scene);
    assert_string_equal(taken(scene), "");
    write_result(scene, "forger", "a", NULL);
    reach_catch_up(&scene->reach);
    assert_string_equal(taken(scene), "a");
}

static void so_is_what_has_a_listed_id_as_its_own_or_as_a_parent(void **state)
{
    struct scene *scene = *state;
    scene->decision =
        (struct decision){VERB_REVOKE, .ids = strings_from(&scene->world->arena, LIST("a", "b"))};
    write_result(scene, "honest", "c", "a");
    find(scene);
    write_result(scene, "honest", "b", NULL);
    write_result(scene, "honest", "unrelated", NULL);
    write_result(scene, "honest", "d", "a");
    reach_catch_up(&scene->reach);
    assert_string_equal(taken(scene), "c d b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(what_is_written_during_the_search_is_caught_up_with,
                                        scene_set_up, scene_tear_down),
        cmocka_unit_test_setup_teardown(so_is_a_revoked_result_that_is_written_again, scene_set_up,
                                        scene_tear_down),
        cmocka_unit_test_setup_teardown(so_is_what_has_a_listed_id_as_its_own_or_as_a_parent,
                                        scene_set_up, scene_tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
