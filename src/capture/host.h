/* This machine, as a recording's header describes it. */
#pragma once

#include <sys/utsname.h>

#include "arch/arch.h"
#include "base/util.h"

struct host_facts {
    struct utsname names;
    char cpu[128]; /* empty if /proc does not name it */
    u32 cpus_online, cpus_available;
    u64 memory_kib;
    u64 boot; /* 32 bits of the random id of this boot */
};

void host_facts_read(struct host_facts *host);
/* NULL if ferv has none for it. */
const struct arch *host_arch(void);
