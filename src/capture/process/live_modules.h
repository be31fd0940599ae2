/*
 * Gets hold of each module's file when its mapping appears, since the path may soon name another
 * file or none, and gives the module its names when they are first needed.
 */
#pragma once

#include "base/task.h"

#include "binary/elf/debug_search.h"
#include "binary/kernel/kallsyms.h"
#include "capture/permits.h"
#include "capture/process/jit_watch.h"
#include "capture/process/roots.h"

struct live_module {
    struct elf_file *file; /* until the module is loaded */
    int root;
    const char *problem; /* why there is no file */
    struct jit_watch *jit;
};

struct live_modules {
    struct module_loader loader;
    struct machine *machine;
    const struct debug_search *search;
    const struct permits *permits;
    const char *vmlinux;  /* may be NULL, and may be set at any time */
    bool ignores_vmlinux; /* may be set too */
    struct roots roots;
    VEC(struct live_module) modules; /* by module id */
    size_t unsampled_files, sweep_at;
    u32_vec jit_modules;
    struct kallsyms kallsyms;
    struct task kallsyms_task;
};

/* Becomes the machine's loader. Deinit it after the machine. */
void live_modules_init(struct live_modules *live, struct machine *machine,
                       const struct debug_search *search, const struct permits *permits);
void live_modules_deinit(struct live_modules *live);

/*
 * Applies an mmap record to the machine. If the kernel gave no build id, the record is changed to
 * carry the file's, or else to tell this content of the file from any other. One of a
 * copy of a file's code is changed to map the file.
 */
void live_modules_map(struct live_modules *live, struct record *record);
/* Looks for perf maps that have appeared or grown. Call it often, and last before any is read. */
void live_modules_watch(struct live_modules *live);
/* Starts to read the kernel's symbols on another thread: the kernel takes long to list them. */
void live_modules_prefetch_kernel(struct live_modules *live);
/* Drops the names of JIT code whose files have grown, so that they are read again. */
void live_modules_reload_jit(struct live_modules *live);
