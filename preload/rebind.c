#include "rebind.h"

#include <sys/auxv.h>
#include <sys/syscall.h>

#include "next.h"

struct work {
    const struct rebinding *rebindings;
    size_t count;
    uintptr_t lowest, highest; /* of the functions */
    uintptr_t page_size;
    const struct dl_phdr_info *info; /* of the present object */
    uintptr_t open_page;             /* which has been made writable; or 0 */
    int open_protection;             /* that it had */
    bool has_failed;
};

static const struct link_map *object_of(const struct dl_phdr_info *info)
{
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++)
        for (const struct link_map *object = objects_first();
             object && segment->p_type == PT_DYNAMIC; object = object->l_next)
            if ((uintptr_t)object->l_ld == info->dlpi_addr + segment->p_vaddr)
                return object;
    return NULL;
}

static int protection_at(const struct work *work, uintptr_t page)
{
    const struct dl_phdr_info *info = work->info;
    int protection = PROT_NONE;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (page + work->page_size <= start || page >= end)
            continue;
        if (segment->p_type == PT_GNU_RELRO && page + work->page_size <= end)
            return PROT_READ;
        if (segment->p_type == PT_LOAD)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void close_page(struct work *work)
{
    if (work->open_page)
        next.syscall(SYS_mprotect, work->open_page, work->page_size, work->open_protection);
    work->open_page = 0;
}

static void write_word(struct work *work, uintptr_t *word, uintptr_t value)
{
    uintptr_t page = (uintptr_t)word & -work->page_size;
    int protection = protection_at(work, page);
    if (page != work->open_page && !(protection & PROT_WRITE)) {
        close_page(work);
        if (next.syscall(SYS_mprotect, page, work->page_size, protection | PROT_WRITE) != 0) {
            work->has_failed = true;
            return;
        }
        work->open_page = page;
        work->open_protection = protection;
    }
    *word = value;
}

static void rebind_slot(struct work *work, uintptr_t *slot)
{
    if ((uintptr_t)slot % sizeof(*slot) || *slot < work->lowest || *slot > work->highest)
        return;
    for (size_t i = 0; i < work->count; i++) {
        if (*slot == work->rebindings[i].function) {
            write_word(work, slot, work->rebindings[i].wrapper);
            return;
        }
    }
}

/* The first `skipped` name no symbol. */
static void rebind_slots(struct work *work, const struct link_map *object, int table_tag,
                         int size_tag, size_t skipped)
{
    const Elf64_Rela *relocations = object_table(object, table_tag);
    size_t count = relocations ? object_value(object, size_tag) / sizeof(*relocations) : 0;
    const Elf64_Sym *symbols = object_table(object, DT_SYMTAB);
    for (size_t i = skipped; i < count; i++) {
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        /* A variable that the program has copied may be smaller than a slot. */
        if (symbol && ELF64_ST_TYPE(symbols[symbol].st_info) != STT_OBJECT)
            rebind_slot(work, (uintptr_t *)(object->l_addr + relocations[i].r_offset));
    }
}

static int rebind_object(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct work *work = context;
    const struct link_map *object = object_of(info);
    if (!object || object == objects_own())
        return 0;
    work->info = info;
    for (size_t i = 0; i < work->count; i++)
        if (work->rebindings[i].object == object)
            write_word(work, &work->rebindings[i].symbol->st_value,
                       work->rebindings[i].wrapper - object->l_addr);
    rebind_slots(work, object, DT_RELA, DT_RELASZ, object_value(object, DT_RELACOUNT));
    rebind_slots(work, object, DT_JMPREL, DT_PLTRELSZ, 0);
    close_page(work);
    return 0;
}

bool rebind(const struct rebinding *rebindings, size_t count)
{
    struct work work = {.rebindings = rebindings,
                        .count = count,
                        .lowest = UINTPTR_MAX,
                        .page_size = getauxval(AT_PAGESZ)};
    for (size_t i = 0; i < count; i++) {
        work.lowest = MIN(work.lowest, rebindings[i].function);
        work.highest = MAX(work.highest, rebindings[i].function);
    }
    next.dl_iterate_phdr(rebind_object, &work);
    return !work.has_failed;
}

struct range_search {
    const struct link_map *object;
    struct heap_range range;
};

static int measure_object(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct range_search *search = context;
    struct heap_range *range = &search->range;
    if (info->dlpi_addr != search->object->l_addr)
        return 0;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        range->start = range->size ? range->start : info->dlpi_addr + segment->p_vaddr;
        range->size = info->dlpi_addr + segment->p_vaddr + segment->p_memsz - range->start;
    }
    return 1;
}

struct heap_range rebind_range_of(const struct link_map *object)
{
    struct range_search search = {.object = object};
    next.dl_iterate_phdr(measure_object, &search);
    return search.range;
}
