/* One thread keeps the kernel's lock on the address space for long, and another needs it often. */
#include <sys/mman.h>

#include "cause.h"

static volatile int is_stopping;

static KEEP void map_and_fill(size_t size)
{
    munmap(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), size);
    NO_TAIL_CALL();
}

static KEEP void *map_pages(void *unused)
{
    while (!is_stopping)
        munmap(mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    return unused;
}

int main(int count, char **words)
{
    begin(words);
    Runner other = start_thread(map_pages, &count);
    for (int i = 0; i < 20; i++)
        map_and_fill(64 << 20);
    is_stopping = 1;
    join(other);
    return 0;
}
