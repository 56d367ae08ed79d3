/* Preloaded, this makes cicc's output follow its memory layout in every run, as it does by itself
 * in some runs on some large units. Every kernel gets a number of spare registers that follows the
 * heap, the stack, the libraries and the directory. A kernel named "loose" also gets that number as
 * a comment, which stands for a kind of difference that Cubby cannot see through. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t layout(void)
{
    char directory[4096] = "";
    void *heap = malloc(1000);
    uint64_t hash = (uintptr_t)heap * 1000003 + (uintptr_t)directory + (uintptr_t)&layout;
    free(heap);
    for (const char *at = getcwd(directory, sizeof directory); at && *at; at++)
        hash = hash * 1000003 + (unsigned char)*at;
    return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 >> 16;
}

static void vary(const char *path, uint64_t chance)
{
    static char text[1 << 20];
    FILE *file = fopen(path, "r");
    if (!file || !fread(text, 1, sizeof text - 1, file) || !(file = freopen(path, "w", file)))
        _exit(99);
    int loose = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;) {
        char *count = strncmp(line, "\t.reg ", 6) == 0 ? strchr(line, '<') : NULL;
        loose = strstr(line, ".entry ") ? strstr(line, "loose") != NULL : loose;
        if (count)
            fprintf(file, "%.*s<%lu>;\n", (int)(count - line), line,
                    strtoul(count + 1, NULL, 10) + (chance /= 7) % 4093);
        else
            fprintf(file, "%s\n", line);
        if (loose && strcmp(line, "\tret;") == 0)
            fprintf(file, "\t// %lu\n", chance);
    }
    fclose(file);
}

static const char *output;

__attribute__((constructor)) static void begin(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc && strcmp(program_invocation_short_name, "cicc") == 0; i++)
        if (strcmp(argv[i], "-o") == 0)
            output = argv[i + 1];
}

__attribute__((destructor)) static void end(void)
{
    if (output)
        vary(output, layout());
}
