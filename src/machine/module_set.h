/* Every module that a recording has mapped, and how a record names one. A zeroed set is empty. */
#pragma once

#include "base/idmap.h"
#include "base/strpool.h"
#include "binary/module.h"
#include "event/record.h"

#define KERNEL_PATH "[kernel.kallsyms]"

struct module_entry {
    struct {
        const char *path; /* from the set's pool */
        struct module_key details;
    } key;
    struct module *module;
};

struct module_set {
    TABLE(struct module_entry) entries;
    struct idmap scripts; /* the first with each base name, by that string */
    struct strpool strings;
    const struct module_loader *loader; /* given to each new module */
};

void module_set_deinit(struct module_set *set);

static inline struct module *module_set_at(const struct module_set *set, u32 id)
{
    return set->entries.items[id].module;
}

/* What would map a file's code there. */
struct record_mmap mmap_of_file(const struct module *module, u64 start, u64 end, u64 offset);
enum module_kind mmap_module_kind(const struct record *record);
/* For any kind but MODULE_JIT, which belongs to a process. */
struct module *module_set_for_mmap(struct module_set *set, const struct record *record);
struct module *module_set_for_jit(struct module_set *set, i32 pid, u64 time);
struct module *module_set_for_ksymbol(struct module_set *set, const struct record_ksymbol *symbol);
/* For the functions of a script, or with an empty path for those of a language that have none. */
struct module *module_set_for_source(struct module_set *set, const char *path,
                                     enum language language);
