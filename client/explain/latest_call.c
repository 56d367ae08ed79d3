#include "client/explain/latest_call.h"

#include "client/drivers/arguments.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

static const char *absolute(const struct call *call, const char *path)
{
    return path ? path_fold(call->arena, path_join(call->arena, call->pwd, path)) : NULL;
}

const char *latest_call_source(const struct call *call, const struct compilation *done)
{
    return call->copy_of                 ? call->copy_of
           : done->output.result.message ? done->output.source
                                         : absolute(call, arguments_source(&call->command.argv));
}

bool latest_call_only_links(const char *source, enum cause cause)
{
    return source &&
           (cause == CAUSE_LINK ? !text_matches(source, LIST("*.c", "*.cc", "*.cpp", "*.cxx", "*.C",
                                                             "*.cu", "*.hip", "*.S", "*.s"))
                                : text_matches(source, LIST("*.o", "*.obj", "*.a", "*.cubin")));
}

const char *latest_call_output(const struct call *call, const struct compilation *done)
{
    const Entry__Result *result = done->output.result.message;
    return absolute(call, result && result->n_outputs
                              ? field_text(call->arena, result->outputs[0]->path)
                              : arguments_value(&call->command.argv, LIST("-o")));
}

static struct digest key_of(const char *file)
{
    struct key key;
    key_start_lasting(&key, "latest call");
    key_add_text(&key, "file", file);
    return key_finish(&key);
}

void latest_call_add(struct arena *arena, Local__Finish *finish, const json_t *line,
                     const char *source, const char *output)
{
    AUTO_FREE char *text = xcheck(json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(14)));
    Local__Entry *entry =
        daemon_entry(arena, LOCAL__KIND__KIND_LOCAL, arena_bytes(arena, bytes_of(text)));
    const char *names[] = {NULL, source, source ? path_base(source) : NULL, output};
    for (size_t i = 0; i < COUNT(names); i++) {
        if (i && !names[i])
            continue;
        struct digest key = key_of(names[i]);
        MESSAGE_ADD(arena, finish, local_entries, daemon_put_message(arena, &key, entry));
    }
}

static Local__Entry *entry_for(struct daemon *daemon, const char *name)
{
    struct digest key = key_of(name);
    return daemon_get(daemon, &key, false);
}

json_t *latest_call_find(struct daemon *daemon, const char *file)
{
    const struct call *call = daemon->call;
    Local__Entry *entry = entry_for(daemon, absolute(call, file));
    const char *real = !entry && file ? file_real_path(call->arena, file) : NULL;
    if (real)
        entry = entry_for(daemon, real);
    /* A bare name stands for a source anywhere, unless it is that of a file here. */
    else if (!entry && file && !strchr(file, '/'))
        entry = entry_for(daemon, file);
    return entry ? json_loadb(field_bytes(entry->body).data, entry->body.len, 0, NULL) : NULL;
}
