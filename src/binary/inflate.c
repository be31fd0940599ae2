#include "binary/inflate.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/file.h"

#define COMPRESSION_ZSTD 2
/* Deflate cannot do better than this, and real DWARF comes nowhere near. */
#define MAX_RATIO 1032

static bool unpack(u32 type, const u8 *packed, size_t packed_size, u8 *plain, size_t size)
{
    if (type == COMPRESSION_ZSTD)
        return ZSTD_decompress(plain, size, packed, packed_size) == size;
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    bool ok = state && type == ELFCOMPRESS_ZLIB &&
              libdeflate_zlib_decompress(state, packed, packed_size, plain, size, NULL) == 0;
    libdeflate_free_decompressor(state);
    return ok;
}

static bool append_contents(const struct elf_file *file, const GElf_Shdr *header, buffer *image)
{
    Elf64_Chdr compression;
    size_t size = header->sh_size;
    if (size > file->identity.size)
        return false;
    if (!(header->sh_flags & SHF_COMPRESSED))
        return file_read_at(file->fd, buffer_append(image, size), size, header->sh_offset) == size;
    AUTO_FREE u8 *packed = xalloc(size);
    if (size < sizeof(compression) ||
        file_read_at(file->fd, packed, size, header->sh_offset) != size)
        return false;
    memcpy(&compression, packed, sizeof(compression));
    return compression.ch_size / MAX_RATIO < size &&
           unpack(compression.ch_type, packed + sizeof(compression), size - sizeof(compression),
                  buffer_append(image, compression.ch_size), compression.ch_size);
}

bool inflate_sections(const struct elf_file *file, const section_list *sections, buffer *image)
{
    AUTO_BUFFER headers = {0}, names = {0};
    Elf64_Ehdr top = file->header;
    if (!file->arch || top.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    buffer_fill(image, 0, sizeof(top));
    buffer_fill(&headers, 0, sizeof(Elf64_Shdr));
    buffer_u8(&names, 0);
    vec_each (section, sections) {
        Elf64_Shdr header = {
            .sh_name = (u32)names.count, .sh_type = SHT_PROGBITS, .sh_offset = image->count};
        if (!append_contents(file, &section->header, image))
            return false;
        header.sh_size = image->count - header.sh_offset;
        buffer_string(&names, section->name);
        buffer_put(&headers, &header, sizeof(header));
    }
    Elf64_Shdr table = {.sh_type = SHT_STRTAB, .sh_offset = image->count, .sh_size = names.count};
    buffer_put(&headers, &table, sizeof(table));
    buffer_put(image, names.items, names.count);
    buffer_align(image, 0, sizeof(u64));
    top.e_phoff = top.e_phnum = 0;
    top.e_shoff = image->count;
    top.e_shstrndx = (u16)(sections->count + 1);
    top.e_shnum = top.e_shstrndx + 1;
    buffer_put(image, headers.items, headers.count);
    memcpy(image->items, &top, sizeof(top));
    return true;
}
