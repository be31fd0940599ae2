/* Where another thread is: its registers, and the system call that it is in. */
#pragma once

#include "event/record.h"

#define NO_SYSCALL (-1)

struct thread_state {
    u64 mask;                      /* the registers that are known, numbered as in a sample */
    u64 registers[ARCH_REGISTERS]; /* by that number */
    i64 syscall;
    u64 arguments[SYSCALL_ARGUMENTS];
    i64 result;
    bool is_32_bit;
};

enum thread_activity {
    THREAD_BLOCKED,
    THREAD_RUNNING, /* or runnable */
    THREAD_UNKNOWN, /* gone, or not ours to read */
};

/* From /proc, without stopping it. A blocked thread gives its call, and only its pc and sp. */
enum thread_activity thread_state_peek(const struct arch *arch, i32 tid,
                                       struct thread_state *state);
/* Of a thread that is in a ptrace stop. */
bool thread_state_read(const struct arch *arch, i32 tid, struct thread_state *state);
/* A stopped thread's registers, as the kernel saves them. */
struct register_words {
    u64 words[40];
    size_t count;
};

bool thread_get_words(i32 tid, struct register_words *saved);
bool thread_set_words(i32 tid, struct register_words *saved);
void thread_state_decode(const struct arch *arch, const struct register_words *saved,
                         struct thread_state *state);
/* Of a blocked thread, whose stack has been walked. */
struct record_look thread_state_as_look(const struct arch *arch, const struct thread_state *state,
                                        const struct sample *stack);
u64 thread_state_sp(const struct arch *arch, const struct thread_state *state);
struct thread_state thread_state_at(const struct arch *arch, u64 pc, u64 sp, u64 fp);
