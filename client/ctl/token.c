/* cubbyctl token: edits the server's file of identities. Comments and other lines stay as they
 * are. */
#include "client/ctl/commands.h"

#include "common/file.h"
#include "common/path.h"
#include "common/random.h"
#include "common/text.h"
#include "common/tokens.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TOKEN_BYTES = 32
};

struct token_file {
    const char *path;
    int lock_fd;
    struct buf text;
    struct identities identities;
};

static void token_file_release(struct token_file *file)
{
    close_at(&file->lock_fd);
    buf_release(&file->text);
}

/* The lock is on the folder, because saving replaces the file. */
static bool load(struct token_file *file, struct ctl *ctl, bool may_be_new, struct error *err)
{
    struct arena *arena = ctl->arena;
    const char *given = arguments_get(&ctl->args, "--file");
    if (!given || !*given)
        return FAIL(err, ERR_INVALID, "--file FILE is needed: the file that cubbyd --tokens reads");
    const char *real = file_real_path(arena, given);
    file->path = real ? real : given;
    file->lock_fd = open(path_dir(arena, file->path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file->lock_fd < 0 || flock(file->lock_fd, LOCK_EX) != 0)
        return FAIL_ERRNO(err, "cannot open the folder of %s", given);
    if (!(may_be_new && !file_exists(file->path)) && !file_read_text(file->path, &file->text, err))
        return false;
    return tokens_parse(arena, given, buf_text(&file->text), &file->identities, err);
}

/* The server may run as another user than the one who edits, so the owner and the mode stay. */
static bool save(const struct token_file *file, struct bytes text, struct error *err)
{
    AUTO(atomic_file) out = {0};
    struct stat old;
    if (!atomic_file_open(&out, file->path, 0600, err) || !fd_write_all(out.fd, text, err))
        return false;
    if ((stat(file->path, &old) == 0 && (fchown(out.fd, old.st_uid, old.st_gid) != 0 ||
                                         fchmod(out.fd, old.st_mode & 0777) != 0)) ||
        fsync(out.fd) != 0)
        return FAIL_ERRNO(err, "cannot write %s", file->path);
    return atomic_file_commit(&out, err) &&
           (fsync(file->lock_fd) == 0 || FAIL_ERRNO(err, "cannot write %s", file->path));
}

static bool read_identity(struct ctl *ctl, struct identity *identity, struct error *err)
{
    const char *role = arguments_get(&ctl->args, "--role");
    struct strings namespaces = arguments_all(&ctl->args, "--namespace");
    identity->name = ctl->args.words.items[0];
    identity->by_certificate = arguments_get(&ctl->args, "--certificate") != NULL;
    if (!identity_name_check(identity->name, err) ||
        !role_parse(role ? role : "", &identity->role, err))
        return false;
    identity->namespaces = namespaces.count ? strings_join(ctl->arena, &namespaces, ",")
                           : identity->role == ROLE_ADMIN ? "*"
                                                          : DEFAULT_NAMESPACE;
    return namespace_list_check(identity->namespaces, err);
}

bool cmd_token_add(struct ctl *ctl, struct error *err)
{
    struct identity identity = {0};
    AUTO(token_file) file = {.lock_fd = -1};
    if (!read_identity(ctl, &identity, err) || !load(&file, ctl, true, err))
        return false;
    EACH (other, &file.identities)
        if (text_equal(other->name, identity.name))
            return FAIL(err, ERR_INVALID, "%s has '%s' already; remove it, or choose another name",
                        file.path, identity.name);
    const char *token = arena_printf(ctl->arena, "cubby_%s", random_hex(ctl->arena, TOKEN_BYTES));
    identity.token = digest_of(bytes_of(token));
    if (!file.text.size)
        buf_add_text(&file.text, TOKENS_HEADING);
    if (!text_ends(buf_text(&file.text), "\n"))
        buf_add_char(&file.text, '\n');
    identity_add_line(&file.text, &identity);
    if (!save(&file, buf_bytes(&file.text), err))
        return false;
    if (!identity.by_certificate)
        puts(token);
    return true;
}

bool cmd_token_remove(struct ctl *ctl, struct error *err)
{
    const char *name = ctl->args.words.items[0];
    AUTO(token_file) file = {.lock_fd = -1};
    if (!load(&file, ctl, false, err))
        return false;
    AUTO(buf) kept = {0};
    struct bytes rest = buf_bytes(&file.text), line;
    for (unsigned number = 1; bytes_next_line(&rest, &line); number++) {
        bool named = false;
        EACH (identity, &file.identities)
            named |= identity->line == number && text_equal(identity->name, name);
        if (!named)
            buf_add(&kept, line.data, line.size);
    }
    if (kept.size == file.text.size)
        return FAIL(err, ERR_NOT_FOUND, "%s has no '%s'", file.path, name);
    return save(&file, buf_bytes(&kept), err);
}

bool cmd_token_list(struct ctl *ctl, struct error *err)
{
    AUTO(token_file) file = {.lock_fd = -1};
    if (!load(&file, ctl, false, err))
        return false;
    printf("%-24s %-12s %-12s %s\n", "NAME", "ROLE", "PROOF", "NAMESPACES");
    EACH (identity, &file.identities)
        printf("%-24s %-12s %-12s %s\n", identity->name, role_name(identity->role),
               identity->by_certificate ? "certificate" : "token", identity->namespaces);
    return true;
}
