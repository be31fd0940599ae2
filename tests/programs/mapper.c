/* Takes memory from the kernel in each way, and calls malloc too. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define MB ((size_t)1 << 20)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static void *volatile last;
static volatile char variables[50 * MB];

KEEP void maps_40(void)
{
    last = mmap(NULL, 40 * MB, WRITABLE, ANONYMOUS, -1, 0);
    madvise(last, 40 * MB, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < 40 * MB; at += 4096)
        ((volatile char *)last)[at] = 1;
}

KEEP void maps_1_ten_times(void)
{
    for (int i = 0; i < 10; i++)
        munmap(mmap(NULL, MB, WRITABLE, ANONYMOUS, -1, 0), MB);
}

KEEP void grows_by_2(void *start)
{
    last = mremap(start, 40 * MB, 42 * MB, MREMAP_MAYMOVE);
}

KEEP void breaks_3(void)
{
    last = sbrk(3 * MB);
}

KEEP void commits_5_of_many(void)
{
    last = mmap(NULL, 4096 * MB, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (int i = 0; i < 3; i++)
        mprotect(last, 5 * MB, WRITABLE);
    NO_TAIL_CALL();
}

KEEP void allocates_20(void)
{
    last = malloc(20 * MB);
}

int main(void)
{
    allocates_20();
    maps_40();
    grows_by_2(last);
    maps_1_ten_times();
    breaks_3();
    commits_5_of_many();
    return variables[0];
}
