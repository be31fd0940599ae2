/*
 * Unpacks compressed debug sections. libdw can do this for zlib, but at a third of the speed, and
 * before version 0.189 not for zstd.
 */
#pragma once

#include "base/buffer.h"
#include "binary/elf/elf_file.h"

typedef VEC(struct elf_section) section_list;

/*
 * Writes an ELF file that holds just these sections of `file`, unpacked. Fails if one is damaged,
 * or if `file` is not 64-bit ELF in this machine's byte order.
 */
bool inflate_sections(const struct elf_file *file, const section_list *sections, buffer *image);
