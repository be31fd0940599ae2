/*
 * One ELF file. Its sections are read into memory when first asked for and never mapped, because
 * a mapping of a file that someone overwrites raises SIGBUS.
 */
#pragma once

#include <gelf.h>

#include "arch/arch.h"
#include "base/vec.h"
#include "binary/identity.h"

struct elf_file {
    int fd;
    Elf *elf;
    char *path;
    GElf_Ehdr header;
    const struct arch *arch; /* NULL if ferv has none for it */
    struct file_identity identity;
    VEC(GElf_Phdr) segments;
    bool is_from_memory;      /* only the part that a process had loaded */
    char *refused_debug_file; /* the path of one that was found for it, and is not its own */
};

struct elf_section {
    Elf_Scn *handle; /* NULL if there is no such section */
    GElf_Shdr header;
    const char *name;
};

/*
 * Whether what was mapped is in another format altogether, such as a Lisp image or a Windows
 * program. If it had a build id it was ELF, whatever is at its path now.
 */
bool file_is_not_elf(int fd, const struct build_id *mapped);
/* Takes `fd`, also on failure. NULL if it is not a readable ELF file. */
struct elf_file *elf_file_open(int fd, const char *path);
/* The same for an image in memory, which is copied. */
struct elf_file *elf_file_from_bytes(const void *bytes, size_t size, const char *path);
void elf_file_close(struct elf_file *file);

/* Whether someone has written to it since it was opened. */
bool elf_file_changed(const struct elf_file *file);
/* Whether its headers point past its end, or its sections have lost their names. */
bool elf_file_is_damaged(const struct elf_file *file);

/* Steps to the next section that has contents; start with a zeroed one. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);
struct elf_section elf_file_section(const struct elf_file *file, const char *name);
/* A section's bytes, owned by the file; NULL if it is absent or empty. */
Elf_Data *elf_section_data(struct elf_section section);

const GElf_Phdr *elf_file_segment(const struct elf_file *file, u32 type);
/* Through the program header that holds the offset or address. */
bool elf_file_address_of(const struct elf_file *file, u64 offset, u64 *address);
bool elf_file_offset_of(const struct elf_file *file, u64 address, u64 *offset);
bool elf_file_has_code_at(const struct elf_file *file, u64 address);
/* At most `size` bytes from an address, up to the end of its segment. Owned by the file. */
Elf_Data *elf_file_data_at(const struct elf_file *file, u64 address, u64 size, Elf_Type type);

/* Reads code by address. */
struct code_reader elf_file_code(struct elf_file *file);
