/* Where another thread is: its registers, and the system call that it is in. */
#pragma once

#include "arch/syscalls.h"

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
/* From the words of the kernel's pt_regs, or as many of them as the call needs. */
void thread_state_decode(const struct arch *arch, const u64 *words, size_t count,
                         struct thread_state *state);
/* Sets the register that a stopped thread will take as its call's result. */
bool thread_set_result(const struct arch *arch, i32 tid, i64 result);

u64 thread_state_sp(const struct arch *arch, const struct thread_state *state);
