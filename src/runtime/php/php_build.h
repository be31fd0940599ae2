/* What a PHP binary, which may be stripped, says of how it was built. */
#pragma once

#include "binary/elf/elf_file.h"

struct php_build {
    char text[16]; /* its version, such as "8.2.7"; or empty */
    u32 version;   /* 802 for that */
    u32 api;       /* changes whenever extensions must be built anew */
    bool is_threaded, is_debug;
};

/* Fails unless it is PHP. */
bool php_build_read(struct elf_file *file, struct php_build *build);
/* Which VM it has, such as PHP_VM_HYBRID; or 0. */
u32 php_build_vm(const struct elf_file *file);
