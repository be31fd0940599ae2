#include "capture/process/roots.h"

#include <sys/stat.h>

#include "base/file.h"

static const struct root *add_root(struct roots *roots, const char *task)
{
    AUTO_FREE char *folder_path = xasprintf("/proc/%s/root", task);
    AUTO_FREE char *namespace_path = xasprintf("/proc/%s/ns/mnt", task);
    AUTO_CLOSE int folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int namespace = open(namespace_path, O_RDONLY | O_CLOEXEC);
    struct stat folder_status, namespace_status;
    if (folder < 0 || namespace < 0 || fstat(folder, &folder_status) != 0 ||
        fstat(namespace, &namespace_status) != 0)
        return NULL;
    struct root wanted = {
        .key = {namespace_status.st_ino, folder_status.st_dev, folder_status.st_ino}};
    bool is_new;
    struct root *root = table_add(&roots->known, wanted.key, &is_new);
    if (is_new) {
        root->folder = fd_take(&folder);
        root->namespace = fd_take(&namespace);
    }
    return root;
}

void roots_init(struct roots *roots)
{
    *roots = (struct roots){0};
    add_root(roots, "self");
}

void roots_deinit(struct roots *roots)
{
    vec_each (root, &roots->known) {
        close(root->folder);
        close(root->namespace);
    }
    table_deinit(&roots->known);
}

int roots_find(struct roots *roots, struct process *process, i32 tid)
{
    AUTO_FREE char *task = xasprintf("%d", tid);
    const struct root *root = add_root(roots, task);
    if (root)
        process->root = table_id(&roots->known, root);
    return process->root && roots->known.items ? roots->known.items[process->root].folder
                                               : ROOT_OWN;
}
