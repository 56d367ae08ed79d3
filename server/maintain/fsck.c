/* cubbyd fsck. */
#include "server/maintain/task.h"

#include "common/path.h"
#include "common/text.h"
#include "server/core/lock.h"

#include <inttypes.h>
#include <stdio.h>

struct findings {
    struct task *task;
    json_t *problems;
    size_t repaired, left;
};

static void on_progress(void *context, const char *part, uint64_t done, uint64_t total)
{
    const struct findings *findings = context;
    task_progress(findings->task, part, done, total);
}

static void on_problem(void *context, const char *path, const char *problem, bool repaired)
{
    struct findings *findings = context;
    ++*(repaired ? &findings->repaired : &findings->left);
    if (findings->task->json) {
        json_array_append_new(findings->problems,
                              json_pack("{sososb}", "path", text_json(path), "problem",
                                        text_json(problem), "repaired", repaired));
        return;
    }
    AUTO(buf) line = {0};
    text_add_printable(&line, path);
    task_clear_progress(findings->task);
    printf("%s: %s%s\n", buf_text(&line), problem, repaired ? " (repaired)" : "");
}

static void print_json(const struct findings *findings, const struct maintain_counts *counts)
{
    json_t *summary = json_pack(
        "{sbsIsIsIsIsIsIsO}", "whole", !findings->left, "blobs", (json_int_t)counts->blobs, "bytes",
        (json_int_t)counts->bytes, "records", (json_int_t)counts->records, "events",
        (json_int_t)counts->events, "decisions", (json_int_t)counts->decisions, "evidence",
        (json_int_t)counts->evidence, "problems", findings->problems);
    json_dumpf(summary, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(summary);
}

static void print_text(const struct findings *findings, const struct maintain_counts *counts)
{
    AUTO(buf) size = {0};
    text_add_size(&size, counts->bytes);
    printf("Checked %" PRIu64 " blobs (%s), %" PRIu64 " records, %" PRIu64 " events, %" PRIu64
           " decisions and %" PRIu64 " pinned files.\n",
           counts->blobs, buf_text(&size), counts->records, counts->events, counts->decisions,
           counts->evidence);
    if (findings->repaired)
        printf("Problems repaired: %zu.\n", findings->repaired);
    if (findings->left)
        printf("Problems left: %zu.%s\n", findings->left,
               findings->task->repair ? "" : " Run this again with --repair.");
    else
        puts("The folder is whole.");
}

static bool take_folder(const struct task *task, int *fd, struct error *err)
{
    if (lock_open(task->dir, fd, err) && lock_try(task->dir, *fd, err))
        return true;
    return err->code == ERR_UNAVAILABLE &&
           FAIL(err, ERR_UNAVAILABLE,
                "a cubbyd is using %s: stop it (`cubby stop` for a local one), or check a back-up",
                task->dir);
}

int task_fsck(struct task *task, struct error *err)
{
    AUTO_CLOSE int lock = -1;
    struct findings findings = {.task = task, .problems = json_array()};
    struct maintain_callbacks callbacks = {on_progress, on_problem, &findings};
    struct maintain_counts counts = {0};
    bool ran = take_folder(task, &lock, err);
    EACH (store, &task->stores) {
        task->store = *store;
        ran = ran && fsck_store(path_join(&task->arena, task->dir, *store), task->repair,
                                &callbacks, &counts, err);
    }
    task_clear_progress(task);
    if (ran)
        (task->json ? print_json : print_text)(&findings, &counts);
    json_decref(findings.problems);
    return !ran ? EXIT_NOT_RUN : findings.left ? EXIT_DAMAGED : 0;
}
