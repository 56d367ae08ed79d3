/* The ledger's files. Each part's first byte says which file it goes to, and whether it is an event
 * that gets a frame with a right checksum, or else bytes to add as they are. */
#include "targets.h"

#include "common/clock.h"
#include "common/file.h"
#include "proto/wire/message.h"
#include "storage/ledger/history.h"
#include "storage/ledger/ledger.h"

enum {
    FILES = 4, /* One for each of the low bits. */
    FRAMED = 1 << 6,
    RETENTION_MS = 24 * 3600 * 1000,
};

static void write_files(struct fuzz *fuzz)
{
    struct ledger_name name = {"0123456789abcdef0123456789abcdef"};
    uint64_t first = (uint64_t)(clock_wall_ns() / 1000) - 1000 * 1000;
    AUTO_FREE char *history = history_path("ledger/history", first);
    const char *paths[FILES] = {history, "ledger/decisions", "ledger/decisions.copy",
                                "ledger/head"};
    tree_remove("ledger");
    REQUIRE(dir_make("ledger/history", 0700, NULL));
    for (size_t i = 0; i < FILES; i++) {
        AUTO(buf) file = {0};
        segment_add_header(&file, SEGMENT_EVENTS, &name);
        EACH (part, &fuzz->parts) {
            AUTO(buf) frame = {0};
            if (!part->size || !(part->data[0] & 1 << i))
                continue;
            struct bytes body = {part->data + 1, part->size - 1};
            if (part->data[0] & FRAMED) {
                REQUIRE(segment_frame_start(&frame, body, NULL));
                segment_frame_finish(&frame, first + 1 + (uint64_t)(part - fuzz->parts.items));
                body = buf_bytes(&frame);
            }
            buf_add(&file, body.data, body.size);
        }
        fuzz_write(paths[i], buf_bytes(&file));
    }
}

static bool visit(void *context, const Cubby__Event *event, struct bytes packed)
{
    uint64_t *last = context;
    (void)packed;
    REQUIRE(event->serial > *last);
    *last = event->serial;
    return true;
}

void fuzz_ledger(struct fuzz *fuzz)
{
    write_files(fuzz);
    struct error err = {0};
    struct ledger *ledger = ledger_open("ledger", RETENTION_MS, &err);
    REQUIRE(ledger); /* No damage may keep the server from starting. */

    uint64_t newest = 0;
    for (enum ledger_index index = WRITES; index <= DECISIONS; index++) {
        bool plain = index == WRITES || index == USAGES || index == DECISIONS;
        struct ledger_query query = {index, plain ? NULL : "aaaaaaaa", .oldest_first = true};
        uint64_t last = 0;
        ledger_walk(ledger, &query, visit, &last);
        newest = last > newest ? last : newest;
    }

    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_DECISION;
    event.decision = message_new(&fuzz->arena, &cubby__decision__descriptor);
    REQUIRE(ledger_append(ledger, &event, NULL) && event.serial > newest);
    REQUIRE(ledger_get(ledger, event.serial, &fuzz->arena));
    ledger_close(ledger);
}
