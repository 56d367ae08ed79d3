#include "server/agent/upload_pace.h"

#include "common/clock.h"

enum {
    BUILD_PAUSE_MS =
        30 * 1000, /* After so long without a look-up, the build is taken to be over. */
    SMALLEST_WINDOW = 16 << 10,
    FIRST_WINDOW = 64 << 10,
    LARGEST_WINDOW = 16 << 20,
    /* The delay to aim at, or one round trip if that is more. Then the link is busy for half of the
     * time at least. */
    TARGET_MS = 40,
    DENSE_MS = 250,   /* Look-ups are dense while there is no such gap between them. */
    YIELD_FACTOR = 3, /* They then have the link so many times longer than an upload had it. */
    LONGEST_YIELD_MS = 1000,
    YIELD_STEP_MS = 10,
    BUFFERED_MS = 10 * 1000, /* Extra patience for a look-up that is known to be behind data. */
};

void upload_pace_note_look_up(struct upload_pace *pace)
{
    pace->look_up_ms = clock_steady_ms();
}

/* Returns 0 if it fails. At a Cubby server it asks for a blob, which is not counted as a miss. */
static int64_t time_look_up(const struct paced_upload *upload)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    struct digest absent = digest_of(bytes_of("a look-up that is only timed"));
    struct digests blobs = digests_one(&absent), missing;
    struct signed_entry found;
    struct transfer via = upload->look_up;
    via.wait.timeout_ms += BUFFERED_MS;
    int64_t start_ms = clock_steady_ms();
    bool answered = remote_is_cubby(via.remote)
                        ? remote_find_missing(via.remote, &via.wait, &blobs, &arena, &missing, &err)
                        : transfer_get_entry(&via, &absent, &arena, &found, &err) != NULL;
    return answered || (err.code != ERR_UNAVAILABLE && err.code != ERR_CANCELLED)
               ? clock_steady_ms() - start_ms + 1
               : 0;
}

/* For how long the unanswered bytes have kept the link busy, if their answer came just now. */
static int64_t busy_ms(const struct paced_upload *upload)
{
    int64_t busy = clock_steady_ms() - upload->since_ms - upload->pace->round_trip_ms;
    return busy > 0 ? busy : 1;
}

static size_t within(size_t size, size_t least, size_t most)
{
    return size < least ? least : size > most ? most : size;
}

/* Waits for the buffers to drain, and sets the next window. Returns how long they were in use. */
static int64_t drain(const struct paced_upload *upload, size_t window)
{
    struct upload_pace *pace = upload->pace;
    int64_t took_ms = time_look_up(upload), total_ms = clock_steady_ms() - upload->since_ms;
    int64_t empty_ms = pace->round_trip_ms;
    /* A window that cannot shrink suggests that the way itself has become longer. */
    if (took_ms && (!empty_ms || window == SMALLEST_WINDOW))
        empty_ms = time_look_up(upload);
    if (!took_ms || !empty_ms)
        return 0;
    pace->round_trip_ms = empty_ms = took_ms < empty_ms ? took_ms : empty_ms;

    int64_t target_ms = empty_ms > TARGET_MS ? empty_ms : TARGET_MS;
    int64_t used_ms = total_ms > empty_ms ? total_ms - empty_ms : 1;
    size_t fitting = upload->unanswered * (size_t)target_ms / (size_t)used_ms;
    pace->window = within(within(fitting, window / 2, window * 2), SMALLEST_WINDOW, LARGEST_WINDOW);
    return used_ms;
}

static void yield(const struct paced_upload *upload, int64_t used_ms)
{
    int64_t length_ms = used_ms * YIELD_FACTOR;
    int64_t until_ms =
        clock_steady_ms() + (length_ms < LONGEST_YIELD_MS ? length_ms : LONGEST_YIELD_MS);
    while (clock_steady_ms() + YIELD_STEP_MS <= until_ms &&
           clock_steady_ms() - upload->pace->look_up_ms < DENSE_MS &&
           !wait_is_cancelled(&upload->look_up.wait))
        clock_sleep_ms(YIELD_STEP_MS);
}

static size_t window_of(const struct upload_pace *pace)
{
    size_t window = pace->window;
    return window ? window : FIRST_WINDOW;
}

size_t upload_pace_admit(struct paced_upload *upload, size_t size)
{
    struct upload_pace *pace = upload->pace;
    if (!pace->look_up_ms || clock_steady_ms() - pace->look_up_ms > BUILD_PAUSE_MS) {
        upload->unanswered = 0;
        return SIZE_MAX;
    }
    if (!size) {
        if (upload->unanswered >= SMALLEST_WINDOW / 2)
            yield(upload, busy_ms(upload));
        upload->unanswered = 0;
    } else if (upload->unanswered >= SMALLEST_WINDOW / 2 &&
               upload->unanswered + size > window_of(pace)) {
        yield(upload, drain(upload, window_of(pace)));
        upload->unanswered = 0;
    }
    if (!upload->unanswered)
        upload->since_ms = clock_steady_ms();
    upload->unanswered += size;
    return window_of(pace);
}
