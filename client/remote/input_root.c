#include "client/remote/input_root.h"

#include "client/observe/noise.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/message.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_LINKS = 40
};

struct node {
    enum {
        NODE_FOLDER,
        NODE_FILE,
        NODE_LINK
    } kind;
    const char *path;
    struct node *parent;
    VEC(struct node *) children;
    struct upload contents;
    bool executable, filled;
    const char *target;
};

struct upload upload_of(struct bytes data)
{
    return (struct upload){.digest = digest_of(data), .data = data};
}

/* The toolchain is its programs and libraries, and whatever else lies in the system's folders or in
 * a part of the fingerprint. */
static bool is_toolchain(const struct plan *plan, const struct tool *launcher, const char *path)
{
    if (path_classify(path) == PATH_AMBIENT || (launcher && trace_find(launcher->trace, path)))
        return false;
    EACH (step, &plan->steps)
        if (step_has_tool(*step, path))
            return true;
    const char *absolute = roots_absolute(&plan->roots, path);
    EACH (part, &plan->fingerprint.parts)
        EACH (member, &part->members) {
            /* A tool's headers lie beside its bin/ folder. */
            const char *home = roots_absolute(&plan->roots, member->path),
                       *bin = strstr(home, "/bin/");
            if (path_below(absolute, bin && bin > home
                                         ? arena_copy(plan->arena, home, (size_t)(bin - home))
                                         : home) &&
                !roots_appear(&plan->roots, bytes_of(absolute)))
                return true;
        }
    return !roots_movable(&plan->roots, absolute);
}

struct input_root input_root_new(const struct plan *plan, const struct tool *launcher)
{
    struct node *top = NEW(plan->arena, struct node);
    *top = (struct node){.path = "/", .parent = top};
    return (struct input_root){plan, launcher, plan_unit_name(plan), "", .top = top};
}

static struct node *add_child(struct input_root *root, struct node *parent, const char *path)
{
    struct node *node = NEW(root->plan->arena, struct node);
    *node = (struct node){.path = path, .parent = parent};
    PUSH(root->plan->arena, &parent->children, node);
    table_put(&root->nodes, bytes_of(path), node);
    root->changes++;
    return node;
}

static struct node *mirror_child(struct input_root *root, struct node *parent, const char *name)
{
    struct arena *arena = root->plan->arena;
    const char *path = path_join(arena, parent->path, name);
    struct node *node = table_get(&root->nodes, bytes_of(path));
    struct stat status;
    if (node ||
        (path_classify(path) > PATH_AMBIENT && !text_matches(path, LIST("/dev", "/dev/shm"))) ||
        lstat(path, &status) != 0)
        return node;
    const char *target = S_ISLNK(status.st_mode) ? file_link_target(arena, path) : NULL;
    if (!target && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return NULL;
    node = add_child(root, parent, path);
    node->kind = target ? NODE_LINK : S_ISDIR(status.st_mode) ? NODE_FOLDER : NODE_FILE;
    node->target = target;
    if (target && *target == '/')
        PUSH(arena, &root->absolute_links, (struct absolute_link){path, target});
    node->executable = status.st_mode & 0111;
    node->contents = upload_of(bytes_of(""));
    return node;
}

/* Resolves `path` as the kernel would, and mirrors each folder and link on the way. */
static struct node *walk(struct input_root *root, struct node *at, const char *path, int *links)
{
    struct strings names = strings_split(root->plan->arena, path, '/');
    if (path[0] == '/')
        at = root->top;
    EACH (name, &names) {
        if (!at || at->kind != NODE_FOLDER)
            return NULL;
        if (text_equal(*name, ".."))
            at = at->parent;
        else if (**name && !text_equal(*name, "."))
            at = mirror_child(root, at, *name);
        if (at && at->kind == NODE_LINK)
            at = ++*links > MOST_LINKS ? NULL : walk(root, at->parent, at->target, links);
    }
    return at;
}

bool input_root_mirror(struct input_root *root, const char *path, bool contents, struct error *err)
{
    struct seen *seen = snapshot_see(root->plan->snapshot, path);
    int links = 0;
    struct node *node =
        seen->type == FILE_ABSENT
            ? NULL
            : walk(root, root->top, path_join(root->plan->arena, root->plan->call->cwd, path),
                   &links);
    if (!node || node->kind != NODE_FILE || !contents || node->filled)
        return true;
    node->contents = (struct upload){.path = node->path};
    node->filled = true;
    root->changes++;
    if (!root->plan->call->settings.ship_toolchain &&
        is_toolchain(root->plan, root->launcher, path))
        table_put(&root->withheld, bytes_of(node->path), node);
    return snapshot_digest(root->plan->snapshot, seen, &node->contents.digest) ||
           FAIL(err, ERR_IO, "cannot read %s", path);
}

bool input_root_mirror_trace(struct input_root *root, const struct trace *trace, struct error *err)
{
    EACH (access, &trace->accesses)
        if (access_is_input(*access) &&
            !input_root_mirror(root, (*access)->path, access_reads_file(*access), err))
            return false;
    return true;
}

void input_root_mirror_names(struct input_root *root, const char *path)
{
    struct arena *arena = root->plan->arena;
    struct strings names;
    int links = 0;
    struct node *folder =
        walk(root, root->top, path_join(arena, root->plan->call->cwd, path), &links);
    if (folder && folder->kind == NODE_FOLDER && dir_list(arena, folder->path, &names, NULL))
        EACH (name, &names)
            mirror_child(root, folder, *name);
}

static struct node *put_node(struct input_root *root, const char *path)
{
    struct node *node = text_equal(path, "/") ? root->top : table_get(&root->nodes, bytes_of(path));
    return node ? node : add_child(root, put_node(root, path_dir(root->plan->arena, path)), path);
}

void input_root_put_folder(struct input_root *root, const char *path)
{
    put_node(root, path);
}

void input_root_put(struct input_root *root, const char *path, struct upload contents,
                    bool executable)
{
    struct node *node = put_node(root, path);
    node->kind = NODE_FILE;
    node->contents = contents;
    node->executable = executable;
    node->filled = true;
}

/* Not every engine accepts an absolute target, and inside the root a relative one means the
 * same. */
static const char *relative_target(struct arena *arena, const struct node *link)
{
    if (link->target[0] != '/')
        return link->target;
    const char *target = link->target + strspn(link->target, "/");
    for (const struct node *folder = link->parent; folder != folder->parent;
         folder = folder->parent)
        target = arena_printf(arena, "../%s", target);
    return path_tidy(arena, target);
}

struct sealing {
    struct arena *arena;
    struct uploads *uploads;
    struct table listed;
};

static Reapi__Digest *list_upload(struct sealing *sealing, struct node *node)
{
    struct upload *upload = &node->contents;
    upload->tree_path = node->kind == NODE_FILE && node->executable ? NULL : node->path;
    struct bytes hash = {(const char *)upload->digest.hash, HASH_SIZE};
    if (upload->digest.size && !table_get(&sealing->listed, hash)) {
        table_put(&sealing->listed, hash, upload);
        PUSH(sealing->arena, sealing->uploads, *upload);
    }
    return reapi_digest_of(sealing->arena, &upload->digest);
}

static int by_path(const void *left, const void *right)
{
    return strcmp((*(const struct node *const *)left)->path,
                  (*(const struct node *const *)right)->path);
}

static Reapi__Digest *seal_folder(struct sealing *sealing, struct node *folder)
{
    struct arena *arena = sealing->arena;
    Reapi__Directory message = REAPI__DIRECTORY__INIT;
    if (folder->children.count)
        qsort(folder->children.items, folder->children.count, sizeof *folder->children.items,
              by_path);
    EACH (child, &folder->children) {
        struct node *node = *child;
        ProtobufCBinaryData name = field_of_text(path_base(node->path));
        if (node->kind == NODE_FOLDER) {
            Reapi__DirectoryNode *inner = message_new(arena, &reapi__directory_node__descriptor);
            inner->name = name;
            inner->digest = seal_folder(sealing, node);
            MESSAGE_ADD(arena, &message, directories, inner);
        } else if (node->kind == NODE_FILE) {
            Reapi__FileNode *file = message_new(arena, &reapi__file_node__descriptor);
            file->name = name;
            file->digest = list_upload(sealing, node);
            file->is_executable = node->executable;
            MESSAGE_ADD(arena, &message, files, file);
        } else {
            Reapi__SymlinkNode *link = message_new(arena, &reapi__symlink_node__descriptor);
            link->name = name;
            link->target = field_of_text(relative_target(arena, node));
            MESSAGE_ADD(arena, &message, symlinks, link);
        }
    }
    folder->contents = upload_of(message_bytes(arena, &message.base));
    return list_upload(sealing, folder);
}

struct digest input_root_seal(struct input_root *root, struct uploads *uploads)
{
    struct sealing sealing = {root->plan->arena, uploads, {0}};
    seal_folder(&sealing, root->top);
    table_release(&sealing.listed);
    return root->top->contents.digest;
}

void input_root_release(struct input_root *root)
{
    table_release(&root->nodes);
    table_release(&root->withheld);
}
