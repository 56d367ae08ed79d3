#include "storage/store/disk.h"

#include <sys/vfs.h>

/* FUSE and 9p are left out: they are as often local as not. */
static const struct {
    uint32_t magic;
    const char *name;
} NETWORKED[] = {
    {0x6969, "NFS"},        {0x517b, "SMB"},      {0xff534d42, "CIFS"},   {0xfe534d42, "SMB"},
    {0x5346414f, "AFS"},    {0x6b414653, "AFS"},  {0x00c36400, "CephFS"}, {0x73757245, "Coda"},
    {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"},
};

bool disk_check_local(const char *dir, struct error *err)
{
    struct statfs disk;
    if (statfs(dir, &disk) != 0)
        return true;
    for (size_t i = 0; i < COUNT(NETWORKED); i++)
        if ((uint32_t)disk.f_type == NETWORKED[i].magic)
            return FAIL(err, ERR_UNSUPPORTED,
                        "a store is not safe on a network file system (%s): set CUBBY_DIR, or a "
                        "server's --dir, to a local disk in place of %s",
                        NETWORKED[i].name, dir);
    return true;
}
