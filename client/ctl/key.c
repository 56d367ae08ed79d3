/* cubbyctl key: the keys that sign entries and decisions in a bucket. */
#include "client/ctl/commands.h"

#include "common/file.h"
#include "proto/signed/key.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const char *file_argument(struct ctl *ctl, struct error *err)
{
    const char *path = arguments_get(&ctl->args, "--file");
    if (path && *path)
        return path;
    error_set(err, ERR_INVALID, "--file FILE is needed: the private key's file");
    return NULL;
}

bool cmd_key_new(struct ctl *ctl, struct error *err)
{
    struct private_key key;
    const char *path = file_argument(ctl, err);
    if (!path || !private_key_make(ctl->arena, ctl->args.words.items[0],
                                   arguments_get(&ctl->args, "--admin"), &key, err))
        return false;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST ? FAIL(err, ERR_INVALID,
                                      "%s exists already, and a key is never overwritten", path)
                               : FAIL_ERRNO(err, "cannot create %s", path);
    if (!fd_write_all(fd, bytes_of(private_key_text(ctl->arena, &key)), err) ||
        (fsync(fd) != 0 && !FAIL_ERRNO(err, "cannot write"))) {
        unlink(path);
        return FAIL_IN(err, "%s", path);
    }
    puts(key.public.text);
    return true;
}

bool cmd_key_show(struct ctl *ctl, struct error *err)
{
    AUTO(buf) text = {0};
    struct private_key key;
    const char *path = file_argument(ctl, err);
    if (!path || !file_read_text(path, &text, err))
        return false;
    if (!private_key_read(ctl->arena, buf_text(&text), &key, err))
        return FAIL_IN(err, "%s", path);
    puts(key.public.text);
    return true;
}
