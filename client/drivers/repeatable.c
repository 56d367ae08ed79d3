#include "client/drivers/repeatable.h"

#include "client/drivers/variables.h"
#include "common/file.h"
#include "common/text.h"

#include <string.h>
#include <sys/personality.h>

#define PADDING_VARIABLE "CUBBY_PADDING="
#define ASK_PERSONALITY 0xffffffffUL

enum {
    SCRATCH_LENGTH = 160,
    STACK_STEP = 16 << 10
};

static char *repeated(struct arena *arena, char byte, size_t count)
{
    return memset(arena_alloc(arena, count + 1), byte, count);
}

/* The same folder, with slashes added. */
static const char *padded(struct arena *arena, const char *scratch)
{
    size_t length = strlen(scratch);
    return length <= SCRATCH_LENGTH
               ? arena_printf(arena, "%s%s", scratch, repeated(arena, '/', SCRATCH_LENGTH - length))
               : NULL;
}

static size_t size_on_stack(const struct strings *list)
{
    size_t size = 0;
    EACH (text, list)
        size += strlen(*text) + 1 + sizeof *text;
    return size;
}

bool repeatable_command(const struct plan *plan, const char *scratch, struct command *command)
{
    struct arena *arena = plan->arena;
    const char *folder = padded(arena, scratch);
    if (!folder)
        return false;
    struct strings argv = {0};
    EACH (word, &command->argv)
        strings_push(arena, &argv, text_replace(arena, *word, scratch, folder));

    struct strings env =
        variables_select(arena, &command->env, VARIABLES_KNOWN & ~(unsigned)VARIABLES_DRIVER);
    strings_push(arena, &env, arena_printf(arena, "TMPDIR=%s/tmp", folder));
    strings_push(arena, &env, arena_printf(arena, "PWD=%s", plan->call->pwd));
    /* Otherwise the machine's time zone is read into the heap. */
    strings_push(arena, &env, "TZ=UTC0");
    /* cicc has jemalloc built in. This puts its heap right after the program, and not among the
     * mappings, whose place follows the kernel, the libraries and the stack limit. It also keeps it
     * from giving free pages back by the clock, which changes what it hands out next. */
    strings_push(arena, &env,
                 "MALLOC_CONF=dss:primary,narenas:1,dirty_decay_ms:-1,muzzy_decay_ms:-1");
    /* The stack starts below the arguments and the variables. */
    size_t used = size_on_stack(&argv) + size_on_stack(&env);
    strings_push(arena, &env,
                 arena_printf(arena, PADDING_VARIABLE "%s",
                              repeated(arena, '.', STACK_STEP - used % STACK_STEP)));
    command->argv = argv;
    command->env = env;
    return true;
}

struct fixed_addresses fixed_addresses_begin(bool wanted)
{
    int before = wanted ? personality(ASK_PERSONALITY) : -1;
    /* In the old layout, the libraries' place does not follow the stack limit. Some sandboxes
     * accept the call and ignore the flags. */
    bool on = before != -1 &&
              personality((unsigned)before | ADDR_NO_RANDOMIZE | ADDR_COMPAT_LAYOUT) != -1 &&
              (personality(ASK_PERSONALITY) & ADDR_NO_RANDOMIZE);
    return (struct fixed_addresses){on, before};
}

void fixed_addresses_release(struct fixed_addresses *addresses)
{
    if (addresses->on)
        personality((unsigned)addresses->before);
}

static struct bytes unpadded(struct arena *arena, struct bytes text, const char *scratch)
{
    const char *folder = padded(arena, scratch);
    if (!folder || !bytes_contain(text, folder) || memchr(text.data, '\0', text.size))
        return text;
    return bytes_of(text_replace(arena, arena_copy(arena, text.data, text.size), folder, scratch));
}

bool repeatable_tidy(struct arena *arena, const struct step *step, const char *scratch,
                     struct printed *printed, struct error *err)
{
    printed->out = unpadded(arena, printed->out, scratch);
    printed->err = unpadded(arena, printed->err, scratch);
    EACH (output, &step->outputs) {
        AUTO(buf) text = {0};
        if ((*output)->unwanted || !file_read((*output)->path, &text, NULL))
            continue;
        struct bytes tidy = unpadded(arena, buf_bytes(&text), scratch);
        if (tidy.size != text.size && !file_write((*output)->path, tidy, 0666, err))
            return false;
    }
    return true;
}
