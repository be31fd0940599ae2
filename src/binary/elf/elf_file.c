#include "binary/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static void read_segments(struct elf_file *file)
{
    size_t count = 0;
    GElf_Phdr segment;
    elf_getphdrnum(file->elf, &count);
    for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &segment); i++)
        vec_push(&file->segments, segment);
}

bool file_is_not_elf(int fd, const struct build_id *mapped)
{
    char magic[SELFMAG];
    return !mapped->size && pread(fd, magic, SELFMAG, 0) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) != 0;
}

struct elf_file *elf_file_open(int fd, const char *path)
{
    if (fd < 0)
        return NULL;
    struct elf_file *file = xzalloc(1, sizeof(*file));
    file->fd = fd;
    file->path = xstrdup(path);
    elf_version(EV_CURRENT);
    if (!file_identity_read(fd, &file->identity) ||
        !(file->elf = elf_begin(fd, ELF_C_READ, NULL)) || !gelf_getehdr(file->elf, &file->header)) {
        elf_file_close(file);
        return NULL;
    }
    if (file->header.e_ident[EI_CLASS] == ELFCLASS64)
        file->arch = arch_by_elf_machine(file->header.e_machine);
    read_segments(file);
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    file->identity.build_id = build_id_from(id, size > 0 ? (size_t)size : 0);
    return file;
}

struct elf_file *elf_file_from_bytes(const void *bytes, size_t size, const char *path)
{
    AUTO_CLOSE int fd = memfd_create("image", MFD_CLOEXEC);
    return fd >= 0 && file_write_all(fd, bytes, size) ? elf_file_open(fd_take(&fd), path) : NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->fd);
    vec_deinit(&file->segments);
    free(file->refused_debug_file);
    free(file->path);
    free(file);
}

bool elf_file_changed(const struct elf_file *file)
{
    struct file_identity now;
    return !file_identity_read(file->fd, &now) || !file_identity_unchanged(&file->identity, &now);
}

static bool lies_inside(const struct elf_file *file, u64 offset, u64 size)
{
    return offset <= file->identity.size && size <= file->identity.size - offset;
}

bool elf_file_is_damaged(const struct elf_file *file)
{
    const GElf_Ehdr *header = &file->header;
    if (!lies_inside(file, header->e_shoff, (u64)header->e_shnum * header->e_shentsize))
        return true;
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if (!*section.name || !lies_inside(file, section.header.sh_offset, section.header.sh_size))
            return true;
    return false;
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    while ((section->handle = elf_nextscn(file->elf, section->handle))) {
        if (!gelf_getshdr(section->handle, &section->header) ||
            section->header.sh_type == SHT_NOBITS || section->header.sh_type == SHT_NULL)
            continue;
        const char *name = elf_strptr(file->elf, names, section->header.sh_name);
        section->name = name ? name : "";
        return true;
    }
    return false;
}

struct elf_section elf_file_section(const struct elf_file *file, const char *name)
{
    struct elf_section section = {0};
    while (file && elf_file_next_section(file, &section) && !text_equal(section.name, name))
        continue;
    return section;
}

Elf_Data *elf_section_data(struct elf_section section)
{
    Elf_Data *data = section.handle ? elf_getdata(section.handle, NULL) : NULL;
    return data && data->d_buf && data->d_size ? data : NULL;
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, u32 type)
{
    vec_each (segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

bool elf_file_address_of(const struct elf_file *file, u64 offset, u64 *address)
{
    vec_each (segment, &file->segments) {
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

/* Returns the bytes left in the segment from `address` on. */
static u64 locate(const struct elf_file *file, u64 address, u64 *offset)
{
    vec_each (segment, &file->segments) {
        u64 inside = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && inside < segment->p_filesz) {
            *offset = segment->p_offset + inside;
            return segment->p_filesz - inside;
        }
    }
    return 0;
}

bool elf_file_offset_of(const struct elf_file *file, u64 address, u64 *offset)
{
    return locate(file, address, offset) != 0;
}

bool elf_file_has_code_at(const struct elf_file *file, u64 address)
{
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_flags & PF_X;
    return false;
}

Elf_Data *elf_file_data_at(const struct elf_file *file, u64 address, u64 size, Elf_Type type)
{
    u64 offset = 0, left = locate(file, address, &offset);
    return left && size ? elf_getdata_rawchunk(file->elf, (i64)offset, MIN(size, left), type)
                        : NULL;
}

static size_t read_code(void *context, u64 address, u8 *bytes, size_t size)
{
    const struct elf_file *file = context;
    u64 offset = 0, left = locate(file, address, &offset);
    return file_read_at(file->fd, bytes, MIN(size, left), offset);
}

struct code_reader elf_file_code(struct elf_file *file)
{
    return (struct code_reader){read_code, file};
}
