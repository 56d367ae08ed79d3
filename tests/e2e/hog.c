/* A preloaded library that makes the assembler need much memory. It takes HOG_MIB mebibytes, or
 * 100, over a third of a second, and holds them for as long again. With HOG_STOPS it first stops
 * itself. HOG_TOOL names another tool than the assembler. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PARTS = 10,
    PART_US = 33000
};

__attribute__((constructor)) static void hog(void)
{
    const char *mebibytes = getenv("HOG_MIB"), *tool = getenv("HOG_TOOL");
    if (strcmp(program_invocation_short_name, tool ? tool : "as") != 0)
        return;
    if (getenv("HOG_STOPS"))
        raise(SIGSTOP);
    size_t part = (strtoul(mebibytes ? mebibytes : "100", NULL, 10) << 20) / PARTS;
    char *volatile memory = malloc(part * PARTS + 1);
    for (size_t i = 0; memory && i < PARTS; i++) {
        memset(memory + i * part, 1, part);
        usleep(PART_US);
    }
    usleep(PARTS * PART_US);
    free(memory);
}
