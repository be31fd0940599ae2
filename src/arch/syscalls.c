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

u16 syscall_id(const struct syscall *call)
{
    for (size_t column = 0; call && column < ARRAY_SIZE(call->numbers); column++)
        if (call->numbers[column] >= 0)
            return (u16)((column + 1) * SYSCALL_LIMIT + (size_t)call->numbers[column]);
    return 0;
}

const struct syscall *syscall_by_id(u16 id)
{
    size_t column = (size_t)id / SYSCALL_LIMIT - 1;
    for (size_t i = 0; column < ARRAY_SIZE(syscall_table->numbers) && i < syscall_count; i++)
        if (syscall_table[i].numbers[column] == id % SYSCALL_LIMIT)
            return &syscall_table[i];
    return NULL;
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
