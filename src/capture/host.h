/* This machine, as a recording's header describes it. */
#pragma once

#include <sys/utsname.h>

#include "base/util.h"

struct host_facts {
    struct utsname names;
    char cpu[128]; /* empty if /proc does not name it */
    u32 cpus_online, cpus_available;
    u64 memory_kib;
};

void host_facts_read(struct host_facts *host);
