/* The kernel's code and lines, which kallsyms lacks: from a vmlinux file, or from /proc/kcore. */
#pragma once

#include "binary/elf/debug_search.h"
#include "binary/module.h"

/* The kernel that was sampled. */
struct kernel_origin {
    const char *vmlinux; /* the user's, or NULL */
    const char *release; /* may be NULL */
    const char *reference_name;
    u64 reference;    /* where that symbol lay */
    bool is_running;  /* in this very boot */
    bool gives_names; /* the symbols are to be the vmlinux file's, without which there is no source
                       */
};

/* Takes its symbols from the module, which must outlive it. NULL if there is neither source. */
struct name_provider *kernel_code_create(struct module *module, const struct kernel_origin *origin,
                                         const struct debug_search *search);
