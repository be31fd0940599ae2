/*
 * Anonymous memory that did not come through a followed allocator, and the processes that the
 * library never entered. It joins two accounts, in the order of their times.
 *
 * The library tells of each call of mmap or brk that passes through libc, with its size and stack.
 * The kernel tells of all mappings, also by raw system calls; but it gives the whole area that one
 * has merged into, no stack, and nothing of munmap. So from the kernel only addresses count that
 * are writable for the first time, and they are charged to the code that was sampled touching them.
 */
#pragma once

#include "capture/heap/programs.h"

/* Of the library's messages, a hello or one about a mapping. */
struct mapping_note {
    struct heap_message message;
    struct program *program;
    u32 site; /* or NO_SITE */
};

struct mapping_input {
    u64 time;    /* first, for sorting */
    void *bytes; /* that a record of the kernel's points into; NULL for a note */
    union {
        struct record record;
        struct mapping_note note;
    };
};

struct mappings {
    struct programs *programs;
    VEC(struct mapping_input) inputs;
    struct idmap spaces;      /* by pid */
    struct omissions unheard; /* the programs that said no hello */
    u64 page_size, memory_size;
    bool has_kernel; /* its account has begun */
};

void mappings_init(struct mappings *mappings, struct programs *programs);
void mappings_deinit(struct mappings *mappings);

/* A feed sink's function. */
void mappings_add_record(void *context, const struct record *record, void *bytes);
void mappings_add_note(struct mappings *mappings, const struct mapping_note *note);
/* Both accounts are complete up to `time`. */
void mappings_advance(struct mappings *mappings, u64 time);
/* Appends the processes that have not been seen to end. */
void mappings_list_running(const struct mappings *mappings, i32_vec *pids);
/* Charges what is left, and adds to `omissions` the programs that it has no word of. */
void mappings_finish(struct mappings *mappings, struct omissions *omissions);
