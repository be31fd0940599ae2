#include "binary/elf/vdso.h"

#include <sys/auxv.h>

struct elf_file *vdso_open_own(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    /* The section headers come last. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_from_bytes(header, size, "[vdso]");
}
