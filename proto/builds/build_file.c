#include "proto/builds/build_file.h"

#include "common/text.h"

#include <endian.h>
#include <xxhash.h>

struct __attribute__((packed)) trailer {
    uint64_t checksum;
    uint32_t size;
};

enum {
    OVERHEAD = sizeof(uint32_t) + sizeof(struct trailer)
};

#define LONGEST_US (UINT64_C(1) << 40) /* 12 days. */
#define LATEST_US (INT64_C(1) << 53)   /* The year 2255. */
#define MOST_BYTES (UINT64_C(1) << 50)

const char *call_outcome_name(enum call_outcome outcome)
{
    static const char *const names[CALL_OUTCOMES] = {"hit", "partial", "miss", "bypass"};
    return names[outcome];
}

enum call_outcome call_outcome_of(const Cubby__BuildCall *call)
{
    enum call_outcome outcome = 0;
    while (outcome < CALL_OUTCOMES && !text_equal(call->outcome, call_outcome_name(outcome)))
        outcome++;
    return outcome;
}

bool build_call_is_sound(const Cubby__BuildCall *call)
{
    for (size_t i = 0; i < call->n_steps; i++)
        if (call->steps[i]->peak_bytes > MOST_BYTES)
            return false;
    return call_outcome_of(call) < CALL_OUTCOMES && call->started_us >= 0 &&
           call->started_us < LATEST_US && call->duration_us < LONGEST_US &&
           call->saved_ms < LONGEST_US / 1000 && call->peak_bytes <= MOST_BYTES;
}

void build_count_call(Cubby__BuildRecord *head, const Cubby__BuildCall *call)
{
    Cubby__Build *build = head->build;
    uint64_t *counts[CALL_OUTCOMES] = {&build->hits, &build->partial, &build->misses,
                                       &build->bypasses};
    int64_t started_ms = call->started_us / 1000,
            ended_ms = (call->started_us + (int64_t)call->duration_us) / 1000;
    if (!build->calls++ || started_ms < build->started_ms)
        build->started_ms = started_ms;
    if (ended_ms > build->ended_ms)
        build->ended_ms = ended_ms;
    ++*counts[call_outcome_of(call)];
    build->saved_ms += call->saved_ms;
    head->spent_us += call->duration_us;
    build->spent_ms = head->spent_us / 1000;
    head->last_number = call->number;
}

void build_file_add(struct buf *out, const Cubby__BuildRecord *record)
{
    size_t size = protobuf_c_message_get_packed_size(&record->base);
    uint32_t stored_size = htole32((uint32_t)size);
    buf_add(out, &stored_size, sizeof stored_size);
    message_pack(&record->base, out);
    struct trailer trailer = {htole64(XXH3_64bits(out->data + out->size - size, size)),
                              stored_size};
    buf_add(out, &trailer, sizeof trailer);
}

/* Of the record that starts `rest`, with both its ends. 0 if they do not agree. */
static size_t record_size(struct bytes rest)
{
    uint32_t front = 0, back = 0;
    if (rest.size < OVERHEAD)
        return 0;
    memcpy(&front, rest.data, sizeof front);
    size_t size = (size_t)le32toh(front) + OVERHEAD;
    if (size > rest.size)
        return 0;
    memcpy(&back, rest.data + size - sizeof back, sizeof back);
    return front == back ? size : 0;
}

static Cubby__BuildRecord *unpack(struct arena *arena, const char *start, size_t size)
{
    struct trailer trailer;
    struct bytes packed = {start + sizeof(uint32_t), size - OVERHEAD};
    memcpy(&trailer, packed.data + packed.size, sizeof trailer);
    return le64toh(trailer.checksum) == XXH3_64bits(packed.data, packed.size)
               ? message_unpack(arena, &cubby__build_record__descriptor, packed, NULL)
               : NULL;
}

bool build_file_read(struct arena *arena, struct bytes contents, struct build_file *file,
                     struct error *err)
{
    struct bytes heading = bytes_of(BUILD_FILE_HEADING);
    *file = (struct build_file){.size = heading.size};
    if (contents.size < heading.size || memcmp(contents.data, heading.data, heading.size) != 0)
        return FAIL(err, ERR_UNSUPPORTED, "the build's file is not in a format of this release");
    for (size_t size; (size = record_size(
                           (struct bytes){contents.data + file->size, contents.size - file->size}));
         file->size += size) {
        Cubby__BuildRecord *record = unpack(arena, contents.data + file->size, size);
        if (record && record->build) {
            file->head = record;
        } else if (record && record->call && file->head && build_call_is_sound(record->call)) {
            build_count_call(file->head, record->call);
            PUSH(arena, &file->calls, record->call);
        }
    }
    return file->head || FAIL(err, ERR_CORRUPT, "the build's file is damaged");
}

Cubby__BuildRecord *build_file_last_head(struct arena *arena, struct bytes end, size_t *size)
{
    uint32_t stored_size = 0;
    if (end.size < OVERHEAD)
        return NULL;
    memcpy(&stored_size, end.data + end.size - sizeof stored_size, sizeof stored_size);
    *size = (size_t)le32toh(stored_size) + OVERHEAD;
    if (*size > end.size)
        return NULL;
    struct bytes last = {end.data + end.size - *size, *size};
    Cubby__BuildRecord *record =
        record_size(last) == *size ? unpack(arena, last.data, *size) : NULL;
    return record && record->build ? record : NULL;
}
