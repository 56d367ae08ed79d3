/* Preloaded, makes every folder look as if it were on NFS. */
#include <linux/magic.h>

/* Of the structure, only the type matters, and it comes first. */
int statfs64(const char *path, long *type);

int statfs64(const char *path, long *type)
{
    (void)path;
    *type = NFS_SUPER_MAGIC;
    return 0;
}
