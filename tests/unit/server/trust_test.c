/* Evidence and remedies, through plain REAPI calls. In these tests, a name is its own token. */
#include "support.h"

#include "common/sync.h"
#include "proto/entry/entry_form.h"
#include "proto/entry/result_id.h"
#include "proto/rpc/status.h"
#include "server/trust/provenance.h"

#include <stdlib.h>

struct team {
    struct world *world;
    struct daemon *server;
    struct remote *dev, *other_dev, *ci, *other_ci, *admin;
};

static struct team team_of(struct world *world)
{
    static const struct identity people[] = {
        {"dev-1", ROLE_CONTRIBUTOR, .namespaces = "*"},
        {"dev-2", ROLE_CONTRIBUTOR, .namespaces = "*"},
        {"main-ci", ROLE_TRUSTED, .namespaces = "*"},
        {"nightly-ci", ROLE_TRUSTED, .namespaces = "*"},
        {"admin", ROLE_ADMIN, .namespaces = "*"},
    };
    const char *path = write_tokens(world, people, COUNT(people));
    struct daemon *server = start_server(
        world, "server", LIST("--tokens", path, "--workers", "1", "--audit-share", "0"));
    struct remote *remotes[COUNT(people)];
    for (size_t i = 0; i < COUNT(people); i++)
        remotes[i] = connect_to(world, server, people[i].name, NULL);
    return (struct team){world, server, remotes[0], remotes[1], remotes[2], remotes[3], remotes[4]};
}

/* Returns the result's id. `parent` may be NULL. */
static char *put(struct world *world, struct remote *remote, const char *key, const char *contents,
                 char *parent)
{
    struct arena *arena = &world->arena;
    Reapi__ActionResult *result = result_with(world, remote, "out", contents);
    if (parent) {
        Cubby__Claims claims = CUBBY__CLAIMS__INIT;
        MESSAGE_ADD(arena, &claims, parents, parent);
        result->execution_metadata =
            message_new(arena, &reapi__executed_action_metadata__descriptor);
        MESSAGE_ADD(arena, result->execution_metadata, auxiliary_metadata,
                    rpc_any_new(arena, CLAIMS_TYPE, &claims.base));
    }
    assert_true(put_result(world, remote, key, result));
    struct digest action = digest_of(bytes_of(key)), id = result_id(&action, result);
    return hex_of(arena, id.hash);
}

static const Cubby__ActResponse *decide(const struct team *team, char *verb, char *target,
                                        char *writer, bool dry_run)
{
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    Cubby__ActRequest request = CUBBY__ACT_REQUEST__INIT;
    selection.target = target;
    selection.writer = writer;
    request.verb = verb;
    request.selection = &selection;
    request.dry_run = dry_run;
    const Cubby__ActResponse *reply = call(team->world, team->admin, TRUST_SERVICE "Act", &request,
                                           &cubby__act_response__descriptor);
    if (!reply)
        fail_msg("%s", team->world->err.message);
    return reply;
}

static void act(const struct team *team, char *verb, char *target, char *writer)
{
    decide(team, verb, target, writer, false);
}

/* The newest report's trigger and verdict. */
static const char *latest_report(const struct team *team)
{
    Cubby__ReportsRequest request = CUBBY__REPORTS_REQUEST__INIT;
    const Cubby__ReportsResponse *reply = call(team->world, team->admin, TRUST_SERVICE "Reports",
                                               &request, &cubby__reports_response__descriptor);
    return reply && reply->n_reports
               ? arena_printf(&team->world->arena, "%s %s", reply->reports[0]->trigger,
                              reply->reports[0]->verdict)
               : "none";
}

static size_t withdrawals_told_to(struct world *world, struct remote *remote)
{
    Cubby__SyncRequest request = CUBBY__SYNC_REQUEST__INIT;
    request.age_ms = UINT64_MAX;
    const Cubby__SyncResponse *reply =
        call(world, remote, TRUST_SERVICE "Sync", &request, &cubby__sync_response__descriptor);
    return reply ? reply->n_withdrawn : SIZE_MAX;
}

static void a_contributors_claims_withdraw_only_its_own_copies(void **state)
{
    struct world *world = *state;
    struct team team = team_of(world);
    char *bait = put(world, team.ci, "bait", "bad", NULL);
    put(world, team.dev, "early", "good", bait);
    put(world, team.ci, "early", "good", NULL);
    put(world, team.dev, "private", "good", bait);
    put(world, team.other_dev, "private", "good", NULL);
    act(&team, "quarantine", bait, "");
    assert_string_equal(get_result(world, team.dev, "private"), "miss");
    assert_string_equal(get_result(world, team.other_dev, "private"), "good");
    assert_string_equal(get_result(world, team.other_dev, "early"), "good");
    assert_int_equal(withdrawals_told_to(world, team.dev), 3);
    assert_int_equal(withdrawals_told_to(world, team.other_dev), 1);
    act(&team, "release", bait, "");
    assert_string_equal(get_result(world, team.dev, "private"), "good");

    char *early = put(world, team.other_dev, "early", "good", NULL);
    put(world, team.dev, "late", "good", bait);
    act(&team, "quarantine", put(world, team.ci, "late", "good", NULL), "");
    assert_string_equal(get_result(world, team.ci, "bait"), "bad");

    act(&team, "revoke", "", "dev-1");
    assert_string_equal(get_result(world, team.dev, "private"), "miss");
    assert_string_equal(get_result(world, team.ci, "early"), "good");

    struct digest decoy;
    assert_true(digest_parse(&decoy, bytes_of(early), 1, &world->err));
    assert_true(remote_put_entry(team.dev, &world->wait, &decoy,
                                 result_with(world, team.dev, "out", "decoy"), &world->err));
    act(&team, "quarantine", early, "");
    assert_string_equal(get_result(world, team.ci, "early"), "miss");
}

static void revoking_one_side_of_a_conflict_lets_the_other_be_shared(void **state)
{
    struct world *world = *state;
    struct team team = team_of(world);
    put(world, team.ci, "key", "wrong", NULL);
    char *right = put(world, team.other_ci, "key", "right", NULL);
    assert_string_equal(get_result(world, team.dev, "key"), "miss");
    const Cubby__ActResponse *preview = decide(&team, "revoke", "", "main-ci", true);
    assert_int_equal(preview->released_count, 1);
    assert_string_equal(preview->released[0]->write->id, right);
    assert_string_equal(decide(&team, "revoke", "", "main-ci", false)->preview, preview->preview);
    put(world, team.other_ci, "key", "right", NULL);
    put(world, team.other_ci, "child", "right", right);
    assert_string_equal(get_result(world, team.dev, "key"), "right");
    assert_string_equal(get_result(world, team.dev, "child"), "right");
}

struct builder {
    struct remote *remote;
    Reapi__ActionResult *result;
    atomic_size_t count;
    atomic_bool stopping;
};

static const char *child_key(struct arena *arena, size_t number)
{
    return arena_printf(arena, "child %zu", number);
}

static void keep_building(void *context)
{
    struct builder *builder = context;
    while (!builder->stopping) {
        AUTO(arena) arena = {0};
        struct digest action = digest_of(bytes_of(child_key(&arena, builder->count++)));
        (void)!remote_put_entry(builder->remote, &(struct wait_limit){.timeout_ms = PATIENCE_MS},
                                &action, builder->result, NULL);
    }
}

static void nothing_built_from_a_result_slips_in_while_it_is_revoked(void **state)
{
    struct world *world = *state;
    struct team team = team_of(world);
    struct builder builder = {team.other_ci,
                              .result = result_with(world, team.other_ci, "out", "built")};
    struct thread_group threads = {0};
    Cubby__Claims claims = CUBBY__CLAIMS__INIT;
    MESSAGE_ADD(&world->arena, &claims, parents, put(world, team.ci, "parent", "forged", NULL));
    builder.result->execution_metadata =
        message_new(&world->arena, &reapi__executed_action_metadata__descriptor);
    entry_add_claims(&world->arena, builder.result, &claims);
    for (int i = 0; i < 4; i++)
        assert_true(thread_group_start(&threads, keep_building, &builder, NULL));
    EVENTUALLY(builder.count > 40);
    uint64_t derived = decide(&team, "revoke", "", "main-ci", false)->derived;
    builder.stopping = true;
    thread_group_join(&threads);
    assert_true(derived > 30);
    for (size_t i = 0; i < builder.count; i++)
        assert_string_equal(get_result(world, team.dev, child_key(&world->arena, i)), "miss");
}

static void an_action_that_varies_is_quarantined_only_for_a_trusted_caller(void **state)
{
    struct world *world = *state;
    struct team team = team_of(world);
    struct plan *plan = plan_new(world, "date +%N", NULL);
    struct digest action = plan_upload(world, team.ci, plan);
    assert_non_null(plan_run(world, team.ci, plan));
    assert_non_null(remote_run_action(team.dev, &world->wait,
                                      &(struct remote_action){action, .skip_cache = true},
                                      &world->arena, NULL));
    assert_string_equal(latest_report(&team), "conflict nondeterministic");
    assert_true(plan_run(world, team.other_dev, plan)->cached_result);
    assert_non_null(remote_run_action(team.ci, &world->wait,
                                      &(struct remote_action){action, .skip_cache = true},
                                      &world->arena, NULL));
    assert_false(plan_run(world, team.other_dev, plan)->cached_result);
}

static void a_nodes_run_is_not_taken_for_a_trusted_writers_word(void **state)
{
    struct world *world = *state;
    struct team team = team_of(world);
    assert_int_equal(setenv("CUBBYD_UPSTREAM_TOKEN", "main-ci", 1), 0);
    struct daemon *started =
        start_server(world, "node", LIST("--upstream", team.server->url, "--workers", "1"));
    unsetenv("CUBBYD_UPSTREAM_TOKEN");
    struct remote *node = connect_to(world, started, NULL, NULL);
    struct plan *plan = plan_new(world, "date +%N", NULL);
    struct digest action = plan_upload(world, team.dev, plan);
    assert_non_null(plan_run(world, team.dev, plan));

    /* This is how a team server forwards a second run. */
    const Reapi__ExecuteResponse *again =
        remote_run_action(node, &world->wait, &(struct remote_action){action, .skip_cache = true},
                          &world->arena, NULL);
    assert_string_not_equal(stdout_of(world, team.dev, again), "missing");
    assert_true(plan_run(world, team.other_dev, plan)->cached_result);

    /* What a server runs for want of a result is still written through. */
    plan = plan_new(world, "echo steady", NULL);
    action = plan_upload(world, node, plan);
    assert_non_null(plan_run(world, node, plan));
    assert_non_null(
        remote_get_entry(team.dev, &world->wait, &action, LIST(NULL), &world->arena, NULL));
}

static void a_plain_actions_audit_finds_a_forged_result(void **state)
{
    struct world *world = *state;
    struct team team = team_of(world);
    struct plan *plan = plan_new(world, "echo honest >out", LIST("out"));
    struct digest action = plan_upload(world, team.ci, plan);
    assert_true(remote_put_entry(team.ci, &world->wait, &action,
                                 result_with(world, team.ci, "out", "forged"), &world->err));
    act(&team, "rebuild", hex_of(&world->arena, action.hash), "");
    EVENTUALLY(text_equal(latest_report(&team), "audit tampering"));
    const Reapi__ActionResult *result = NULL;
    EVENTUALLY(
        (result =
             remote_get_entry(team.dev, &world->wait, &action, LIST(NULL), &world->arena, NULL)) &&
        text_equal(download(world, team.dev, result->output_files[0]->digest).data, "honest\n"));
}

static void a_corrupt_upload_opens_a_report_and_a_note_keeps_no_result_out(void **state)
{
    struct world *world = *state;
    struct team team = team_of(world);
    struct digest digest = digest_of(bytes_of("right"));
    Reapi__BatchUpdateBlobsRequest request = REAPI__BATCH_UPDATE_BLOBS_REQUEST__INIT;
    Reapi__BatchUpdateBlobsRequest__Item item = REAPI__BATCH_UPDATE_BLOBS_REQUEST__ITEM__INIT;
    item.digest = reapi_digest_of(&world->arena, &digest);
    item.data = field_of_text("wrong");
    MESSAGE_ADD(&world->arena, &request, requests, &item);
    call(world, team.dev, METHOD_BATCH_UPDATE, &request,
         &reapi__batch_update_blobs_response__descriptor);
    assert_false(has_blob(world, team.dev, &digest));
    assert_string_equal(latest_report(&team), "corruption corruption");

    assert_true(put_result(world, team.ci, "key", result_with(world, team.ci, "cubby.note", "x")));
    put(world, team.other_ci, "key", "right", NULL);
    assert_string_equal(get_result(world, team.dev, "key"), "right");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_contributors_claims_withdraw_only_its_own_copies),
        TEST(revoking_one_side_of_a_conflict_lets_the_other_be_shared),
        TEST(nothing_built_from_a_result_slips_in_while_it_is_revoked),
        TEST(an_action_that_varies_is_quarantined_only_for_a_trusted_caller),
        TEST(a_nodes_run_is_not_taken_for_a_trusted_writers_word),
        TEST(a_plain_actions_audit_finds_a_forged_result),
        TEST(a_corrupt_upload_opens_a_report_and_a_note_keeps_no_result_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
