/* One body of code that can be mapped: a program, a library, the kernel, a process's JIT code. */
#pragma once

#include "base/language.h"
#include "binary/identity.h"
#include "binary/provider.h"
#include "binary/script_text.h"

/* The values are part of the file format. */
enum module_kind {
    MODULE_FILE,
    MODULE_VDSO,
    MODULE_JIT,
    MODULE_KERNEL,
    MODULE_KERNEL_MODULE,
    MODULE_KERNEL_PROGRAM, /* BPF, or a trampoline: one function that the kernel announces */
    MODULE_OTHER,
    MODULE_INTERPRETED, /* one source file's functions, or those of a language that have none */
};

/* What a recording's mmap records say to tell two modules with one path apart. No padding. */
struct module_key {
    u64 inode;
    u64 generation; /* for JIT and kernel modules, when or where they first appeared */
    u32 major, minor;
    struct build_id build_id;
    u8 kind;
    u8 unused[2];
};

struct module;

/* Gives a module its names, the first time that any are asked for. */
struct module_loader {
    void (*load)(void *context, struct module *module);
    /* Something that knows all its code and lines, where its names may not; or NULL. */
    struct name_provider *(*load_detail)(void *context, struct module *module);
    void *context;
    /* Is told of a child's JIT code as soon as it is forked. May be NULL. */
    void (*note_fork)(void *context, struct module *module);
};

/* Where a process's JIT code comes from. */
struct jit_origin {
    i32 pid;
    struct module *parent;   /* that of the process that it was forked from; or NULL */
    u64 first_mapped;        /* when such a child first mapped code of its own; or 0 */
    struct module *program;  /* may be NULL */
    struct module *covered;  /* a file over whose code it was mapped, and may be a copy of */
    bool is_shared;          /* a child sees what its parent writes later */
    struct name_table *read; /* owned, and not indexed; see module_read_names() */
    bool has_read_more;      /* since its names were loaded */
};

struct module {
    u32 id; /* counts from 0 in each machine */
    struct module_key key;
    const char *path;  /* as `script` shows it */
    const char *label; /* as `report` shows it */
    struct file_identity identity;
    bool is_foreign; /* it was found under another root, as in a container */
    u32 mappings;    /* how many hold it now */
    u32 makers;      /* see jit/jit_makers.h: of a file, or of the process whose JIT code it is */
    struct jit_origin jit;
    u32 code_epoch;         /* changes whenever JIT code may have been written over */
    enum language language; /* of its functions; or of a file, the one that it interprets */
    u32 wait_code;          /* of the made-up function that labels a wait; else 0 */

    text_lines source; /* of a script, as far as it is known; the module set has the strings */
    u64 source_hash;   /* of all of it */

    const struct module_loader *loader;
    bool loaded, has_sought_detail;
    struct name_provider *names;  /* owned; NULL if there are none */
    struct name_provider *detail; /* owned; see module_detail() */
    struct image *image;          /* `names`, where that is an ELF file */
    const char *problem;          /* see module_problem() */
};

static inline bool module_is_kernel(const struct module *module)
{
    return module->key.kind >= MODULE_KERNEL && module->key.kind <= MODULE_KERNEL_PROGRAM;
}

/* It is one source file. `module` may be NULL. */
static inline bool module_is_script(const struct module *module)
{
    return module && module->key.kind == MODULE_INTERPRETED &&
           (*module->path != '[' ||
            strcmp(module->path, language_facts(module->language)->module) != 0);
}

/* It is a virtual machine's binary, or has functions that one runs. `module` may be NULL. */
static inline bool module_is_vm(const struct module *module)
{
    return module && language_facts(module->language)->is_vm;
}

/* It is of an interpreter whose frames a copy of the stack lacks. `module` may be NULL. */
static inline bool module_keeps_frames_apart(const struct module *module)
{
    return module && module->language && !module_is_vm(module);
}

void module_set_image(struct module *module, struct image *image);
void module_deinit(struct module *module);
/* For JIT code: takes what a recorder reads in its process. It counts from the next load on. */
struct name_table *module_read_names(struct module *module);
/* So that they are loaded again. */
void module_drop_names(struct module *module);

/*
 * Why code in it has no name, such as "it no longer exists"; if it ends in a full stop, the remedy
 * follows. NULL for a file that is merely stripped. Ask after looking a name up.
 */
const char *module_problem(const struct module *module);
/* The problem of a file in another format, which is known by this address. */
extern const char module_is_not_elf[];

/* These load the module if need be. See provider.h. */
struct image *module_image(struct module *module);
/* The fullest source of its code and lines that there is, or NULL. */
struct name_provider *module_detail(struct module *module);
bool module_symbol(struct module *module, u64 offset, u64 time, struct symbol *symbol);
void module_source(struct module *module, u64 offset, u64 time, source_frames *frames);
bool module_code(struct module *module, const struct symbol *symbol, u8 *bytes);
