/* The programs and libraries whose allocations were not seen, and why. A zeroed list is empty. */
#pragma once

#include "base/strpool.h"
#include "capture/heap/heap_protocol.h"

struct omission {
    struct {
        const char *program;
        const char *detail; /* a library, or an allocator; or "" */
        u64 obstacle;
    } key;
    i32 pid;   /* of the first process, or 0 if that is unknown */
    u32 count; /* of processes */
};

struct omissions {
    TABLE(struct omission) list;
    struct strpool names;
};

void omissions_add(struct omissions *omissions, enum heap_obstacle obstacle, const char *program,
                   i32 pid, const char *detail);
/* Whether a program is listed whose name the kernel would shorten to this. */
bool omissions_have_program(const struct omissions *omissions, const char *comm);
/* Appends a sentence for each obstacle. */
void omissions_describe(const struct omissions *omissions, string_vec *sentences);
void omissions_deinit(struct omissions *omissions);

/* For JSON. */
const char *obstacle_key(enum heap_obstacle obstacle);
