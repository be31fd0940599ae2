/* The vdso has no file. All 64-bit processes under one kernel have the same, so ferv reads its own.
 */
#pragma once

#include "binary/elf/elf_file.h"

struct elf_file *vdso_open_own(void);
