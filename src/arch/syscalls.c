#include "arch/syscalls.h"

#include <stdlib.h>
#include <string.h>

const struct syscall *syscall_by_number(const struct arch *arch, i64 number)
{
    for (size_t i = 0; arch && number >= 0 && i < syscall_count; i++)
        if (syscall_table[i].numbers[arch->syscall_column] == number)
            return &syscall_table[i];
    return NULL;
}

static int compare_name(const void *name, const void *call)
{
    return strcmp(name, ((const struct syscall *)call)->name);
}

const struct syscall *syscall_by_name(const char *name)
{
    return bsearch(name, syscall_table, syscall_count, sizeof(*syscall_table), compare_name);
}

char syscall_argument(const struct syscall *call, unsigned index, const char **name)
{
    const char *at = call && call->arguments ? call->arguments : "";
    for (; index && *at; index--)
        at = strchr(at, ' ') ? strchr(at, ' ') + 1 : "";
    if (name)
        *name = at;
    return *at ? strchr(at, ':')[1] : '\0';
}
