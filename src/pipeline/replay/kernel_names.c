#include "pipeline/replay/kernel_names.h"

#include "base/text.h"
#include "binary/kernel/kallsyms_copy.h"
#include "pipeline/replay/origin.h"

static const struct kallsyms *read_once(struct symbol_list *list, const char *path)
{
    if (!list->tried && path)
        kallsyms_load(&list->symbols, path);
    list->tried = true;
    return list->symbols.table.symbols.count ? &list->symbols : NULL;
}

/* The kernel lies elsewhere after each boot. */
static u64 shift_of(const struct machine *machine, const struct kallsyms *symbols)
{
    if (!machine->kernel_reference)
        return 0;
    u64 reference =
        text_equal(machine->kernel_reference_name, "_text") ? symbols->text_start : symbols->stext;
    return reference ? reference - machine->kernel_reference : 0;
}

static bool is_still_loaded(const struct module *module)
{
    kernel_modules loaded = {0};
    bool found = false;
    kernel_modules_read(&loaded);
    vec_each (candidate, &loaded) {
        AUTO_FREE char *label = xasprintf("[%s]", candidate->name);
        found |= candidate->start == module->key.generation && text_equal(label, module->label);
    }
    vec_deinit(&loaded);
    return found;
}

/* It is much quicker to read than the kernel's list, but may be from an earlier boot, so it serves
 * only for the kernel proper. */
static struct name_provider *open_perfs_copy(const struct kernel_names *names,
                                             const struct module *module)
{
    const struct machine *machine = names->machine;
    AUTO_FREE char *path = binary_cache_path(names->search, &module->identity.build_id, "kallsyms");
    if (!path || module != machine->kernel.module || !machine->kernel_reference ||
        names->given_path || names->recording->format_version)
        return NULL;
    return kallsyms_copy_open(path, machine->kernel_reference_name, machine->kernel_reference);
}

static const struct kallsyms *find_symbols(struct kernel_names *names, struct module *module)
{
    const struct module *kernel = names->machine->kernel.module;
    module->problem = "the file given with --kallsyms has no addresses";
    if (names->given_path)
        return read_once(&names->copy, names->given_path);
    module->problem = "kernel addresses were hidden from the recorder by kernel.kptr_restrict";
    if (!kernel || !names->machine->kernel_reference)
        return NULL;
    struct build_id running = kernel_build_id();
    module->problem = "it is not the kernel that runs here. Give a copy of the recorded machine's "
                      "/proc/kallsyms with --kallsyms FILE.";
    if (!origin_is_this_kernel(&names->recording->host, &kernel->identity.build_id, &running))
        return NULL;
    module->problem = "kernel addresses are hidden from you by kernel.kptr_restrict or "
                      "kernel.perf_event_paranoid. Run with sudo, or give --kallsyms FILE.";
    return read_once(&names->live, kernel_text_address() ? KALLSYMS_LIVE : NULL);
}

void kernel_names_load(struct kernel_names *names, struct module *module)
{
    if ((module->names = open_perfs_copy(names, module)))
        return;
    const struct kallsyms *symbols = find_symbols(names, module);
    if (!symbols)
        return;
    u64 shift = shift_of(names->machine, symbols);
    module->problem = "it has been reloaded, or the machine has restarted, since the recording";
    if (module->key.kind == MODULE_KERNEL_MODULE &&
        (shift || !(names->given_path || is_still_loaded(module))))
        return;
    module->problem = NULL;
    module->names = kallsyms_provider_create(symbols, shift);
}

void kernel_names_init(struct kernel_names *names, const struct machine *machine,
                       const struct recording *recording, const struct debug_search *search,
                       const char *given_path)
{
    *names = (struct kernel_names){
        .machine = machine, .recording = recording, .search = search, .given_path = given_path};
}

void kernel_names_deinit(struct kernel_names *names)
{
    kallsyms_deinit(&names->copy.symbols);
    kallsyms_deinit(&names->live.symbols);
}
