/* Starts a program of the release archive with the archive's own loader and libraries, so that the
 * system's do not matter. An ELF file can name its loader only by an absolute path, and the archive
 * may lie anywhere.
 *
 *   bin/NAME, libexec/cubby/NAME   copies of this program, which is linked statically
 *   lib/cubby/NAME                 the real program, beside ld.so and the libraries
 */
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static int fail(const char *what, const char *path)
{
    fprintf(stderr,
            "%s: cannot %s %s: %s. Unpack the whole archive, and link to its programs "
            "instead of copying them.\n",
            program_invocation_short_name, what, path, strerror(errno));
    return 127;
}

int main(int argc, char **argv)
{
    AUTO(arena) arena = {0};
    const char *called = (const char *)getauxval(AT_EXECFN);
    const char *self = file_real_path(&arena, called);
    if (!self)
        return fail("find", called);
    const char *name = path_base(self), *folder = path_dir(&arena, self);
    const char *way = text_ends(folder, "/libexec/cubby") ? "../../lib/cubby" : "../lib/cubby";
    const char *libraries = path_fold(&arena, path_join(&arena, folder, way));
    const char *loader = path_join(&arena, libraries, "ld.so");

    /* The loader would split the folder's own name at a colon. process_self() reads argv[0]. */
    struct strings command =
        strings_from(&arena, LIST(name, "--inhibit-cache", "--library-path", "$ORIGIN", "--argv0",
                                  self, path_join(&arena, libraries, name)));
    for (int i = 1; i < argc; i++)
        strings_push(&arena, &command, argv[i]);
    execv(loader, (char *const *)command.items);
    return fail("run", loader);
}
