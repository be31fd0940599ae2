/*
 * Gives the modules of a recording that is being read their names: from the recording itself, or
 * from files on this machine that are shown to be the ones that were recorded.
 */
#pragma once

#include "binary/debug_search.h"
#include "binary/kallsyms.h"
#include "capture/host.h"
#include "formats/recording.h"
#include "machine/machine.h"

struct dump_file {
    u32 key; /* a JIT module's id */
    const char *path;
};

struct file_modules {
    struct module_loader loader;
    struct machine *machine;
    struct recording *recording;
    const struct debug_search *search;
    const char *kallsyms_path; /* as given by the user, or NULL */
    u64 recording_date;        /* 0 if unknown */

    struct utsname this_host;
    VEC(bool) seen; /* by module id */
    TABLE(struct dump_file) dumps;
    struct kallsyms kallsyms;
    bool tried_kallsyms, kallsyms_is_live;
    u64 kernel_shift;
    const char *kernel_problem;
};

/* Set the members from `machine` to `recording_date` first. Becomes the machine's loader. */
void file_modules_init(struct file_modules *files);
void file_modules_deinit(struct file_modules *files);

/* Show it each mmap record, with the module that the machine gave for it. */
void file_modules_mapped(struct file_modules *files, struct module *module,
                         const struct record_mmap *map);
