/* The USDT markers of a file: places that its authors have prepared for probes, listed in notes. */
#pragma once

#include "binary/elf/elf_file.h"

#define MARKER_PREFIX "sdt_"

struct marker {
    char *name;           /* "sdt_PROVIDER:NAME"; several sites may have the same */
    const char *operands; /* as the assembler had them, such as "-4@%edi 8@16(%rsp)" */
    u64 address, offset;
    u64 semaphore; /* the offset of a count that the program tests before the marker; or 0 */
};

typedef VEC(struct marker) marker_list;

/* Appends them. They point into the file. */
void markers_read(const struct elf_file *file, marker_list *markers);
void markers_deinit(marker_list *markers);
