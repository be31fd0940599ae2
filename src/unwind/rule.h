/* How to get from a frame to its caller, at one address. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"

#define WORD 8

enum rule_kind {
    RULE_NONE,
    RULE_ROOT,
    RULE_OFFSETS,       /* nearly all code: the CFA is a register or a word, plus a constant */
    RULE_EXPRESSIONS,   /* `row` has to be evaluated */
    RULE_SIGNAL_RETURN, /* the interrupted registers lie on the stack */
    RULE_OF_RUNTIME,    /* its runtime finds the caller, which may be on another stack */
};

#define RULE_MAX_SAVED 12

/* No padding, and unused parts are zero: equal rules are stored once. */
struct rule {
    Dwarf_Frame *row;
    u8 kind;
    u8 cfa_register;
    u8 saved_count;
    bool is_signal : 1;    /* the caller was interrupted, and did not call */
    bool is_guess : 1;     /* not from the compiler's tables, so the result must be checked */
    bool is_runtimes : 1;  /* a runtime gave it, and has a say in the walk */
    bool loads_base : 1;   /* `cfa_offset` counts from the word at `base_slot` from the register */
    bool is_planted : 1;   /* it is for a return address, and no call ends there */
    bool is_dead_end : 1;  /* of RULE_NONE: the code from here on never returns */
    bool lacks_fp : 1;     /* the frame pointer is still a caller's */
    bool ends_in_jump : 1; /* through a register, which has been taken for a return */
    i32 cfa_offset;
    i32 base_slot;
    u32 return_register; /* one more than that which holds the return address, or 0 */
    struct {
        u32 number;
        i32 offset; /* from the CFA */
    } saved[RULE_MAX_SAVED];
};

/* Takes `row`: frees it, or leaves it in the rule. */
struct rule rule_from_cfi(const struct arch *arch, Dwarf_Frame *row);
struct rule rule_from_layout(const struct frame_layout *layout);
struct rule rule_from_frame_pointer(const struct arch *arch);
/* For one that `ends_in_jump`: the same, if that jump is a tail call. */
struct rule rule_as_tail_call(const struct arch *arch, const struct rule *rule);
/* From the CFA, or 0 if it is not saved. */
i32 rule_saved_at(const struct rule *rule, unsigned number);
/* Whether it has the caller's frame pointer saved right below the return address. */
bool rule_has_frame_record(const struct arch *arch, const struct rule *rule);
/* Returns false if it does not fit. */
bool rule_add_saved(struct rule *rule, unsigned number, i64 offset);
