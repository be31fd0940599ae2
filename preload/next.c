#include "next.h"

#define FIND(name) next.name = (__typeof__(&name))objects_address(from, #name);

struct next next;

void next_find(void)
{
    const struct link_map *from = objects_own()->l_next;
    NEXT_FUNCTIONS(FIND)
    from = next.libc = objects_find(from, "__libc_start_main");
    FIND(clock_gettime)
    FIND(dl_iterate_phdr)
}
