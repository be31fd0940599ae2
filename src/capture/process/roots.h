/*
 * The views of the file system that the recorded processes have. Each is kept open, with its mount
 * namespace, so that a container's files can be read after its last process has gone.
 */
#pragma once

#include "base/table.h"
#include "machine/machine.h"

struct root {
    struct {
        u64 namespace, device, inode;
    } key;
    int folder, namespace;
};

struct roots {
    TABLE(struct root) known; /* the first is ferv's own */
};

void roots_init(struct roots *roots);
void roots_deinit(struct roots *roots);

/*
 * The process's root, for file_open_confined(). If the thread has gone, the one that it or its
 * parent was last seen to have.
 */
int roots_find(struct roots *roots, struct process *process, i32 tid);
