/*
 * To get huge pages, some programs copy their own code into other memory and map that where the
 * code was. Nothing in the new mapping says so. It is given back to its file, but only after the
 * two have been compared.
 */
#pragma once

#include "binary/elf/elf_file.h"
#include "event/record.h"

enum text_verdict {
    TEXT_IS_SAME,
    TEXT_DIFFERS,
    TEXT_IS_UNREADABLE,
};

/* Whether it maps code in memory that could hold such a copy: anonymous, a memfd or hugetlbfs. */
bool moved_text_may_be(const struct record *record);

/*
 * `original` says where `file` had its code. If `copy` has the same, it becomes the part of
 * `original` that it covers. With `may_wait`, a copy that is still being made is waited for.
 */
enum text_verdict moved_text_restore(i32 tid, struct record_mmap *copy,
                                     const struct record_mmap *original,
                                     const struct elf_file *file, bool may_wait);

/* For a process whose earlier maps nobody saw. Set `tid`, and leave the rest zero. */
struct text_finder {
    i32 tid;
    struct elf_file *file; /* the last that was found */
    struct record_mmap original;
    struct elf_file *program;
    struct record_mmap program_text;
    bool has_sought_program;
};

/* The same, trying the files that are mapped on either side, which may be NULL, and the program. */
void text_finder_restore(struct text_finder *finder, struct record_mmap *copy,
                         const struct record_mmap *below, const struct record_mmap *above);
/* A restored map's path lasts until then, or as long as that of its neighbour. */
void text_finder_deinit(struct text_finder *finder);
