/* The system calls of each architecture, and what their arguments are. */
#pragma once

#include "arch/arch.h"

#define SYSCALL_ARGUMENTS 6
/* Numbers are below this. The last stands for any call from 32-bit code, which has other numbers.
 */
#define SYSCALL_LIMIT 1024
#define SYSCALL_OF_32_BIT_CODE (SYSCALL_LIMIT - 1)

struct syscall {
    const char *name;
    short numbers[2]; /* by an architecture's `syscall_column`; -1 where it has none */
    /*
     * "dfd:F filename:P flags:O", or NULL if they are not described. F is a descriptor and P a
     * path; i, d, u, x and m are an int, a long, unsigned, hex and octal; view/text/syscall_flags.c
     * has the rest.
     */
    const char *arguments;
};

/* Sorted by name. */
extern const struct syscall syscall_table[];
extern const size_t syscall_count;

/* NULL if unknown. */
const struct syscall *syscall_by_number(const struct arch *arch, i64 number);
const struct syscall *syscall_by_name(const char *name);
/* A number that is the same on every machine and in every release. It is 0 for NULL. */
u16 syscall_id(const struct syscall *call);
const struct syscall *syscall_by_id(u16 id);
/* The letter for the type of an argument, or 0 past the last. Sets `*name` if that is not NULL. */
char syscall_argument(const struct syscall *call, unsigned index, const char **name);
