#include "client/observe/program.h"

#include "common/text.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

static const char *loader_of(struct arena *arena, int fd, const ElfW(Ehdr) * header)
{
    for (size_t i = 0; header->e_phentsize == sizeof(ElfW(Phdr)) && i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        if (pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) !=
            sizeof segment)
            break;
        if (segment.p_type != PT_INTERP || segment.p_filesz > 4096)
            continue;
        char *path = arena_alloc(arena, segment.p_filesz + 1);
        return pread(fd, path, segment.p_filesz, (off_t)segment.p_offset) > 0 ? path : NULL;
    }
    return NULL;
}

struct program program_inspect(struct arena *arena, const char *path)
{
    union {
        ElfW(Ehdr) elf;
        char text[257]; /* The kernel reads 256 bytes of a script. */
    } head = {.text = {0}};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, &head, sizeof head.text - 1) < 2)
        return (struct program){PROGRAM_UNKNOWN, NULL, NULL};
    if (memcmp(head.text, ELFMAG, SELFMAG) == 0)
        return (struct program){PROGRAM_ELF, loader_of(arena, fd, &head.elf), NULL};
    const char *line = text_after(head.text, "#!");
    if (!line)
        return (struct program){PROGRAM_UNKNOWN, NULL, NULL};
    line += strspn(line, " \t");
    return (struct program){PROGRAM_SCRIPT, arena_copy(arena, line, strcspn(line, " \t\n")),
                            arena_copy(arena, line, strcspn(line, "\n"))};
}
