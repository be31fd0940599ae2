/* What differs between processors. The recording or the binary chooses one, never the build. */
#pragma once

#include "base/util.h"

/* Registers go by their DWARF numbers; this is one more than the highest that ferv tracks. */
#define ARCH_REGISTERS 33
#define ARCH_NO_REGISTER 0xff
#define INSTRUCTION_MAX_SIZE 15

enum instruction_flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_RETURN,
    FLOW_TRAP,
};

/* As much of an instruction as is needed to follow control through code. */
struct instruction {
    u8 size;
    enum instruction_flow flow;
    u64 target; /* where a direct call or jump goes, else 0 */
    u64 slot;   /* the fixed address that an indirect one takes its target from, else 0 */
};

/* Reads a module's or a process's code. Returns how many of the bytes there are. */
struct code_reader {
    size_t (*read)(void *context, u64 address, u8 *bytes, size_t size);
    void *context;
};

/* Where a frame keeps its caller, as found by reading code that has no CFI. */
struct frame_layout {
    u8 cfa_register;
    bool loads_base; /* `cfa_offset` counts from the word at `base_slot` from the register */
    i32 base_slot;
    i32 cfa_offset;
    u8 return_register;           /* one more than that which holds the return address, or 0 */
    i32 saved_at[ARCH_REGISTERS]; /* offset from the CFA, or 0 if the register is untouched */
};

enum frame_answer {
    FRAME_NOT_FOUND,
    FRAME_FOUND,
    FRAME_GUESSED,        /* found only by taking a jump through a register for a return */
    FRAME_NEVER_LEFT,     /* every path ends in a trap, a loop, a last call or another stack */
    FRAME_POINTER_UNUSED, /* not found, but on the way to the goal that register is left alone */
};

/* A question for frame_trace_run(). */
struct frame_query {
    struct code_reader code;
    u64 pc;          /* the next instruction to run */
    u64 start, end;  /* the function, as far as it is known */
    unsigned budget; /* instructions to look at */
    u64 goal;        /* if not 0, `pc` is the function's start, and this the place in question */
    bool seeks_frame_pointer; /* at the goal, give that as the CFA */
    bool is_jit_code;         /* where a jump through a register is never taken for a return */
    bool through_calls;       /* whether calls can be trusted to keep the stack pointer */
    bool keeps_scratch;       /* and every other register, as assembly's own helpers may */
};

struct plt_stub {
    u64 address, size;
    u64 slot;       /* the GOT entry that it jumps through, or 0 */
    i64 relocation; /* else the number of its relocation, or -1 */
};

#define MODE_BIT 0x10

/* The numbers of words in the registers that the kernel saves, as ptrace and BPF see them. */
struct saved_registers {
    u8 syscall, result, arguments[6];
    u8 mode, mode_of_32_bit_code; /* the word that has MODE_BIT, and that bit's value */
    u8 of_sample[ARCH_REGISTERS];
};

struct frame_trace;

struct arch {
    const char *name; /* as uname gives it */
    u16 elf_machine;
    u8 sp, fp;
    u8 return_address;  /* CFI's column for it */
    u8 global_register; /* the one in which an interpreter most often keeps its next instruction */
    u8 goroutine_register; /* where code that Go compiled keeps its goroutine */
    bool has_link_register;
    bool has_precise_events; /* else its kernel accepts the request, and does nothing about it */
    u8 copy_shortfall;       /* how far before a missing page its kernel may stop copying a stack */
    u64 pointer_mask;        /* the bits of a user code address, without tags or signatures */
    u64 callee_saved;        /* a bit for each register that a call preserves */

    /* The user registers to sample, in the kernel's numbering, and their DWARF numbers. */
    u64 sample_mask;
    u8 sample_pc;
    u8 sample_to_dwarf[ARCH_REGISTERS];

    struct {
        u8 size, bytes[4];
    } syscall;         /* the instruction */
    u8 syscall_column; /* see syscalls.h */
    struct saved_registers saved;

    bool (*decode)(const u8 *code, size_t size, u64 address, struct instruction *instruction);
    /* Whether a uprobe on this instruction does it in the kernel, and spares the program a step. */
    bool (*is_emulated)(const u8 *code, const struct instruction *instruction);
    /* Whether a call ends at `address`, and which. */
    bool (*call_before)(const struct code_reader *code, u64 address, struct instruction *call);
    /*
     * Where the first direct call or jump to `target` ends in `code`, or 0. It may find one in the
     * middle of other instructions.
     */
    size_t (*find_way_to)(const u8 *code, size_t size, u64 address, u64 target);
    /* Finds as roughly a direct jump out of `code`, from `at` on. Returns where to go on, or 0. */
    size_t (*next_exit)(const u8 *code, size_t size, size_t at, u64 address, u64 *target);
    /* Decodes one instruction, and applies it to the registers but for a call's or return's effect.
     */
    bool (*trace_step)(struct frame_trace *trace, const u8 *code, size_t size, u64 address,
                       struct instruction *instruction);
    /* Reads the PLT entry that starts at `code`. `stub->size` comes in as a guess. */
    bool (*read_plt_stub)(const u8 *code, size_t size, struct plt_stub *stub);
    /*
     * Where a signal trampoline has no usable CFI: whether `code` is one, the offset from sp
     * of the interrupted registers, and their order, which ends with the pc.
     */
    bool (*is_signal_return)(const u8 *code, size_t size);
    u32 signal_registers_offset;
    u8 signal_registers[ARCH_REGISTERS];
};

extern const struct arch arch_x86_64, arch_arm64;

/* NULL for a processor that ferv cannot unwind. */
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf_machine(u16 machine);
/* The one whose registers a recorder would ask for with this mask. */
const struct arch *arch_by_sample_mask(u64 mask);
