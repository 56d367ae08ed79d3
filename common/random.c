#include "common/random.h"

#include <stdlib.h>
#include <sys/random.h>

char *random_hex(struct arena *arena, size_t bytes)
{
    char *text = arena_alloc(arena, 2 * bytes + 1);
    if (getentropy(text, 2 * bytes) != 0)
        abort();
    for (size_t i = 0; i < 2 * bytes; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    return text;
}

char *random_uuid(struct arena *arena)
{
    const char *hex = random_hex(arena, 15);
    return arena_printf(arena, "%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 15,
                        hex + 18);
}
