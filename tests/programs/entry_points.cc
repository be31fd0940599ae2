// Each function `keeps_*` leaves 1,000,000 bytes allocated, and each `frees_*` allocates as much
// and frees it. Those of an allocator that is not linked in are left out. It prints their names.
#include <cstdio>
#include <cstdlib>
#include <new>

#define WEAK extern "C" __attribute__((weak))
WEAK void *mallocx(size_t, int);
WEAK void sdallocx(void *, size_t, int);
WEAK void *tc_newarray(size_t);
WEAK void tc_free_sized(void *, size_t);
WEAK void *mi_zalloc_aligned(size_t, size_t);
WEAK void *mi_heap_new();
WEAK void *mi_heap_calloc(void *, size_t, size_t);
WEAK void mi_free(void *);
WEAK void *__libc_malloc(size_t);
WEAK void __libc_free(void *);

constexpr size_t size = 1000000;
static void *volatile last;

#define CASE(name, is_there, work)                                                                 \
    extern "C" __attribute__((noinline)) void name()                                               \
    {                                                                                              \
        work;                                                                                      \
        puts(#name);                                                                               \
    }                                                                                              \
    static int ran_##name = (is_there) ? (name(), 1) : 0;

#define PAIR(name, is_there, allocate, release)                                                    \
    CASE(keeps_##name, is_there, last = allocate)                                                  \
    CASE(frees_##name, is_there, last = allocate; release)

static __attribute__((noinline)) void fail_to_allocate()
{
    try {
        last = operator new (size_t{1} << 60);
        abort();
    } catch (const std::bad_alloc &) {
        last = nullptr;
    }
}

PAIR(malloc, true, malloc(size), free(last))
PAIR(calloc, true, calloc(size / 8, 8), free(last))
PAIR(array, true, operator new[](size), operator delete[](last))
PAIR(nothrow, true, operator new(size, std::nothrow), operator delete(last, std::nothrow))
#if __cplusplus >= 201703L
constexpr std::align_val_t wide{256};
PAIR(new, true, operator new(size), operator delete(last, size))
PAIR(aligned, true, operator new[](size, wide), operator delete[](last, size, wide))
PAIR(both, true, operator new(size, wide, std::nothrow), operator delete(last, wide))
#endif
PAIR(libc, __libc_malloc, __libc_malloc(size), __libc_free(last))
PAIR(mallocx, mallocx, mallocx(size, 0), sdallocx(last, size, 0))
PAIR(tc, tc_newarray, tc_newarray(size), tc_free_sized(last, size))
PAIR(mi, mi_free, mi_zalloc_aligned(size, 4096), mi_free(last))
PAIR(mi_heap, mi_free, mi_heap_calloc(mi_heap_new(), size / 8, 8), mi_free(last))
// mimalloc ends the program instead.
CASE(keeps_after_exception, !mi_free, fail_to_allocate(); last = operator new(size))

int main()
{
    return 0;
}
