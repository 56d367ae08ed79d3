#include "client/base/git.h"

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

static const char *first_line(struct arena *arena, const char *dir, const char *name)
{
    AUTO(buf) text = {0};
    return file_read(path_join(arena, dir, name), &text, NULL)
               ? arena_copy(arena, buf_text(&text), strcspn(buf_text(&text), "\n"))
               : NULL;
}

static const char *own_dir(struct arena *arena, const char *root)
{
    const char *link = first_line(arena, root, ".git"),
               *elsewhere = link ? text_after(link, "gitdir: ") : NULL;
    return path_join(arena, root, elsewhere ? elsewhere : ".git");
}

/* What all worktrees share. */
static const char *common_dir(struct arena *arena, const char *own)
{
    const char *common = first_line(arena, own, "commondir");
    return common ? path_join(arena, own, common) : own;
}

const char *git_commit(struct arena *arena, const char *root)
{
    const char *dir = own_dir(arena, root), *head = first_line(arena, dir, "HEAD"),
               *branch = head ? text_after(head, "ref: ") : NULL;
    if (!branch)
        return head;
    dir = common_dir(arena, dir);
    const char *loose = first_line(arena, dir, branch);
    AUTO(buf) packed = {0};
    if (loose || !file_read(path_join(arena, dir, "packed-refs"), &packed, NULL))
        return loose;
    const char *end = strstr(buf_text(&packed), arena_printf(arena, " %s\n", branch)), *start = end;
    while (start && start > packed.data && start[-1] != '\n')
        start--;
    return end ? arena_copy(arena, start, (size_t)(end - start)) : NULL;
}

const char *git_repository_name(struct arena *arena, const char *root)
{
    AUTO(buf) config = {0};
    if (!file_read(path_join(arena, common_dir(arena, own_dir(arena, root)), "config"), &config,
                   NULL))
        return NULL;
    const char *remote = strstr(buf_text(&config), "[remote "),
               *url = remote ? strstr(remote, "\turl = ") : NULL;
    if (!url)
        return NULL;
    url += strlen("\turl = ");
    size_t end = strcspn(url, "\r\n");
    while (end && url[end - 1] == '/')
        end--;
    if (text_ends(arena_copy(arena, url, end), ".git"))
        end -= strlen(".git");
    size_t start = end;
    while (start && !strchr("/:", url[start - 1]))
        start--;
    return start < end ? arena_copy(arena, url + start, end - start) : NULL;
}
