/* A small ELF file that holds one function, for tools that take names only from files. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"
#include "binary/name_table.h"

/* Where the function's code lies in the file, and its address there. */
#define FUNCTION_ELF_TEXT 0x100

struct function_line {
    u64 offset;       /* it holds from here to the next */
    const char *file; /* NULL if unknown */
    u32 line;
};

struct function_elf {
    u16 machine;
    const char *name;
    buffer code;
    struct unwind_tables tables; /* may be empty */
    VEC(struct function_line) lines;
};

/* Appends the file, and returns the build id that it has been given. */
struct build_id function_elf_write(buffer *bytes, const struct function_elf *function);
