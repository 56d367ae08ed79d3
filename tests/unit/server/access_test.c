/* Roles, scopes and namespaces. In these tests, a name is its own token. */
#include "support.h"

#include "proto/entry/entry_form.h"
#include "server/admin/admin.h"
#include "server/core/usage.h"

static struct daemon *guarded_server(struct world *world)
{
    static const struct identity people[] = {
        {"viewer", ROLE_READER, .namespaces = "default"},
        {"alice", ROLE_CONTRIBUTOR, .namespaces = "default"},
        {"bob", ROLE_CONTRIBUTOR, .namespaces = "default"},
        {"main", ROLE_TRUSTED, .namespaces = "default"},
        {"other", ROLE_TRUSTED, .namespaces = "team"},
        {"boss", ROLE_ADMIN, .namespaces = "*"},
    };
    const char *path = write_tokens(world, people, COUNT(people));
    return start_server(world, "server",
                        LIST("--tokens", path, "--namespaces", "team=1M", "--workers", "1"));
}

static void every_method_asks_for_its_role(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world);
    static const struct {
        const char *method;
        bool writes;
    } methods[] = {
        {METHOD_CAPABILITIES, false},  {METHOD_GET_RESULT, false},   {METHOD_FIND_MISSING, false},
        {METHOD_BATCH_READ, false},    {METHOD_GET_TREE, false},     {METHOD_READ, false},
        {METHOD_STATUS, false},        {METHOD_UPDATE_RESULT, true}, {METHOD_BATCH_UPDATE, true},
        {METHOD_WRITE, true},          {METHOD_QUERY_WRITE, true},   {METHOD_EXECUTE, true},
        {METHOD_WAIT_EXECUTION, true}, {METHOD_PATCH, true},
    };
    static const char *const tokens[] = {NULL, "unknown", "viewer", "alice"};
    Local__Empty empty = LOCAL__EMPTY__INIT;
    for (size_t who = 0; who < COUNT(tokens); who++) {
        struct remote *remote = connect_to(world, server, tokens[who], NULL);
        for (size_t i = 0; i < COUNT(methods); i++) {
            call(world, remote, methods[i].method, &empty, &local__empty__descriptor);
            if ((world->err.code == ERR_DENIED) != (who < 2 || (who == 2 && methods[i].writes)))
                fail_msg("%s as caller %zu: %s", methods[i].method, who, world->err.message);
        }
        assert_non_null(
            call(world, remote, METHOD_HEALTH_CHECK, &empty, &local__empty__descriptor));
    }
    struct remote_features features;
    assert_true(remote_features(connect_to(world, server, "viewer", NULL), &world->wait, &features,
                                &world->err));
    assert_false(features.accepts_results || features.executes);
}

static void a_contributors_entries_are_served_to_nobody_else(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world);
    struct remote *alice = connect_to(world, server, "alice", NULL);
    struct remote *trusted = connect_to(world, server, "main", NULL);
    static const char *const paths[] = {"cubby.result", "cubby.pointer", "cubby.note", "plain"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        assert_true(
            put_result(world, alice, paths[i], result_with(world, alice, paths[i], "hers")));
        assert_string_equal(get_result(world, alice, paths[i]), "hers");
    }
    for (const char *const *name = LIST("bob", "viewer", "main", "boss"); *name; name++) {
        struct remote *remote = connect_to(world, server, *name, NULL);
        for (size_t i = 0; i < COUNT(paths); i++)
            assert_string_equal(get_result(world, remote, paths[i]), "miss");
    }
    struct remote *viewer = connect_to(world, server, "viewer", NULL);
    for (size_t i = 0; i < COUNT(paths); i++) {
        assert_true(
            put_result(world, trusted, paths[i], result_with(world, trusted, paths[i], "ci")));
        assert_true(
            put_result(world, alice, paths[i], result_with(world, alice, paths[i], "again")));
        assert_string_equal(get_result(world, viewer, paths[i]), "ci");
    }
    assert_string_equal(get_result(world, alice, "cubby.result"), "ci");
    assert_int_equal(daemon_log_count(server, "report_opened"), 2);
    assert_int_equal(daemon_log_count(server, "quarantine"), 0);
}

static void only_an_admin_reads_anothers_scope(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world);
    struct remote *alice = connect_to(world, server, "alice", NULL);
    assert_true(put_result(world, alice, "key", result_with(world, alice, "out", "hers")));
    struct digest action = digest_of(bytes_of("key"));
    for (const char *const *name = LIST("bob", "main", "boss"); *name; name++) {
        struct remote_config config = {.url = server->url,
                                       .headers =
                                           strings_from(&world->arena, LIST("Cubby-Scope=alice")),
                                       .token = *name};
        struct remote *remote = remote_open(&config, &world->err);
        PUSH(&world->arena, &world->remotes, remote);
        bool served =
            remote_get_entry(remote, &world->wait, &action, LIST(NULL), &world->arena, NULL);
        assert_int_equal(served, text_equal(*name, "boss"));
    }
}

static void a_workers_result_is_shared_and_a_contributor_cannot_forge_one(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world);
    struct remote *alice = connect_to(world, server, "alice", NULL);
    struct remote *bob = connect_to(world, server, "bob", NULL);
    struct plan *plan = plan_new(world, "echo honest", NULL);
    struct digest action = plan_upload(world, alice, plan);
    assert_true(remote_put_entry(alice, &world->wait, &action,
                                 result_with(world, alice, "out", "forged"), &world->err));
    assert_false(plan_run(world, alice, plan)->cached_result);
    const Reapi__ExecuteResponse *response = plan_run(world, bob, plan);
    assert_true(response->cached_result);
    assert_string_equal(stdout_of(world, bob, response), "honest\n");

    struct entry_action form = entry_action_of(&world->arena, action.hash);
    upload(world, alice, form.command);
    upload(world, alice, form.action);
    response =
        remote_run_action(alice, &world->wait, &(struct remote_action){.digest = form.digest},
                          &world->arena, &world->err);
    assert_false(remote_response_check(response, &world->err));
    assert_null(remote_get_entry(bob, &world->wait, &form.digest, LIST(NULL), &world->arena, NULL));
}

static void namespaces_share_no_blobs_results_inputs_or_quota(void **state)
{
    struct world *world = *state;
    struct daemon *server = guarded_server(world);
    struct remote *home = connect_to(world, server, "main", NULL);
    struct remote *team = connect_to(world, server, "other", "team");
    Reapi__ActionResult *result = result_with(world, home, "out", "secret");
    assert_true(put_result(world, home, "key", result));
    assert_string_equal(get_result(world, team, "key"), "miss");
    assert_string_equal(download(world, team, result->output_files[0]->digest).data, "missing");
    assert_false(put_result(world, team, "key", result));

    struct plan *plan = plan_new(world, "cat in", NULL);
    folder_add_file(world, home, &plan->root, "in", bytes_of("secret"));
    assert_string_equal(stdout_of(world, home, plan_run(world, home, plan)), "secret");
    assert_null(plan_run(world, team, plan));
    ASSERT_ERROR(world, ERR_NOT_FOUND, "missing");

    struct digest first = upload(world, team, noise(world, 0, 300 * KIB));
    for (uint64_t seed = 1; seed < 8; seed++)
        upload(world, team, noise(world, seed, 300 * KIB));
    EVENTUALLY(
        !file_exists(arena_printf(&world->arena, "%s/namespaces/team/blobs/%.2s/%s-%d", server->dir,
                                  digest_hex(&first).text, digest_hex(&first).text, 300 * KIB)));
    assert_string_equal(get_result(world, home, "key"), "secret");

    assert_false(put_result(world, connect_to(world, server, "other", NULL), "key", result));
    ASSERT_ERROR(world, ERR_DENIED, "no access to the namespace 'default'");
    Google__ReadRequest read = GOOGLE__READ_REQUEST__INIT;
    read.resource_name = field_of_text(
        arena_printf(&world->arena, "team/blobs/%s", digest_text(&world->arena, &first)));
    assert_null(call(world, home, METHOD_READ, &read, &google__read_response__descriptor));
    ASSERT_ERROR(world, ERR_DENIED, "no access to the namespace 'team'");
    assert_false(put_result(world, connect_to(world, server, "boss", "../x"), "key", result));
    ASSERT_ERROR(world, ERR_INVALID, "no namespace");
}

static struct daemon *public_server(struct world *world, const char *name, const char *upstream)
{
    static const struct identity boss = {"boss", ROLE_ADMIN, .namespaces = "*"};
    return start_server(world, name,
                        LIST("--tokens", write_tokens(world, &boss, 1), "--namespaces", "team",
                             "--anonymous-read", "default", upstream ? "--upstream" : NULL,
                             upstream));
}

static void an_anonymous_caller_may_only_read_and_only_the_chosen_namespaces(void **state)
{
    struct world *world = *state;
    struct daemon *server = public_server(world, "server", NULL);
    struct remote *boss = connect_to(world, server, "boss", NULL);
    struct remote *stranger = connect_to(world, server, NULL, NULL);
    assert_true(put_result(world, boss, "key", result_with(world, boss, "out", "public")));
    assert_string_equal(get_result(world, stranger, "key"), "public");

    struct strings refused = strings_from(
        &world->arena, LIST(METHOD_FIND_MISSING, METHOD_GET_TREE, METHOD_UPDATE_RESULT,
                            METHOD_BATCH_UPDATE, METHOD_WRITE, METHOD_QUERY_WRITE, METHOD_PATCH,
                            METHOD_EXECUTE, METHOD_WAIT_EXECUTION, METHOD_HEALTH_WATCH));
    for (const struct admin_method *method = admin_methods; method->name; method++)
        if (!text_equal(method->name, "Sync"))
            strings_push(&world->arena, &refused,
                         arena_printf(&world->arena, TRUST_SERVICE "%s", method->name));
    Local__Empty empty = LOCAL__EMPTY__INIT;
    EACH (method, &refused) {
        assert_null(call(world, stranger, *method, &empty, &local__empty__descriptor));
        ASSERT_ERROR(world, ERR_DENIED, "has the role anonymous");
    }
    assert_string_equal(server_status(world, stranger)->version, "");
    assert_int_equal(server_status(world, stranger)->entries, 0);

    struct remote_features features;
    assert_false(remote_features(connect_to(world, server, NULL, "team"), &world->wait, &features,
                                 &world->err));
    ASSERT_ERROR(world, ERR_DENIED, "no access to the namespace 'team'");
    assert_false(remote_features(connect_to(world, server, "wrong", NULL), &world->wait, &features,
                                 &world->err));
    ASSERT_ERROR(world, ERR_DENIED, "not known");
}

static void stop_daemon(struct daemon *daemon)
{
    kill(daemon->pid, SIGTERM);
    assert_int_equal(daemon_wait(daemon), 0);
}

static void visit_anonymously(struct world *world, const struct daemon *server, const char *host)
{
    struct remote_config config = {.url = server->url};
    strings_push(&world->arena, &config.headers,
                 arena_printf(&world->arena, HOST_HEADER "=%s", host));
    struct remote *stranger = remote_open(&config, &world->err);
    PUSH(&world->arena, &world->remotes, stranger);
    assert_string_equal(get_result(world, stranger, "key"), "public");
    assert_string_equal(get_result(world, stranger, "far"), "miss");

    Cubby__SyncRequest sync = CUBBY__SYNC_REQUEST__INIT;
    sync.usage = message_new(&world->arena, &cubby__usage__descriptor);
    usage_add_count(&world->arena, sync.usage, "calls.hit", 1);
    assert_non_null(remote_read_decisions(stranger, &world->wait, &sync, &world->arena, NULL));
}

static void anonymous_callers_leave_one_event_for_a_result_and_no_other(void **state)
{
    struct world *world = *state;
    struct daemon *upstream = start_server(world, "upstream", LIST(NULL));
    struct remote *far = connect_to(world, upstream, NULL, NULL);
    assert_true(put_result(world, far, "far", result_with(world, far, "out", "upstream's")));
    struct daemon *server = public_server(world, "server", upstream->url);
    struct remote *boss = connect_to(world, server, "boss", NULL);
    assert_true(put_result(world, boss, "key", result_with(world, boss, "out", "public")));
    for (int start = 0; start < 2; start++) {
        visit_anonymously(world, server, "one");
        visit_anonymously(world, server, "another");
        stop_daemon(server);
        server = public_server(world, "server", upstream->url);
    }

    boss = connect_to(world, server, "boss", NULL);
    struct digest action = digest_of(bytes_of("key"));
    Cubby__FetchesRequest request = CUBBY__FETCHES_REQUEST__INIT;
    request.target = hex_of(&world->arena, action.hash);
    const Cubby__FetchesResponse *fetches =
        call(world, boss, TRUST_SERVICE "Fetches", &request, &cubby__fetches_response__descriptor);
    assert_int_equal(fetches->n_fetches, 1);
    assert_string_equal(fetches->fetches[0]->fetch->reader, ANONYMOUS_READER);
    assert_string_equal(fetches->fetches[0]->fetch->host, "");
    Cubby__OverviewRequest question = CUBBY__OVERVIEW_REQUEST__INIT;
    const Cubby__OverviewResponse *overview = call(world, boss, TRUST_SERVICE "Overview", &question,
                                                   &cubby__overview_response__descriptor);
    for (size_t i = 0; i < overview->n_totals; i++)
        assert_string_not_equal(overview->totals[i]->name, "calls.hit");
    assert_string_equal(get_result(world, boss, "far"), "upstream's");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_method_asks_for_its_role),
        TEST(a_contributors_entries_are_served_to_nobody_else),
        TEST(only_an_admin_reads_anothers_scope),
        TEST(a_workers_result_is_shared_and_a_contributor_cannot_forge_one),
        TEST(namespaces_share_no_blobs_results_inputs_or_quota),
        TEST(an_anonymous_caller_may_only_read_and_only_the_chosen_namespaces),
        TEST(anonymous_callers_leave_one_event_for_a_result_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
