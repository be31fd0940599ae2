/* What the wrappers have to tell, and whether it is told. No function here changes errno. */
#pragma once

#include "capture/heap/heap_protocol.h"
#include "next.h"
#include "picker.h"
#include "tracked.h"

#define RETURN_ADDRESS ((uintptr_t)__builtin_return_address(0))
/* The caller's registers. The library is built with frame pointers. */
#define CALLER                                                                                     \
    RETURN_ADDRESS - 1, (uintptr_t)__builtin_dwarf_cfa(), *(uintptr_t *)__builtin_frame_address(0)
#define CALLER_PARAMETERS uintptr_t pc, uintptr_t sp, uintptr_t fp

enum stage {
    UNREADY,
    EARLY, /* calls can be passed on */
    STARTING,
    REPORTING,
    ALONE, /* from here on, the library makes no system call */
};

extern struct reporter {
    enum stage stage;
    bool has_gaps; /* some callers of an allocator could not be rebound */
    bool has_sampled;
    bool has_go; /* whose callers are on another stack than the C code that they call */
    uintptr_t main_stack_end;
    struct heap_range allocators[HEAP_MOST_ALLOCATORS];
    size_t allocator_count;
} reporter;

extern __thread struct thread_reporter {
    struct picker blocks, maps;
    i64 unsampled; /* see the message's */
    bool is_in_allocator, is_telling;
} this_thread __attribute__((tls_model("initial-exec")));

void reporter_add_allocator(struct heap_range code);
void reporter_start(void);
/* After a fork. */
void reporter_start_child(void);

/* Returns false if it was not heard. For `descriptor`, see link_send(). */
bool reporter_tell(struct heap_message *message, const void *more, size_t size, int *descriptor);
void reporter_omit(enum heap_obstacle obstacle, const char *library);
void reporter_let_look(enum heap_news news);
void reporter_consider(uintptr_t block, size_t size, CALLER_PARAMETERS);
void reporter_free(uintptr_t block);
void reporter_note_remapping(uintptr_t old, size_t old_size, uintptr_t start, size_t size,
                             CALLER_PARAMETERS);
void reporter_note_mapping(enum heap_news news, uintptr_t start, size_t size, CALLER_PARAMETERS);

/*
 * Whether an allocator makes this call on behalf of one that is counted already. The flag alone
 * would not do: a new-handler runs with it set, and an exception leaves it so.
 */
static inline bool reporter_is_nested(uintptr_t caller)
{
    for (size_t i = 0; this_thread.is_in_allocator && i < reporter.allocator_count; i++)
        if (caller - reporter.allocators[i].start < reporter.allocators[i].size)
            return true;
    return false;
}

/* Whether an allocator's wrapper need look no further before it notes a call. */
static inline bool reporter_is_plain(void)
{
    return __builtin_expect(reporter.stage == REPORTING && !this_thread.is_in_allocator, true);
}

/* A macro, as it takes the registers of the wrapper's caller. */
#define NOTE_ALLOCATION(block, size)                                                               \
    do {                                                                                           \
        size_t noted_size = (size);                                                                \
        if (picker_skips(&this_thread.blocks, noted_size, RETURN_ADDRESS))                         \
            this_thread.unsampled++;                                                               \
        else                                                                                       \
            reporter_consider(block, noted_size, CALLER);                                          \
    } while (0)

/* Before the allocator has it back, and can give the address to another thread. */
static inline void reporter_note_free(uintptr_t block)
{
    if (tracked_may_hold(block))
        reporter_free(block);
    else
        this_thread.unsampled -= block != 0;
}
