/*
 * Gives the modules of a recording that is being read their names: from the recording itself, or
 * from files on this machine that are shown to be the ones that were recorded.
 */
#pragma once

#include "formats/reader.h"
#include "pipeline/replay/kernel_names.h"

struct dump_file {
    u32 key; /* a JIT module's id */
    const char *path;
};

struct file_modules_setup {
    struct machine *machine;
    struct recording *recording;
    const struct debug_search *search;
    u64 recording_date;        /* 0 if unknown */
    const char *kallsyms_path; /* may be NULL */
    bool ignores_vmlinux;
};

struct file_modules {
    struct module_loader loader;
    struct machine *machine;
    struct recording *recording;
    const struct debug_search *search;
    u64 recording_date;
    bool ignores_vmlinux;
    const char *vmlinux;        /* may be NULL, and may be set at any time */
    bool prefers_vmlinux;       /* to all other names of the kernel; may be set */
    bool wants_source;          /* source lines will be asked for; may be set at any time */
    struct reader *live_reader; /* of a pipe that is read as it arrives; may be set */

    VEC(bool) seen;   /* by module id */
    size_t described; /* modules and build ids, at the last file_modules_catch_up() */
    TABLE(struct dump_file) dumps;
    struct kernel_names kernel;
};

/* Becomes the machine's loader, and so must stay where it is. */
void file_modules_init(struct file_modules *files, const struct file_modules_setup *setup);
void file_modules_deinit(struct file_modules *files);

/* Show it each mmap record, with the module that the machine gave for it. */
void file_modules_mapped(struct file_modules *files, struct module *module,
                         const struct record_mmap *map);

/* The ELF file that was recorded, if it can be had here; else `*problem` says why. The caller owns
 * it. */
struct image *file_modules_open(const struct file_modules *files, const struct module *module,
                                const char **problem);
/* A live pipe says which file a module is only when it is first sampled: call it for each record.
 */
void file_modules_catch_up(struct file_modules *files);
