/* What a sample of waiting was waiting for, and on whose behalf. */
#pragma once

#include "analysis/stacks/scripts.h"

enum wait_kind {
    WAIT_RUNNABLE,
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_SHARED_SEMAPHORE, /* processes lock with these; threads mostly signal with theirs */
    WAIT_FILE_LOCK,
    WAIT_INTERPRETER_LOCK, /* the GIL, or its like */
    WAIT_OWN_LOCK,         /* of a program's own making, which waits by some other means */
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_JOIN,
    WAIT_FUTEX, /* of some other kind, such as a barrier or a runtime's parked thread */
    WAIT_CHILD,
    WAIT_IO,
    WAIT_SLEEP,
    WAIT_PAGE_FAULT,
    WAIT_UNKNOWN,
    WAIT_KIND_COUNT,
};

#define NO_FRAME UINT32_MAX

struct wait_story {
    enum wait_kind kind;
    const char *label;   /* its name, to be shown */
    bool is_unexplained; /* it was blocked, and no cause was seen */
    u32 site;            /* the first frame outside the C library and the lock's own; or NO_FRAME */
    enum language language; /* whose frames have told the kind, if any have */
    bool is_of_runtime;     /* a virtual machine's collector or compiler waits */
};

/* `locations` are the sample's stack, from the label up. */
struct wait_story wait_story_of(struct symbolizer *symbolizer, const u32_vec *locations);

const char *wait_kind_name(enum wait_kind kind);

/* Of the kernel, the C library or a language's own, or one of a lock's. */
bool function_is_library(const struct function *function);
/* The same, or it lies in one of their headers, whatever it is called. */
bool frame_is_library(const struct symbolizer *symbolizer, u32 frame);
/* The same in a stack of that rank; see script_stack_owns(). */
bool frame_is_library_in(const struct symbolizer *symbolizer, u32 frame, enum script_rank rank);
/* main(), or a script's top level: all that a program does is done for it. */
bool function_is_main(const struct function *function);
/* One of those that come before a program's or a thread's own first function. */
bool function_is_start(const struct function *function);
/* Whether a name has the word, as "take_lock" and "TakeLock" have "lock", and "clock" has not. */
bool name_has_word(const char *name, const char *word);

/* The verdict and the table of locks both go by this. */
static inline bool wait_is_on_lock(enum wait_kind kind)
{
    return kind >= WAIT_MUTEX && kind <= WAIT_OWN_LOCK;
}
