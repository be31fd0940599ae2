#include "capture/process/moved_text.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/process/proc.h"
#include "capture/process/process_memory.h"
#include "machine/module_set.h"

#define BLOCK_SIZE (64 * KIB)
/* Of more code than this, blocks are compared at even distances: samples wait meanwhile. */
#define MOST_COMPARED (32 * MIB)
#define LONGEST_WAIT_FOR_BLOCK (30 * MILLISECOND)
#define PAGE_IS_PRESENT_OR_SWAPPED (BIT(63) | BIT(62))

struct file_span {
    u64 offset, size;
};

bool moved_text_may_be(const struct record *record)
{
    const char *path = record->mmap.path;
    enum module_kind kind = mmap_module_kind(record);
    return (record->mmap.protection & PROT_EXEC) &&
           (kind == MODULE_JIT ||
            (kind == MODULE_FILE && (text_ends(path, PROC_DELETED) || strstr(path, "huge"))));
}

/* Where its functions are in the file. A copy may lack the padding and the data around them. */
static struct file_span text_of(const struct elf_file *file)
{
    struct elf_section text = elf_file_section(file, ".text");
    if (text.handle)
        return (struct file_span){text.header.sh_offset, text.header.sh_size};
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            return (struct file_span){segment->p_offset, segment->p_filesz};
    return (struct file_span){0};
}

struct comparison {
    i32 tid;
    int file, page_map; /* the second is -1 unless the copy may be unfinished */
    u8 expected[BLOCK_SIZE], found[BLOCK_SIZE];
};

/* Reading a page before its first write would cost the program the huge page that it wants there.
 */
static bool is_written(const struct comparison *comparison, u64 address, size_t size)
{
    u64 page = (u64)getpagesize(), entry;
    for (u64 at = address / page; comparison->page_map >= 0 && at * page < address + size; at++)
        if (file_read_at(comparison->page_map, &entry, sizeof(entry), at * sizeof(entry)) &&
            !(entry & PAGE_IS_PRESENT_OR_SWAPPED))
            return false;
    return true;
}

static enum text_verdict compare_block(struct comparison *comparison, u64 address, u64 offset,
                                       size_t size)
{
    if (!is_written(comparison, address, size))
        return TEXT_DIFFERS;
    if (file_read_at(comparison->file, comparison->expected, size, offset) != size ||
        process_memory_read(comparison->tid, address, comparison->found, size) != size)
        return TEXT_IS_UNREADABLE;
    return memcmp(comparison->expected, comparison->found, size) ? TEXT_DIFFERS : TEXT_IS_SAME;
}

static enum text_verdict compare_span(struct comparison *comparison, u64 address,
                                      struct file_span span, bool may_wait)
{
    u64 stride = BLOCK_SIZE * (1 + span.size / MOST_COMPARED);
    enum text_verdict verdict = TEXT_IS_SAME;
    for (u64 at = 0; at < span.size && verdict == TEXT_IS_SAME; at += stride) {
        u64 deadline = clock_now() + (may_wait ? LONGEST_WAIT_FOR_BLOCK : 0);
        while ((verdict = compare_block(comparison, address + at, span.offset + at,
                                        MIN(BLOCK_SIZE, span.size - at))) == TEXT_DIFFERS &&
               clock_now() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    return verdict;
}

enum text_verdict moved_text_restore(i32 tid, struct record_mmap *copy,
                                     const struct record_mmap *original,
                                     const struct elf_file *file, bool may_wait)
{
    u64 start = MAX(copy->start, original->start);
    u64 end = MIN(copy->start + copy->size, original->start + original->size);
    if (start >= end)
        return TEXT_DIFFERS;
    struct file_span text = text_of(file);
    u64 offset = original->offset + (start - original->start), from = MAX(offset, text.offset);
    u64 to = MIN(offset + (end - start), text.offset + text.size);
    if (from >= to)
        return TEXT_DIFFERS;
    bool is_writable = copy->protection & PROT_WRITE;
    AUTO_FREE char *path = xasprintf("/proc/%d/pagemap", tid);
    AUTO_CLOSE int page_map =
        is_writable && !(copy->flags & MAP_SHARED) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    AUTO_FREE struct comparison *comparison = xalloc(sizeof(*comparison));
    comparison->tid = tid;
    comparison->file = file->fd;
    comparison->page_map = page_map;
    enum text_verdict verdict =
        compare_span(comparison, start + (from - offset), (struct file_span){from, to - from},
                     may_wait && is_writable);
    if (verdict != TEXT_IS_SAME)
        return verdict;
    *copy = *original;
    copy->start = start;
    copy->size = end - start;
    copy->offset = offset;
    return verdict;
}

/* Sets where the loader put the file's code, if it added `bias` to the file's addresses. */
static void place_text(struct record_mmap *map, const struct elf_file *file, u64 bias)
{
    u64 page = (u64)getpagesize(), text = text_of(file).offset;
    map->size = 0;
    map->protection = PROT_READ | PROT_EXEC;
    vec_each (segment, &file->segments) {
        if (segment->p_type != PT_LOAD || text - segment->p_offset >= segment->p_filesz)
            continue;
        u64 before = segment->p_vaddr % page;
        map->start = bias + segment->p_vaddr - before;
        map->offset = segment->p_offset - before;
        map->size = (before + segment->p_filesz + page - 1) / page * page;
    }
}

/* Segments can share a page of the file, so each that may be the neighbour's is tried. */
static bool try_neighbour(struct text_finder *finder, struct record_mmap *copy,
                          const struct record_mmap *neighbour)
{
    if (!neighbour || !neighbour->inode || neighbour->inode == copy->inode)
        return false;
    AUTO_FREE char *root_path = xasprintf("/proc/%d/root", finder->tid);
    AUTO_CLOSE int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct elf_file *file =
        root < 0 ? NULL : elf_file_open(file_open_confined(root, neighbour->path), neighbour->path);
    struct record_mmap original = *neighbour;
    for (size_t i = 0; file && i < file->segments.count; i++) {
        const GElf_Phdr *segment = &file->segments.items[i];
        if (segment->p_type != PT_LOAD ||
            neighbour->offset + neighbour->size <= segment->p_offset ||
            neighbour->offset >= segment->p_offset + segment->p_filesz)
            continue;
        place_text(&original, file,
                   neighbour->start - neighbour->offset + segment->p_offset - segment->p_vaddr);
        if (moved_text_restore(finder->tid, copy, &original, file, false) == TEXT_IS_SAME) {
            elf_file_close(finder->file);
            finder->file = file;
            finder->original = original;
            return true;
        }
    }
    elf_file_close(file);
    return false;
}

/* A program that has moved its data too has no mapping left that names it. */
static void open_program(struct text_finder *finder)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", finder->tid);
    char path[PATH_MAX] = "";
    struct stat status;
    finder->has_sought_program = true;
    if (readlink(link, path, sizeof(path) - 1) <= 0 || stat(link, &status) != 0 ||
        !(finder->program = elf_file_open(file_open_confined(ROOT_OWN, link), path)))
        return;
    finder->program_text = (struct record_mmap){.major = major(status.st_dev),
                                                .minor = minor(status.st_dev),
                                                .inode = status.st_ino,
                                                .flags = MAP_PRIVATE,
                                                .path = finder->program->path};
    place_text(&finder->program_text, finder->program,
               proc_read_auxiliary(finder->tid, AT_ENTRY) - finder->program->header.e_entry);
}

void text_finder_restore(struct text_finder *finder, struct record_mmap *copy,
                         const struct record_mmap *below, const struct record_mmap *above)
{
    if ((finder->file && moved_text_restore(finder->tid, copy, &finder->original, finder->file,
                                            false) == TEXT_IS_SAME) ||
        try_neighbour(finder, copy, below) || try_neighbour(finder, copy, above))
        return;
    if (!finder->has_sought_program)
        open_program(finder);
    if (finder->program && !inodes_match(finder->program_text.inode, copy->inode))
        moved_text_restore(finder->tid, copy, &finder->program_text, finder->program, false);
}

void text_finder_deinit(struct text_finder *finder)
{
    elf_file_close(finder->file);
    elf_file_close(finder->program);
}
