/* Packs whose checksums are right and whose contents are not, against a real daemon. */
#include "support.h"

#include "proto/entry/entry_form.h"
#include "server/agent/pack_file.h"
#include "server/agent/signed_entries.h"

#include <endian.h>
#include <unistd.h>
#include <zstd.h>

static void start_pack(struct world *world, struct pack_writer *writer)
{
    assert_true(pack_writer_start(writer, file_holding(world, bytes_of("")), &world->err));
}

static void add_blob(struct world *world, struct pack_writer *writer, struct digest named,
                     struct bytes contents)
{
    AUTO(buf) record = {0};
    struct pack_blob_name name = {.size = htole64(named.size)};
    memcpy(name.hash, named.hash, HASH_SIZE);
    buf_add(&record, &name, sizeof name);
    size_t room = ZSTD_compressBound(contents.size);
    buf_commit(&record,
               ZSTD_compress(buf_reserve(&record, room), room, contents.data, contents.size, 1));
    assert_true(pack_record_write(writer, PACK_BLOB, buf_bytes(&record), &world->err));
}

/* Of a result with the body "packed". `file` may be NULL. */
static struct outgoing_entry outgoing_of(struct world *world, const char *key,
                                         const struct digest *file)
{
    Local__Entry *entry = entry_new(world, LOCAL__KIND__KIND_RESULT, "packed");
    if (file) {
        entry_add(world, entry, "object", bytes_of(""));
        entry->files[0]->blob = local_blob_of(&world->arena, file);
    }
    return entry_outgoing(&world->arena, put_message(world, key, entry)->key.data, entry,
                          (struct bytes){0}, 0);
}

static void add_statement(struct world *world, struct pack_writer *writer,
                          Cubby__Statement *statement, size_t times)
{
    AUTO(buf) record = {0};
    assert_true(signed_entry_pack(&world->arena, statement, &(struct digests){0}, NULL, NULL,
                                  &record, &world->err));
    while (times--)
        assert_true(pack_record_write(writer, PACK_ENTRY, buf_bytes(&record), &world->err));
}

static void add_entry(struct world *world, struct pack_writer *writer, struct outgoing_entry entry)
{
    add_statement(world, writer, signed_entry_start(&world->arena, &entry, DEFAULT_NAMESPACE), 1);
}

static Local__PackReport *import_file(struct world *world, int daemon, int file)
{
    Local__Pack pack = LOCAL__PACK__INIT;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_IMPORT_PACK;
    request.import_pack = &pack;
    return local_call(world, daemon, &request, file)->pack;
}

static Local__PackReport *end_and_import(struct world *world, int daemon,
                                         struct pack_writer *writer)
{
    assert_true(pack_record_write(writer, PACK_END, bytes_of(""), &world->err));
    pack_writer_release(writer);
    return import_file(world, daemon, writer->fd);
}

static int connect_to_new(struct world *world)
{
    return local_connect(world, start_local(world, "local"), NULL);
}

static const char *body_at(struct world *world, int daemon, const char *key)
{
    return body_of(world, local_get(world, daemon, key, false, 0));
}

static void one_wrong_blob_keeps_every_entry_out(void **state)
{
    struct world *world = *state;
    int daemon = connect_to_new(world);
    struct digest named = digest_of(bytes_of("right"));
    struct bytes zeros = {arena_alloc(&world->arena, MIB), MIB};
    const struct {
        struct bytes contents;
        const char *cause;
    } cases[] = {{bytes_of("wrong"), "another hash"}, {zeros, "too long"}, {{0}, "lacks the blob"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct pack_writer writer;
        start_pack(world, &writer);
        add_entry(world, &writer, outgoing_of(world, "before", NULL));
        if (cases[i].contents.size)
            add_blob(world, &writer, named, cases[i].contents);
        add_entry(world, &writer, outgoing_of(world, "damaged", &named));
        add_entry(world, &writer, outgoing_of(world, "after", NULL));
        assert_null(end_and_import(world, daemon, &writer));
        ASSERT_ERROR(world, ERR_CORRUPT, cases[i].cause);
        assert_string_equal(body_at(world, daemon, "before"), "miss");
        assert_string_equal(body_at(world, daemon, "after"), "miss");
    }
}

static void a_statement_must_agree_with_itself(void **state)
{
    struct world *world = *state;
    int daemon = connect_to_new(world);
    struct digest empty = digest_of(bytes_of(""));
    struct outgoing_entry moved = outgoing_of(world, "a", NULL),
                          changed = outgoing_of(world, "a", NULL),
                          misnamed = outgoing_of(world, "a", &empty);
    moved.claims = outgoing_of(world, "b", NULL).claims;
    changed.body = bytes_of("another");
    misnamed.result->output_files[1]->path = field_of_text("file.000000.../object");
    struct outgoing_entry cases[] = {moved, changed, misnamed};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct pack_writer writer;
        start_pack(world, &writer);
        add_entry(world, &writer, cases[i]);
        assert_null(end_and_import(world, daemon, &writer));
        ASSERT_ERROR(world, ERR_CORRUPT, "its statement is malformed");
    }
}

static void what_would_unpack_to_too_much_is_refused(void **state)
{
    struct world *world = *state;
    int daemon = connect_to_new(world);
    struct pack_writer writer;
    struct digest huge = {.size = UINT64_C(1) << 40};
    start_pack(world, &writer);
    add_blob(world, &writer, huge, bytes_of("small"));
    add_entry(world, &writer, outgoing_of(world, "huge", &huge));
    const Local__PackReport *report = end_and_import(world, daemon, &writer);
    assert_int_equal(report->entries, 0);
    assert_non_null(strstr(report->refused[0]->name, "would unpack to more than 8 GiB"));

    struct outgoing_entry entry = outgoing_of(world, "padded", NULL);
    entry.origin = (struct bytes){arena_alloc(&world->arena, 16 * (size_t)MIB), 16 * (size_t)MIB};
    start_pack(world, &writer);
    add_statement(world, &writer, signed_entry_start(&world->arena, &entry, "another"), 1000);
    assert_null(end_and_import(world, daemon, &writer));
    ASSERT_ERROR(world, ERR_LIMIT, "entries unpack to more than 128 MiB");
}

static void a_record_must_be_known_and_fit_in_the_file(void **state)
{
    struct world *world = *state;
    int daemon = connect_to_new(world);
    struct pack_writer writer;
    start_pack(world, &writer);
    assert_true(pack_record_write(&writer, PACK_END, bytes_of(""), NULL));
    assert_null(end_and_import(world, daemon, &writer));
    ASSERT_ERROR(world, ERR_CORRUPT, "is neither an entry nor a blob");

    start_pack(world, &writer);
    off_t size_field = (off_t)writer.size + 1;
    add_entry(world, &writer, outgoing_of(world, "a", NULL));
    assert_int_equal(pwrite(writer.fd, &(uint64_t){UINT64_MAX}, sizeof(uint64_t), size_field),
                     sizeof(uint64_t));
    assert_null(end_and_import(world, daemon, &writer));
    ASSERT_ERROR(world, ERR_CORRUPT, "is longer than the rest of the file");
}

static void a_pack_that_is_cut_anywhere_is_truncated(void **state)
{
    struct world *world = *state;
    int daemon = connect_to_new(world);
    struct pack_writer writer;
    struct digest named = digest_of(bytes_of("right"));
    start_pack(world, &writer);
    add_blob(world, &writer, named, bytes_of("right"));
    add_entry(world, &writer, outgoing_of(world, "a", &named));
    assert_int_equal(end_and_import(world, daemon, &writer)->entries, 1);
    for (off_t size = (off_t)writer.size; --size;) {
        assert_int_equal(ftruncate(writer.fd, size), 0);
        assert_null(import_file(world, daemon, writer.fd));
        ASSERT_ERROR(world, ERR_CORRUPT, "truncated");
    }
    assert_string_equal(body_at(world, daemon, "a"), "packed");
}

static void a_pack_replaces_nothing_that_the_store_has(void **state)
{
    struct world *world = *state;
    int daemon = connect_to_new(world);
    static const char *const keys[] = {"local", "result", "pointer", "note"};
    struct pack_writer writer;
    start_pack(world, &writer);
    for (size_t kind = 0; kind < COUNT(keys); kind++) {
        assert_true(
            local_put(world, daemon, keys[kind], entry_new(world, (Local__Kind)kind, "own")));
        struct outgoing_entry note = outgoing_of(world, keys[kind], NULL);
        note.result->output_files[0]->path = field_of_text(ENTRY_NOTE_PATH);
        add_entry(world, &writer, note);
    }
    assert_int_equal(end_and_import(world, daemon, &writer)->present, COUNT(keys));
    for (size_t kind = 0; kind < COUNT(keys); kind++)
        assert_string_equal(body_at(world, daemon, keys[kind]), "own");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_wrong_blob_keeps_every_entry_out),
        TEST(a_statement_must_agree_with_itself),
        TEST(what_would_unpack_to_too_much_is_refused),
        TEST(a_record_must_be_known_and_fit_in_the_file),
        TEST(a_pack_that_is_cut_anywhere_is_truncated),
        TEST(a_pack_replaces_nothing_that_the_store_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
