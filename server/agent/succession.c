#include "server/agent/succession.h"

#include "common/process.h"

#include <stdlib.h>
#include <string.h>

void succession_start(struct succession *succession)
{
    succession->latest = release_own();
    const char *said = getenv(RELEASE_STARTER_VARIABLE);
    char *rest = NULL;
    unsigned long frame = said ? strtoul(said, &rest, 10) : 0;
    if (rest && *rest == ' ' && frame <= UINT8_MAX) {
        struct release starter = {(uint8_t)frame, rest + 1};
        if (succession_yields_to(succession, starter))
            succession->latest = starter;
    }
    succession->program = process_self(&succession->arena);
    if (succession->program && stat(succession->program, &succession->program_file) != 0)
        succession->program = NULL;
}

bool succession_yields_to(const struct succession *succession, struct release caller)
{
    const struct release *latest = &succession->latest;
    return caller.frame != latest->frame ? caller.frame > latest->frame
                                         : strverscmp(caller.version, latest->version) > 0;
}

bool succession_program_replaced(const struct succession *succession)
{
    struct stat now;
    return succession->program &&
           (stat(succession->program, &now) != 0 || now.st_ino != succession->program_file.st_ino ||
            now.st_dev != succession->program_file.st_dev);
}

void succession_release(struct succession *succession)
{
    arena_release(&succession->arena);
}
