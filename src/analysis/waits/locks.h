/* Who waited for which lock: those of user space from samples of waiting, and kernel locks from
 * tracepoints. */
#pragma once

#include "analysis/waits/wait_kinds.h"
#include "base/idmap.h"
#include "event/trace_formats.h"
#include "formats/recording.h"

enum lock_group {
    LOCKS_OF_USER,
    LOCKS_OTHER_WAITS, /* conditions, joins and the like, which are no contention */
    LOCKS_OF_KERNEL,
};

struct lock_waits {
    double count;
    u64 total, longest;
    bool is_estimate; /* some of its waits were too short or too many to be seen one by one */
};

/* One lock's waits from one call site. */
struct lock_row {
    struct {
        u64 address; /* 0 if it is not known which lock it was */
        const char *type;
        i32 pid;
        u32 site; /* a frame, or NO_FRAME */
    } key;
    enum lock_group group;
    const char *name; /* of a lock in static data or outside the process, or NULL */
    struct lock_waits waits;
    bool is_of_script; /* interpreted frames have told its type */
};

typedef VEC(struct lock_row) lock_rows;

/* One wait for a kernel lock. */
struct kernel_wait {
    u64 start, end;
    u32 row;
    i32 tid;
    i32 follows; /* the thread that had taken it last, as far as is known; or NO_THREAD */
    u64 follows_since;
};

struct kernel_taker {
    u64 key; /* the lock */
    u64 time;
    i32 tid;
};

struct locks {
    const struct evlist *events;
    const stored_locks *stored;
    struct locations *locations;
    struct symbolizer *symbolizer;
    struct trace_formats *formats;

    TABLE(struct lock_row) rows;
    u32_vec sample_rows; /* for each sample that it was given, its row plus one, or 0 */
    VEC(struct kernel_wait) kernel_waits;
    TABLE(struct kernel_taker) kernel_takers;
    u64 slept;
    u64 unexplained;    /* time blocked for a cause that was not seen */
    struct idmap begun; /* kernel contention in progress, by thread */
    stack_frames frames;
    u32_vec stack;
};

void locks_init(struct locks *locks, const struct recording *recording, struct locations *locations,
                struct symbolizer *symbolizer);
void locks_deinit(struct locks *locks);

void locks_add(struct locks *locks, const struct thread *thread, const struct record *record);
/* After the last record. */
void locks_finish(struct locks *locks);

enum lock_order {
    LOCKS_BY_TOTAL,
    LOCKS_BY_COUNT,
    LOCKS_BY_LONGEST,
    LOCKS_BY_MEAN,
};

/* A row for each lock, with its chief call site; or for each site, with its chief lock. */
void locks_rank(const struct locks *locks, enum lock_group group, bool by_site,
                enum lock_order order, lock_rows *ranked);
/* Whether locks_rank() has made `row` part of `ranked`. */
bool locks_are_merged(const struct locks *locks, const struct lock_row *row,
                      const struct lock_row *ranked, bool by_site);
