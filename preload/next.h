/* The functions that this library stands before, apart from the allocators'; and some of libc's. */
#pragma once

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "objects.h"

#define EXPORTED __attribute__((visibility("default")))

/* clang-format off */
#define NEXT_FUNCTIONS(each)                                                                       \
    each(syscall) each(prctl) each(dlclose) each(dlmopen)                                          \
    each(mmap) each(mremap) each(mprotect) each(sbrk) each(brk)                                    \
    each(execve) each(execvpe) each(fexecve) each(posix_spawn) each(posix_spawnp)                  \
    each(system) each(popen)
/* clang-format on */
#define NEXT_DECLARE(name) __typeof__(&name) name;

extern struct next {
    NEXT_FUNCTIONS(NEXT_DECLARE)
    /* These are libc's own, whatever a sanitizer or a fake clock has put before them. */
    const struct link_map *libc;
    NEXT_DECLARE(clock_gettime)
    NEXT_DECLARE(dl_iterate_phdr)
} next;

void next_find(void);

static inline u64 next_time(clockid_t clock)
{
    struct timespec time;
    next.clock_gettime(clock, &time);
    return (u64)time.tv_sec * 1000000000 + (u64)time.tv_nsec;
}
