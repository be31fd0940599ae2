#include "binary/elf/inflate.h"

#include <libdeflate.h>
#include <stdatomic.h>
#include <zstd.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/task.h"

#define COMPRESSION_ZSTD 2
/* Deflate cannot do better than this, and real DWARF comes nowhere near. */
#define MAX_RATIO 1032
#define WORTH_A_THREAD MIB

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

/* A section, and where it goes in the image. */
struct piece {
    const GElf_Shdr *header;
    Elf64_Chdr compression;
    size_t at;
};

struct inflation {
    const struct elf_file *file;
    VEC(struct piece) pieces;
    u8 *image;
    atomic_size_t next;
    atomic_bool has_failed;
};

static bool measure(const struct elf_file *file, struct piece *piece)
{
    const GElf_Shdr *header = piece->header;
    piece->compression.ch_size = header->sh_size;
    return header->sh_size <= file->identity.size &&
           (!(header->sh_flags & SHF_COMPRESSED) ||
            (header->sh_size >= sizeof(Elf64_Chdr) &&
             file_read_at(file->fd, &piece->compression, sizeof(Elf64_Chdr), header->sh_offset) ==
                 sizeof(Elf64_Chdr) &&
             piece->compression.ch_size / MAX_RATIO < header->sh_size &&
             piece->compression.ch_size <= LARGEST_DEBUG_SECTION));
}

static bool fill(const struct inflation *inflation, const struct piece *piece)
{
    size_t size = piece->header->sh_size;
    u8 *plain = inflation->image + piece->at;
    AUTO_FREE u8 *packed = piece->header->sh_flags & SHF_COMPRESSED ? xalloc(size) : NULL;
    return file_read_at(inflation->file->fd, packed ? packed : plain, size,
                        piece->header->sh_offset) == size &&
           (!packed || unpack(piece->compression.ch_type, packed + sizeof(Elf64_Chdr),
                              size - sizeof(Elf64_Chdr), plain, piece->compression.ch_size));
}

static void *fill_pieces(void *argument)
{
    struct inflation *inflation = argument;
    for (size_t i; (i = inflation->next++) < inflation->pieces.count;)
        if (!fill(inflation, &inflation->pieces.items[i]))
            inflation->has_failed = true;
    return NULL;
}

/* Appends the sections' contents, on two threads, and their headers and names. */
static bool append_contents(const struct elf_file *file, const section_list *sections,
                            buffer *image, buffer *headers, buffer *names)
{
    struct inflation inflation = {.file = file};
    struct task helper = {0};
    size_t size = 0;
    vec_each (section, sections) {
        struct piece piece = {.header = &section->header, .at = size};
        inflation.has_failed |= !measure(file, &piece);
        Elf64_Shdr header = {.sh_name = (u32)names->count,
                             .sh_type = SHT_PROGBITS,
                             .sh_offset = image->count + size,
                             .sh_size = piece.compression.ch_size};
        buffer_string(names, section->name);
        buffer_put(headers, &header, sizeof(header));
        vec_push(&inflation.pieces, piece);
        size += piece.compression.ch_size;
    }
    if (!inflation.has_failed) {
        vec_reserve(image, size + names->count + headers->count + 2 * sizeof(Elf64_Shdr));
        inflation.image = buffer_append(image, size);
        if (size > WORTH_A_THREAD)
            task_start(&helper, fill_pieces, &inflation);
        fill_pieces(&inflation);
        task_finish(&helper, NULL, NULL);
    }
    vec_deinit(&inflation.pieces);
    return !inflation.has_failed;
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
    if (!append_contents(file, sections, image, &headers, &names))
        return false;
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
