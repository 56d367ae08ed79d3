#include "client/cache/result.h"

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/release.h"

#include <sys/stat.h>

struct result result_new(struct arena *arena)
{
    struct result result = {message_new(arena, &entry__result__descriptor),
                            daemon_entry(arena, LOCAL__KIND__KIND_RESULT, bytes_of(""))};
    result.message->version = ENTRY_VERSION;
    result.message->key_version = KEY_VERSION;
    return result;
}

void result_add_output(struct arena *arena, struct result *result,
                       const Entry__Result__Output *output, Local__Blob *blob)
{
    Entry__Result__Output *copy = NEW(arena, Entry__Result__Output);
    *copy = *output;
    Local__File *file = message_new(arena, &local__file__descriptor);
    file->name = arena_printf(arena, "%04zu", result->entry->n_files);
    file->blob = blob;
    MESSAGE_ADD(arena, result->message, outputs, copy);
    MESSAGE_ADD(arena, result->entry, files, file);
}

void result_add_step(struct arena *arena, struct result *result, const struct step *step)
{
    Entry__Step *message = message_new(arena, &entry__step__descriptor);
    message->tool = field_of_text(step->tool);
    message->arch = field_of_text(step->arch);
    MESSAGE_ADD(arena, result->message, steps, message);
}

void result_seal(struct arena *arena, struct result *result)
{
    result->entry->body = field_of(message_bytes(arena, &result->message->base));
}

bool result_open(struct arena *arena, Local__Entry *entry, Entry__Result *message,
                 struct result *result)
{
    if (!message)
        message = message_unpack(arena, &entry__result__descriptor, field_bytes(entry->body), NULL);
    *result = (struct result){message, entry};
    return message && message->version == ENTRY_VERSION && message->key_version == KEY_VERSION &&
           message->n_outputs == entry->n_files;
}

bool result_check_printed(struct printed printed, struct error *err)
{
    enum {
        MOST_MIB = 16
    };
    return printed.out.size + printed.err.size <= (size_t)MOST_MIB << 20 ||
           FAIL(err, ERR_LIMIT, "it prints more than %d MiB", MOST_MIB);
}

static bool continues(const struct result *result, size_t index)
{
    Entry__Result__Output **outputs = result->message->outputs;
    return index && index < result->message->n_outputs && outputs[index]->continues &&
           outputs[index - 1]->relocated;
}

static bool write_draft(struct daemon *daemon, const struct result *result, size_t index,
                        const struct destination *destination, struct atomic_file *draft,
                        struct error *err)
{
    const Entry__Result__Output *output = result->message->outputs[index];
    Local__Blob *blob = result->entry->files[index]->blob;
    if (!destination->path || (output->relocated && !destination->show))
        return FAIL(err, ERR_CORRUPT, "the entry has an output that this command does not write");
    if (!file_is_replaceable(destination->path))
        return FAIL(err, ERR_UNSUPPORTED, "%s is not a plain file", destination->path);
    mode_t mode = output->executable ? 0777 : 0666;
    if (blob && !blob->inlined ? !atomic_file_open_unnamed(draft, destination->path, mode, err)
                               : !atomic_file_open(draft, destination->path, mode, err))
        return false;
    if (!output->relocated)
        return daemon_fetch(daemon, blob, draft->fd, err);
    AUTO(buf) hidden = {0};
    AUTO(buf) shown = {0};
    do {
        if (!daemon_read(daemon, result->entry->files[index]->blob, &hidden, err))
            return false;
    } while (continues(result, ++index));
    destination->show(destination->context, buf_bytes(&hidden), &shown);
    return fd_write_all(draft->fd, buf_bytes(&shown), err);
}

bool result_restore(struct daemon *daemon, const struct result *result,
                    const struct destination *destinations, struct error *err)
{
    size_t count = result->message->n_outputs;
    struct atomic_file *drafts = arena_alloc(daemon->call->arena, count * sizeof *drafts);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = continues(result, i) ||
             write_draft(daemon, result, i, &destinations[i], &drafts[i], err);
    for (size_t i = count; i--;) {
        ok = ok && (continues(result, i) || atomic_file_commit_lazily(&drafts[i], err));
        atomic_file_release(&drafts[i]);
    }
    return ok;
}

bool result_may_share_side_file(const struct plan *plan, const char *path)
{
    if (text_equal(path, plan->depfile) || roots_same(&plan->roots, path, plan->asked_depfile))
        return true;
    const char *dir = path_dir(plan->arena, roots_absolute(&plan->roots, path));
    const char *output = plan->output;
    bool beside =
        text_equal(dir, plan->call->pwd) ||
        (output && text_equal(dir, path_dir(plan->arena, roots_absolute(&plan->roots, output))));
    return beside && text_matches(path, LIST("*.su", "*.dwo", "*.gcno", "*.ci", "*.opt.yaml",
                                             "*.opt-record.json.gz", "*.dia", "*.ddi", "*.o.d"));
}

const char *result_side_path(const struct plan *plan, const struct result *result,
                             const Entry__Result__Output *output)
{
    const char *hidden = field_text(plan->arena, output->path);
    const char *path = hidden ? roots_show(&plan->roots, hidden) : NULL;
    return path && (result->entry->kind == LOCAL__KIND__KIND_LOCAL ||
                    result_may_share_side_file(plan, path))
               ? path
               : NULL;
}
