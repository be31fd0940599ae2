#include "binary/kernel/kernel_code.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/image.h"

struct kernel_code {
    struct name_provider provider;
    struct module *module;
    struct image *vmlinux; /* may be NULL */
    u64 shift;             /* from a sampled address to the file's */
    int kcore;
    bool gives_names;
};

static bool provide_symbol(struct name_provider *self, u64 offset, u64 time, struct symbol *symbol)
{
    const struct kernel_code *kernel = (struct kernel_code *)self;
    if (!kernel->gives_names)
        return module_symbol(kernel->module, offset, time, symbol);
    const struct symbol *found = image_find_symbol(kernel->vmlinux, offset + kernel->shift);
    if (found) {
        *symbol = *found;
        symbol->start -= kernel->shift;
    }
    return found != NULL;
}

static void provide_source(struct name_provider *self, u64 address, u64 time, source_frames *frames)
{
    const struct kernel_code *kernel = (struct kernel_code *)self;
    u64 offset;
    if (kernel->vmlinux &&
        elf_file_offset_of(kernel->vmlinux->file, address + kernel->shift, &offset))
        kernel->vmlinux->provider.ops->source(&kernel->vmlinux->provider, offset, time, frames);
}

/* kcore is as large as the address space, so only its program headers are read. */
static bool read_kcore(int fd, const struct symbol *symbol, u8 *bytes)
{
    Elf64_Ehdr header;
    Elf64_Phdr part;
    if (file_read_at(fd, &header, sizeof(header), 0) != sizeof(header))
        return false;
    for (u64 i = 0; i < header.e_phnum; i++)
        if (file_read_at(fd, &part, sizeof(part), header.e_phoff + i * sizeof(part)) &&
            part.p_type == PT_LOAD && symbol->start - part.p_vaddr < part.p_filesz)
            return file_read_at(fd, bytes, symbol->size,
                                symbol->start - part.p_vaddr + part.p_offset) == symbol->size;
    return false;
}

/* The running kernel comes first, as it has patched its own code. */
static bool provide_code(struct name_provider *self, const struct symbol *symbol, u8 *bytes)
{
    const struct kernel_code *kernel = (struct kernel_code *)self;
    u64 offset;
    return read_kcore(kernel->kcore, symbol, bytes) ||
           (kernel->vmlinux &&
            elf_file_offset_of(kernel->vmlinux->file, symbol->start + kernel->shift, &offset) &&
            file_read_at(kernel->vmlinux->file->fd, bytes, symbol->size, offset) == symbol->size);
}

static void destroy_provider(struct name_provider *self)
{
    struct kernel_code *kernel = (struct kernel_code *)self;
    image_destroy(kernel->vmlinux);
    fd_close(&kernel->kcore);
    free(kernel);
}

/* The user vouches for a file that they name, unless its build id says otherwise. */
static struct elf_file *open_vmlinux(const struct module *module, const char *path, bool is_given,
                                     const struct diag *diag)
{
    const struct build_id *id = &module->identity.build_id;
    struct elf_file *file = elf_file_open(file_open_confined(ROOT_OWN, path), path);
    if (file && (id->size ? build_id_equal(id, &file->identity.build_id) : is_given))
        return file;
    if (is_given)
        diag_warn(diag, "%s is not used: %s", path,
                  file ? "its build id is not the recorded kernel's" : "it cannot be read as ELF");
    elf_file_close(file);
    return NULL;
}

static struct elf_file *find_vmlinux(const struct module *module,
                                     const struct kernel_origin *origin,
                                     const struct debug_search *search)
{
    static const char *const places[][2] = {{"/usr/lib/debug/boot/vmlinux-", ""},
                                            {"/usr/lib/debug/lib/modules/", "/vmlinux"},
                                            {"/lib/modules/", "/build/vmlinux"},
                                            {"/boot/vmlinux-", ""}};
    if (origin->vmlinux)
        return open_vmlinux(module, origin->vmlinux, true, search->diag);
    for (size_t i = 0; origin->release && i < ARRAY_SIZE(places); i++) {
        AUTO_FREE char *path = xasprintf("%s%s%s%s", search->symfs ? search->symfs : "",
                                         places[i][0], origin->release, places[i][1]);
        struct elf_file *file = open_vmlinux(module, path, false, search->diag);
        if (file)
            return file;
    }
    return NULL;
}

static bool find_shift(struct kernel_code *kernel, const struct kernel_origin *origin)
{
    struct elf_file *file = kernel->vmlinux->file;
    struct elf_section table = elf_file_section(file, ".symtab");
    Elf_Data *data = elf_section_data(table);
    GElf_Sym entry;
    for (int i = 0; data && origin->reference && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(file->elf, table.header.sh_link, entry.st_name);
        kernel->shift = entry.st_value - origin->reference;
        if (name && text_equal(name, origin->reference_name))
            return true;
    }
    return false;
}

struct name_provider *kernel_code_create(struct module *module, const struct kernel_origin *origin,
                                         const struct debug_search *search)
{
    static const struct name_provider_ops ops = {provide_symbol, provide_source, provide_code,
                                                 destroy_provider};
    struct kernel_code kernel = {
        .provider.ops = &ops, .module = module, .kcore = -1, .gives_names = origin->gives_names};
    struct elf_file *file =
        module->key.kind == MODULE_KERNEL ? find_vmlinux(module, origin, search) : NULL;
    if (file)
        kernel.vmlinux = image_create((struct search_site){search, ROOT_OWN}, file, NULL);
    if (kernel.vmlinux && !find_shift(&kernel, origin)) {
        diag_warn(search->diag, "%s is not used: nothing shows where it was loaded", file->path);
        image_destroy(TAKE(kernel.vmlinux));
    }
    if (origin->gives_names && !kernel.vmlinux)
        return NULL;
    if (origin->is_running)
        kernel.kcore = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    return kernel.vmlinux || kernel.kcore >= 0 ? xclone(&kernel, sizeof(kernel)) : NULL;
}
