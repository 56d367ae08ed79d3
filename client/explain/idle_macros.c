#include "client/explain/idle_macros.h"

#include "common/text.h"

#include <elf.h>
#include <string.h>

enum {
    MOST_SOUGHT = 32
};

static struct bytes name_in(const char *flag)
{
    return (struct bytes){flag + 2, strcspn(flag + 2, "=(")};
}

static bool is_out_of_keys(const struct step_results *results, const char *flag)
{
    bool reads_text = false;
    EACH (result, results) {
        const struct step *step = &(*result)->step;
        if (step->traits.opaque || strings_have(&step->options.keyed, flag) ||
            strings_have(&step->options.macros, flag))
            return false;
        reads_text |= step->text && !step_compiles_sources(step);
    }
    return reads_text;
}

static bool has_word(struct bytes text, struct bytes word)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), word.data, word.size));
         at++)
        if ((at == text.data || !text_is_word_char(at[-1])) &&
            (at + word.size == end || !text_is_word_char(at[word.size])))
            return true;
    return false;
}

static void drop_named(struct strings *flags, struct bytes text)
{
    size_t kept = 0;
    EACH (flag, flags)
        if (!has_word(text, name_in(*flag)))
            flags->items[kept++] = *flag;
    flags->count = kept;
}

struct strings idle_macros_among(struct arena *arena, const struct compilation *done,
                                 const struct strings *flags)
{
    const struct trace *files = done->inputs.files;
    struct strings idle = {0};
    EACH (flag, flags)
        if (idle.count < MOST_SOUGHT && text_matches(*flag, LIST("-D*", "-U*")) &&
            name_in(*flag).size && is_out_of_keys(&done->results, *flag))
            strings_push(arena, &idle, *flag);

    AUTO(buf) text = {0};
    EACH (item, &files->accesses) {
        const struct access *access = *item;
        if (!idle.count || !access_reads_file(access) || access->ambient ||
            (access->how & ACCESS_EXECUTE) || text_matches(access->path, LIST("*.so", "*.so.*")))
            continue;
        buf_clear(&text);
        if (!snapshot_read(files->snapshot, access->seen, &text))
            return (struct strings){0};
        if (text.size && !text_starts(text.data, ELFMAG))
            drop_named(&idle, buf_bytes(&text));
    }
    return idle;
}
