/* The programs of a heap recording and their stacks, from which it makes samples. */
#pragma once

#include "base/arena.h"
#include "capture/heap/heap_link.h"
#include "capture/heap/heap_outcome.h"
#include "capture/live_source.h"
#include "capture/process/map_watch.h"
#include "event/kept_stack.h"

#define NO_SITE UINT32_MAX

/* Of the samples that stand for more than themselves, the most that one did. */
struct coarseness {
    double bytes, count;
    u64 size; /* of its own block */
};

/* One process, from one exec to the next. */
struct program {
    i32 pid;
    u64 start_time;
    struct programs *owner;
    const char *comm;
    bool is_closed, has_ended;
    bool is_replacing_itself, is_sandboxed;
    bool has_interpreter; /* a stack has shown one */
    /* The library's, and then the allocators'. Empty where the library is not. */
    VEC(struct heap_range) followed;
    u64 allocated; /* with what an allocator adds to each block */

    struct map_watch watch;
    u64 last_look;
    VEC(struct record) records; /* its names and maps, as the machine took them */
    struct idmap named_threads;
    u32_vec sites;
    struct idmap blocks;

    struct coarseness coarseness;
    u32 only_thread; /* that allocates; UINT32_MAX if its counts are not the whole truth */
    i64 unsampled;   /* blocks that are live, as of its last message; negative if unknown */
};

struct site {
    struct {
        u64 chain_hash;
        const struct program *program;
        u32 tid, records; /* how many of the program's had come */
    } key;
    struct kept_stack stack; /* empty for the one that stands for unknown callers */
    u64 first_time;          /* of its samples */
    struct estimate bytes, count, mapped;
    struct coarseness coarseness;
};

struct programs {
    struct source_sink sink;
    const struct arch *arch;
    VEC(struct program *) all;
    struct idmap latest; /* by pid */
    TABLE(struct site) sites;
    struct live_heap heap;
    struct arena kept;
    double remainders[2]; /* of rounding, for bytes and for counts */
    u64 last_time;
    u64 untracked_bytes; /* in blocks whose frees could not be followed */
    size_t sampling;     /* programs that run, and have skipped allocations */
    double unseen_at_peak;
};

void programs_init(struct programs *programs, const struct source_sink *sink,
                   const struct arch *arch);
void programs_deinit(struct programs *programs);

/* Ends the process's earlier program. With `comm` NULL, /proc is asked. */
struct program *programs_begin(struct programs *programs, i32 pid, const char *comm);
/* Ends all, hands over the samples that had to wait for that, and fills in history and doubts. */
void programs_finish(struct programs *programs, struct heap_outcome *outcome);

void program_end(struct program *program);
/* Reads its names and maps from /proc. */
void program_look(struct program *program);
/* Gives it a map from the kernel's records. */
void program_map(struct program *program, struct record *record);
/* Whether the address is in the library or in an allocator that it follows. */
bool program_follows(const struct program *program, u64 address);

void program_allocate(struct program *program, const struct heap_packet *packet, size_t stack_size);
void program_free(struct program *program, u64 address);
/* From any message after which the thread has no call under way. */
void program_count_unsampled(struct program *program, const struct heap_message *message);

/* These give a site's number. The second gives NO_SITE if the stack was deeper than its copy. */
u32 program_site_of_message(struct program *program, const struct heap_packet *packet,
                            size_t stack_size);
u32 program_site_of_fault(struct program *program, struct record *sample);
u32 program_site_of_unknown(struct program *program);
/* Charges a mapping that stands for so many like it. */
void programs_add_mapped(struct programs *programs, u32 site, u64 size, double stands_for);
