#include "binary/elf/plt.h"

#include "base/table.h"
#include "base/text.h"

/* The function whose address the loader puts in a GOT slot. */
struct slot {
    u64 key;
    const char *name;
};

struct plt_reader {
    struct elf_symbols *symbols;
    struct elf_file *file;
    GElf_Shdr got;
    TABLE(struct slot) slots;
    u64_vec slot_by_relocation;
    VEC(struct symbol) stubs;
};

bool plt_is_section(const char *name)
{
    return text_equal(name, ".plt") || text_starts(name, ".plt.") || text_equal(name, ".iplt");
}

static const char *dynamic_symbol_name(struct elf_file *file, size_t table, size_t index)
{
    Elf_Scn *section = elf_getscn(file->elf, table);
    GElf_Shdr header;
    GElf_Sym entry;
    if (!gelf_getshdr(section, &header) ||
        !gelf_getsym(elf_getdata(section, NULL), (int)index, &entry))
        return NULL;
    return elf_strptr(file->elf, header.sh_link, entry.st_name);
}

static bool is_in_got(const struct plt_reader *reader, u64 address)
{
    return address - reader->got.sh_addr < reader->got.sh_size;
}

/* An IFUNC's relocation gives only its resolver, which has the function's name. */
static const char *resolver_name(const struct plt_reader *reader, const GElf_Rela *relocation)
{
    u64 type = GELF_R_TYPE(relocation->r_info), address = (u64)relocation->r_addend;
    bool is_local_call = type == R_X86_64_RELATIVE && is_in_got(reader, relocation->r_offset);
    if (type != R_X86_64_IRELATIVE && type != R_AARCH64_IRELATIVE && !is_local_call)
        return NULL;
    const struct symbol *symbol = symtab_find(&reader->symbols->table, address, 0);
    return symbol && symbol->start == address ? symbol->name : NULL;
}

static void read_relocations(struct plt_reader *reader, struct elf_section section)
{
    Elf_Data *data = elf_section_data(section);
    bool numbered = text_equal(section.name, ".rela.plt");
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        size_t index = GELF_R_SYM(relocation.r_info);
        const char *name = index ? dynamic_symbol_name(reader->file, section.header.sh_link, index)
                                 : resolver_name(reader, &relocation);
        if (name && *name)
            table_get(&reader->slots, relocation.r_offset)->name = name;
        if (numbered)
            vec_push(&reader->slot_by_relocation, relocation.r_offset);
    }
}

static void name_stub(struct plt_reader *reader, struct plt_stub stub)
{
    if (!stub.slot && (u64)stub.relocation < reader->slot_by_relocation.count)
        stub.slot = reader->slot_by_relocation.items[stub.relocation];
    const struct slot *slot = table_find(&reader->slots, stub.slot);
    if (!slot)
        return;
    /* lld keeps only the resolver's own name, which in glibc has this ending. */
    size_t length = strlen(slot->name) - (text_ends(slot->name, "_ifunc") ? strlen("_ifunc") : 0);
    const char *name = arena_printf(&reader->symbols->names, "%.*s@plt", (int)length, slot->name);
    vec_push(&reader->stubs,
             (struct symbol){.start = stub.address, .size = stub.size, .name = name});
}

/* x86 stubs take 16 bytes, but for bare jumps, which some linkers pack into 8. */
static u64 usual_stub_size(const Elf_Data *data)
{
    const u8 *code = data->d_buf;
    bool packed = data->d_size >= 8 && memcmp(code, "\xff\x25", 2) == 0 &&
                  memcmp(code + 6, "\x66\x90", 2) == 0;
    return packed ? 8 : 16;
}

static void read_stubs(struct plt_reader *reader, struct elf_section section)
{
    const Elf_Data *data = elf_section_data(section);
    for (u64 at = 0; data && at < data->d_size;) {
        struct plt_stub stub = {section.header.sh_addr + at, usual_stub_size(data), 0, -1};
        if (reader->file->arch->read_plt_stub((const u8 *)data->d_buf + at, data->d_size - at,
                                              &stub))
            name_stub(reader, stub);
        at += stub.size;
    }
}

void plt_add_symbols(struct elf_symbols *symbols, struct elf_file *file)
{
    if (!file->arch)
        return;
    struct plt_reader reader = {
        .symbols = symbols, .file = file, .got = elf_file_section(file, ".got").header};
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
            read_relocations(&reader, section);
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if (plt_is_section(section.name))
            read_stubs(&reader, section);
    vec_each (slot, &reader.slots)
        if (is_in_got(&reader, slot->key))
            vec_push(&reader.stubs,
                     (struct symbol){.start = slot->key, .size = sizeof(u64), .name = slot->name});
    vec_each (stub, &reader.stubs) {
        stub->order = UINT32_MAX;
        vec_push(&symbols->table.symbols, *stub);
    }
    symtab_index(&symbols->table);
    table_deinit(&reader.slots);
    vec_deinit(&reader.slot_by_relocation);
    vec_deinit(&reader.stubs);
}
