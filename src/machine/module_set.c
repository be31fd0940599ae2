#include "machine/module_set.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/jit/jit_makers.h"
#include "binary/name_table.h"
#include "event/waiting.h"

/* Finds the module, or adds it. Modules last as long as the set. */
static struct module *module_set_get(struct module_set *set, const char *path,
                                     const struct module_key *key)
{
    struct module_entry wanted = {.key = {strpool_add(&set->strings, path), *key}};
    struct module_entry *entry = table_get(&set->entries, wanted.key);
    if (entry->module)
        return entry->module;
    struct module module = {
        .id = table_id(&set->entries, entry),
        .key = *key,
        .path = entry->key.path,
        .label = strpool_add(&set->strings, path_base(path)),
        .identity.build_id = key->build_id,
        .makers = key->kind == MODULE_FILE ? jit_makers_of_file(path) : 0,
        .loader = set->loader,
    };
    return entry->module = xclone(&module, sizeof(module));
}

void module_set_deinit(struct module_set *set)
{
    vec_each (entry, &set->entries) {
        module_deinit(entry->module);
        free(entry->module);
    }
    table_deinit(&set->entries);
    idmap_deinit(&set->scripts);
    strpool_deinit(&set->strings);
}

static bool is_anonymous(const struct record_mmap *map)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "[stack",
                                           "[heap]", "/SYSV",     "[anon"};
    array_each (prefix, prefixes)
        if (text_starts(map->path, *prefix))
            return true;
    return text_starts(map->path, "/memfd:") && !map->build_id.size;
}

struct record_mmap mmap_of_file(const struct module *module, u64 start, u64 end, u64 offset)
{
    const struct module_key *key = &module->key;
    return (struct record_mmap){.start = start,
                                .size = end - start,
                                .offset = offset,
                                .build_id = key->build_id,
                                .major = key->major,
                                .minor = key->minor,
                                .inode = key->inode,
                                .generation = key->generation,
                                .protection = PROT_READ | PROT_EXEC,
                                .flags = MAP_PRIVATE,
                                .path = module->path};
}

enum module_kind mmap_module_kind(const struct record *record)
{
    const struct record_mmap *map = &record->mmap;
    if (record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL) {
        if (text_starts(map->path, "[kernel"))
            return MODULE_KERNEL;
        return strchr("/[", map->path[0]) ? MODULE_KERNEL_MODULE : MODULE_OTHER;
    }
    if (is_anonymous(map))
        return map->protection & PROT_EXEC ? MODULE_JIT : MODULE_OTHER;
    if (text_equal(map->path, "[vdso]"))
        return MODULE_VDSO;
    return map->path[0] == '/' ? MODULE_FILE : MODULE_OTHER;
}

/* "/lib/modules/6.1/snd-hda.ko.xz" is "[snd_hda]", as the kernel calls it. */
static const char *kernel_module_label(struct module_set *set, const char *path)
{
    const char *name = path_base(path), *ending = strstr(name, ".ko");
    if (!ending)
        return strpool_add(&set->strings, name);
    AUTO_FREE char *label = xasprintf("[%.*s]", (int)(ending - name), name);
    for (char *dash = label; (dash = strchr(dash, '-'));)
        *dash = '_';
    return strpool_add(&set->strings, label);
}

struct module *module_set_for_mmap(struct module_set *set, const struct record *record)
{
    const struct record_mmap *map = &record->mmap;
    struct module_key key = {.inode = map->inode,
                             .generation = map->generation,
                             .major = map->major,
                             .minor = map->minor,
                             .build_id = map->build_id,
                             .kind = mmap_module_kind(record)};
    if (key.kind == MODULE_KERNEL_MODULE)
        key.generation = map->start;
    if (key.kind == MODULE_VDSO) /* a 32-bit process has another */
        key.generation = map->start <= UINT32_MAX;
    struct module *module =
        module_set_get(set, key.kind == MODULE_KERNEL ? KERNEL_PATH : map->path, &key);
    if (key.kind == MODULE_KERNEL_MODULE)
        module->label = kernel_module_label(set, map->path);
    return module;
}

struct module *module_set_for_jit(struct module_set *set, i32 pid, u64 time)
{
    AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", pid);
    struct module *module =
        module_set_get(set, path, &(struct module_key){.generation = time, .kind = MODULE_JIT});
    module->label = strpool_printf(&set->strings, "[JIT] tid %d", pid);
    module->jit.pid = pid;
    return module;
}

struct module *module_set_for_ksymbol(struct module_set *set, const struct record_ksymbol *symbol)
{
    struct module_key key = {.generation = symbol->address, .kind = MODULE_KERNEL_PROGRAM};
    struct module *module = module_set_get(set, symbol->name, &key);
    if (address_is_wait_label(symbol->address))
        module->label = strpool_add(&set->strings, WAITING_MODULE);
    module->wait_code = symbol->wait_code;
    if (!module->loaded) {
        struct name_table *table = name_table_create();
        name_table_add_symbol(
            table,
            (struct symbol){.start = symbol->address, .size = symbol->size, .name = symbol->name});
        name_table_index(table);
        module->names = &table->provider;
        module->loaded = true;
    }
    return module;
}

static void label_with_folder(struct module_set *set, struct module *module)
{
    const char *start = path_base(module->path);
    start -= start > module->path;
    while (start > module->path && start[-1] != '/')
        start--;
    module->label = strpool_add(&set->strings, start);
}

/* Each part of a web application has its views.py. */
static void tell_apart(struct module_set *set, struct module *script)
{
    struct module *first = idmap_get(&set->scripts, (u64)script->label);
    if (!first) {
        idmap_set(&set->scripts, (u64)script->label, script);
        return;
    }
    label_with_folder(set, first);
    label_with_folder(set, script);
}

struct module *module_set_for_source(struct module_set *set, const char *path,
                                     enum language language)
{
    struct module_key key = {.generation = language, .kind = MODULE_INTERPRETED};
    struct module *module =
        module_set_get(set, *path ? path : language_facts(language)->module, &key);
    if (!module->language && *path != '<')
        tell_apart(set, module);
    module->language = language;
    return module;
}
