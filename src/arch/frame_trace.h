/*
 * Finds a frame's layout without CFI, by running the rest of the function on paper.
 *
 * From the program counter, follow control to a return while keeping each register as "what
 * register R holds now, plus N" or "the word stored at such an address". At the return, the stack
 * pointer gives the CFA, and the other registers say where the caller's were saved. This serves
 * hand-written assembly, start-up code, PLT stubs and JIT trampolines. An architecture supplies
 * the meaning of one instruction; the search is shared.
 */
#pragma once

#include "arch/arch.h"

enum traced_kind {
    TRACED_UNKNOWN,
    TRACED_SUM,    /* register `base`, as it is now, plus `offset` */
    TRACED_LOADED, /* the word that is now in memory at that sum */
    TRACED_EXIT,   /* the number of a system call that ends the thread */
};

struct traced_value {
    u8 kind, base;
    i32 offset;
};

#define TRACE_MAX_STORES 24

struct frame_trace {
    struct traced_value registers[ARCH_REGISTERS];
    struct {
        struct traced_value address, value;
    } stores[TRACE_MAX_STORES];
    u8 store_count;
    struct traced_value loaded_sp;   /* if sp has been loaded from the frame: from where */
    struct traced_value destination; /* of the last jump through a register */
};

/* Each register is what it is now. */
struct frame_trace frame_trace_at_start(void);
struct traced_value traced_add(struct traced_value value, i64 offset);
struct traced_value frame_trace_load(const struct frame_trace *trace, struct traced_value address);
void frame_trace_store(struct frame_trace *trace, struct traced_value address,
                       struct traced_value value);

enum frame_answer frame_trace_run(const struct arch *arch, const struct frame_query *query,
                                  struct frame_layout *layout);
/* Decodes one instruction, and gives a bit for each register that it may change. */
bool frame_trace_try(const struct arch *arch, const u8 *code, size_t size, u64 address,
                     struct instruction *instruction, u64 *written);
