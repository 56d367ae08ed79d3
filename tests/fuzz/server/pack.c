/* Packs. The input is tried as a whole file. Then its parts are put into records with the right
 * checksums: a Statement, the keys of related entries, and blobs. A pack that is refused must leave
 * no entry, and what one gives must be exported and imported again. */
#include "targets.h"

#include "common/file.h"
#include "server/agent/pack_file.h"
#include "server/agent/requests.h"

/* NULL if it fails. */
static Local__PackReport *ask(struct fuzz *fuzz, struct agent *agent, Local__Request__CallCase kind,
                              int fd)
{
    AUTO(caller) caller = {.agent = agent, .socket_fd = -1};
    Local__Pack pack = LOCAL__PACK__INIT;
    Local__Request request = LOCAL__REQUEST__INIT;
    Local__Reply reply = LOCAL__REPLY__INIT;
    request.call_case = kind;
    request.import_pack = &pack;
    request_handle(&(struct local_request){&caller, &agent->cache, &request, fd, &fuzz->arena,
                                           .reply = &reply});
    return reply.pack;
}

static void try_pack(struct fuzz *fuzz, struct agent *agent, int fd)
{
    store_clear(agent->cache.store);
    const Local__PackReport *first = ask(fuzz, agent, LOCAL__REQUEST__CALL_IMPORT_PACK, fd);
    uint64_t entries = first ? first->entries : 0;
    AUTO_CLOSE int copy = fuzz_file(bytes_of(""));
    const Local__PackReport *out = ask(fuzz, agent, LOCAL__REQUEST__CALL_EXPORT_PACK, copy);
    REQUIRE(out && out->entries == entries);
    const Local__PackReport *again = ask(fuzz, agent, LOCAL__REQUEST__CALL_IMPORT_PACK, copy);
    REQUIRE(again && again->present == entries);
}

static void write_parts(struct fuzz *fuzz, int fd)
{
    AUTO(pack_writer) writer = {0};
    AUTO(buf) entry = {0};
    const ProtobufCMessage *statement =
        message_unpack(&fuzz->arena, signed_entry_type.content, fuzz_take(fuzz), NULL);
    struct bytes related = fuzz_take(fuzz);
    REQUIRE(!statement || envelope_pack(&signed_entry_type, statement, NULL, &entry, NULL));
    buf_add(&entry, related.data, related.size);
    REQUIRE(pack_writer_start(&writer, fd, NULL));
    while (fuzz_has_more(fuzz))
        REQUIRE(pack_record_write(&writer, PACK_BLOB, fuzz_take(fuzz), NULL));
    REQUIRE(pack_record_write(&writer, PACK_ENTRY, buf_bytes(&entry), NULL) &&
            pack_record_write(&writer, PACK_END, bytes_of(""), NULL));
}

void fuzz_pack(struct fuzz *fuzz)
{
    AUTO(agent) agent = {0};
    AUTO_CLOSE int whole = fuzz_file(fuzz->whole);
    AUTO_CLOSE int wrapped = fuzz_file(bytes_of(""));
    REQUIRE(agent_open(&agent, fuzz->dir, NULL));
    write_parts(fuzz, wrapped);
    try_pack(fuzz, &agent, whole);
    try_pack(fuzz, &agent, wrapped);
}
