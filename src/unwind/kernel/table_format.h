/*
 * The tables by which the kernel walks stacks. The programs in bpf/ include this too.
 *
 *     pid -> view: mappings -> module and offset -> block: rows -> number -> rule
 *
 * Blocks and rules are shared by all processes. The sizes of a view and a block are just under
 * those that the kernel's allocator rounds up to.
 */
#pragma once

#include "base/util.h"

#define TABLE_SPAN_SHIFT 14 /* rows are made for so much of a module at a time */
#define TABLE_SPAN_SIZE BIT(TABLE_SPAN_SHIFT)
#define TABLE_SPAN_BLOCKS 32
#define TABLE_BLOCK_ROWS 238
#define TABLE_RULES 32768
#define VIEW_MAPPINGS 120

enum table_rule_kind {
    TABLE_RULE_NONE, /* it is number 0 */
    TABLE_RULE_ROOT,
    TABLE_RULE_OFFSETS,
    TABLE_RULE_SIGNAL,
};

enum table_rule_flags {
    TABLE_LOADS_BASE = 1,     /* `cfa_offset` counts from the word at `base_slot` from the base */
    TABLE_FP_FROM_FP = 2,     /* `fp_at` counts from the frame pointer, and may be 0 */
    TABLE_IS_PLANTED = 4,     /* it is for a return to the next byte, where no call ends */
    TABLE_IS_GUESS = 8,       /* as in `struct rule` */
    TABLE_IS_RUNTIMES = 16,   /* the same */
    TABLE_ASSUMES_FP = 32,    /* a guess that nothing in the code has shown */
    TABLE_CHANGES_STACK = 64, /* by the frame pointer, which may pass over a caller */
};

/* Any other base is a word of the registers as the kernel has saved them at the sample. */
#define TABLE_BASE_SP 0xff
#define TABLE_BASE_FP 0xfe

/* No padding, and unused parts are zero. */
struct table_rule {
    u8 kind, base;
    u16 flags;
    i32 base_slot, cfa_offset;
    i32 return_at, fp_at; /* from the CFA; 0 for one that is still in its register */
    i32 global_at;        /* the same for the arch's global register, which only readers use */
};

struct table_key {
    u32 module;
    u32 place; /* the span's number times TABLE_SPAN_BLOCKS, plus the block's */
};

/* Offsets count from the span's start. Where `end` is not the span's, its next block goes on. */
struct table_block {
    u16 end;
    u16 starts[TABLE_BLOCK_ROWS]; /* sorted; unused ones are UINT16_MAX */
    u16 rules[TABLE_BLOCK_ROWS];
};

struct view_mapping {
    u64 start, end;
    u64 bias; /* an address, less its offset */
    u32 module;
    u32 default_rule; /* for a span that has no block */
};

struct process_view {
    u64 generation;                              /* never the same in two */
    struct view_mapping mappings[VIEW_MAPPINGS]; /* sorted; unused ones start at INT64_MAX */
};

/* What the walker needs of `struct arch`. */
struct walk_arch {
    u64 pointer_mask;
    u32 signal_pc, signal_sp, signal_fp, signal_link; /* from a trampoline's sp */
    bool has_link_register;
};
