/*
 * Finds out which lock a live thread waits for, where the call's arguments do not say: the file
 * behind a descriptor or a shared futex.
 *
 * A wait is heard of a moment late, when its descriptor may already be another file's. So a reading
 * counts only if it was made while the wait lasted. A wait that was over too soon gets the name
 * only if no wait through that descriptor has been seen to be for another file.
 */
#pragma once

#include "base/clock.h"
#include "base/idmap.h"
#include "base/strpool.h"
#include "event/thread_time.h"

struct lock_namer {
    const struct arch *arch;
    struct clock clock;
    struct idmap watches; /* by process and descriptor or address */
    struct idmap locks;   /* by identity */
    struct strpool strings;
    u64 start, spent; /* on searching maps, which is slow */
};

/* What was read for one wait. A zeroed one says nothing. It lasts as long as the namer. */
struct lock_sighting {
    const struct lock_watch *watch;
    const struct named_lock *lock;
    u64 time;
};

void lock_namer_init(struct lock_namer *namer, const struct arch *arch, struct clock clock);
void lock_namer_deinit(struct lock_namer *namer);

/* For a wait that had begun by `time`. One that turns out to be for a lease gets that cause. */
struct lock_sighting lock_namer_look(struct lock_namer *namer, i32 pid, i32 tid,
                                     struct wait_cause *cause, u64 time);
/* The lock of a wait that ended at `end`, or NULL. The later it is asked, the more is known. */
const struct named_lock *lock_sighting_settle(const struct lock_sighting *sighting, u64 end);
