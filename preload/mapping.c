/* The calls that take anonymous memory from the kernel, and leave it writable. */
#include <stdarg.h>
#include <sys/syscall.h>

#include "sandbox.h"
#include "start.h"

static bool is_memory(long protection, long flags)
{
    return (protection & PROT_WRITE) && (flags & MAP_ANONYMOUS);
}

/* A stack is told of so that ferv knows what it is, but counts for nothing. */
static __attribute__((noinline)) void note_mmap(long start, size_t size, long flags,
                                                CALLER_PARAMETERS)
{
    if (start == -1)
        return;
    if (flags & (MAP_STACK | MAP_GROWSDOWN))
        reporter_tell(
            &(struct heap_message){.news = HEAP_MAPPED, .address = (u64)start, .size = size}, NULL,
            0, NULL);
    else
        reporter_note_mapping(HEAP_MAPPED, (uintptr_t)start, size, pc, sp, fp);
}

EXPORTED void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!is_reporting() || !is_memory(protection, flags))
        return next.mmap(hint, size, protection, flags, fd, offset);
    void *start = next.mmap(hint, size, protection, flags, fd, offset);
    note_mmap((long)start, size, flags, CALLER);
    return start;
}

EXPORTED __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

/* Only ferv knows whether it is anonymous. */
EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list more;
    va_start(more, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(more, void *) : NULL;
    va_end(more);
    bool is_told = is_reporting();
    char *start = next.mremap(old, old_size, size, flags, wanted);
    if (is_told && start != MAP_FAILED)
        reporter_note_remapping((uintptr_t)old, old_size, (uintptr_t)start, size, CALLER);
    return start;
}

EXPORTED int mprotect(void *start, size_t size, int protection)
{
    if (!is_reporting() || !(protection & PROT_WRITE))
        return next.mprotect(start, size, protection);
    int result = next.mprotect(start, size, protection);
    if (result == 0)
        reporter_note_mapping(HEAP_UNPROTECTED, (uintptr_t)start, size, CALLER);
    return result;
}

EXPORTED void *sbrk(intptr_t more)
{
    if (!is_reporting() || more <= 0)
        return next.sbrk(more);
    void *start = next.sbrk(more);
    note_mmap((long)start, (size_t)more, 0, CALLER);
    return start;
}

EXPORTED int brk(void *end)
{
    if (!is_reporting())
        return next.brk(end);
    char *start = next.sbrk(0);
    int result = next.brk(end);
    if (result == 0 && (char *)end > start)
        note_mmap((long)start, (size_t)((char *)end - start), 0, CALLER);
    return result;
}

/* Any other call must end in a jump, as it may return on another stack. */
EXPORTED long wrap_syscall(long number, long a, long b, long c, long d, long e,
                           long f) __asm__("syscall");

long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (!is_reporting())
        return next.syscall(number, a, b, c, d, e, f);
    if (number == SYS_seccomp || number == SYS_prctl)
        return sandbox_call(number, a, b, c, d, e);
    if (number != SYS_mmap || !is_memory(c, d))
        return next.syscall(number, a, b, c, d, e, f);
    long start = next.syscall(number, a, b, c, d, e, f);
    note_mmap(start, (size_t)b, d, CALLER);
    return start;
}

EXPORTED int wrap_prctl(int option, long a, long b, long c, long d) __asm__("prctl");

int wrap_prctl(int option, long a, long b, long c, long d)
{
    return is_reporting() && option == PR_SET_SECCOMP
               ? (int)sandbox_call(SYS_prctl, option, a, b, c, d)
               : next.prctl(option, a, b, c, d);
}
