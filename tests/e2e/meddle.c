/* Changes files in ways that a shell cannot.
 *
 *   meddle flip A B        renames A to B and back as fast as it can, or exchanges them if both
 *                          exist. SIGTERM ends it with both as they were.
 *   meddle map FILE TEXT   maps the file. For each character of its input it writes that character
 *                          over the one after TEXT, and echoes it. Only the first write sets a
 * time.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile sig_atomic_t ending;

static void on_term(int number)
{
    ending = number;
}

static int flip(const char *one, const char *other)
{
    unsigned flags = access(other, F_OK) == 0 ? RENAME_EXCHANGE : 0;
    signal(SIGTERM, on_term);
    while (!ending) {
        if (renameat2(AT_FDCWD, one, AT_FDCWD, other, flags) != 0 ||
            renameat2(AT_FDCWD, other, AT_FDCWD, one, flags) != 0)
            return 1;
        usleep(1);
    }
    return 0;
}

static int map(const char *path, const char *text)
{
    char *view = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    char *at = view == MAP_FAILED ? NULL : memmem(view, 4096, text, strlen(text)), next = 0;
    while (at && read(0, &next, 1) == 1) {
        at[strlen(text)] = next;
        if (write(1, &next, 1) != 1)
            return 1;
    }
    return !at;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    return strcmp(argv[1], "flip") == 0 ? flip(argv[2], argv[3]) : map(argv[2], argv[3]);
}
