#include "capture/process/process_memory.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/cursor.h"
#include "base/file.h"
#include "capture/process/proc.h"

#define MAX_FILE_SIZE (1024 * MIB)

typedef VEC(struct record_mmap) mapping_list;

size_t process_memory_read(i32 tid, u64 address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    ssize_t done = process_vm_readv(tid, &here, 1, &there, 1, 0);
    return done > 0 ? (size_t)done : 0;
}

bool process_memory_is_refused(i32 tid)
{
    u8 byte;
    return !process_memory_read(tid, 0, &byte, 1) && errno == EPERM;
}

/* The mappings of the one loaded copy of a file that holds `address`. Their paths are not kept. */
static void list_mappings(i32 tid, u64 address, mapping_list *found)
{
    struct proc_maps maps;
    bool has_address = false;
    if (!proc_maps_open(&maps, tid))
        return;
    for (struct record_mmap map; proc_maps_next(&maps, &map);) {
        if (!map.inode)
            continue;
        if (found->count && found->items[0].inode != map.inode) {
            if (has_address)
                break;
            found->count = 0;
        }
        has_address |= address - map.start < map.size;
        vec_push(found, map);
    }
    found->count = has_address ? found->count : 0;
    free(maps.text);
}

/* The loader has added the load address to the pointers in the dynamic segment. */
static void undo_relocation(buffer *image, const Elf64_Phdr *dynamic, u64 base)
{
    Elf64_Dyn entry;
    struct cursor entries =
        cursor_from(cursor_over(image->items, image->count, false), dynamic->p_offset);
    for (u8 *at; (at = (u8 *)cursor_bytes(&entries, sizeof(entry)));) {
        memcpy(&entry, at, sizeof(entry));
        if (entry.d_tag == DT_NULL)
            break;
        entry.d_un.d_ptr -= entry.d_un.d_ptr >= base ? base : 0;
        memcpy(at, &entry, sizeof(entry));
    }
}

static bool repair_headers(buffer *image, u64 base)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (image->count < sizeof(header) || memcmp(image->items, ELFMAG, SELFMAG) != 0 ||
        image->items[EI_CLASS] != ELFCLASS64)
        return false;
    memcpy(&header, image->items, sizeof(header));
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0; /* sections are never loaded */
    memcpy(image->items, &header, sizeof(header));
    struct cursor segments =
        cursor_from(cursor_over(image->items, image->count, false), header.e_phoff);
    const u8 *at;
    for (size_t i = 0; i < header.e_phnum && (at = cursor_bytes(&segments, sizeof(segment))); i++) {
        memcpy(&segment, at, sizeof(segment));
        if (segment.p_type == PT_DYNAMIC && header.e_type == ET_DYN)
            undo_relocation(image, &segment, base);
    }
    return true;
}

int process_memory_rebuild_file(i32 tid, u64 address)
{
    mapping_list mappings = {0};
    AUTO_BUFFER image = {0};
    list_mappings(tid, address, &mappings);
    vec_each (map, &mappings) {
        if (!(map->protection & PROT_READ) || map->offset + map->size > MAX_FILE_SIZE)
            continue;
        vec_extend_to(&image, map->offset + map->size);
        process_memory_read(tid, map->start, image.items + map->offset, map->size);
    }
    bool is_elf = mappings.count && repair_headers(&image, mappings.items[0].start);
    vec_deinit(&mappings);
    AUTO_CLOSE int fd = is_elf ? memfd_create("rebuilt", MFD_CLOEXEC) : -1;
    return fd >= 0 && file_write_all(fd, image.items, image.count) ? fd_take(&fd) : -1;
}
