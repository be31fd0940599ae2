/*
 * Just enough to write and load small BPF programs. They are put together when ferv runs, so that
 * building it takes no BPF compiler, and each does only what its options ask for.
 */
#pragma once

#include <linux/bpf.h>

#include "base/vec.h"

enum {
    R0,
    R1,
    R2,
    R3,
    R4,
    R5,
    R6,
    R7,
    R8,
    R9,
    FRAME
};

#define BPF_LABELS 32

/* A zeroed one is empty. Labels are the caller's own small numbers, and jumps go only forward. */
struct bpf_code {
    VEC(struct bpf_insn) instructions;
    size_t labels[BPF_LABELS];
};

/* to = to OPERATION value, and the same with a register. */
void bpf_apply(struct bpf_code *code, u8 operation, u8 to, i32 value);
void bpf_combine(struct bpf_code *code, u8 operation, u8 to, u8 from);
void bpf_load_wide(struct bpf_code *code, u8 to, u64 value);
void bpf_load_map(struct bpf_code *code, u8 to, int map);
void bpf_point_at(struct bpf_code *code, u8 to, u8 base, i32 offset);
/* `size` is BPF_B, BPF_W or BPF_DW. */
void bpf_load(struct bpf_code *code, u8 size, u8 to, u8 base, int offset);
void bpf_store(struct bpf_code *code, u8 size, u8 base, int offset, u8 from);
void bpf_store_value(struct bpf_code *code, u8 size, u8 base, int offset, i32 value);
void bpf_add_atomically(struct bpf_code *code, u8 base, int offset, u8 from);
void bpf_call(struct bpf_code *code, enum bpf_func_id helper);
void bpf_jump_if(struct bpf_code *code, u8 test, u8 left, i32 value, int label);
void bpf_jump_if_register(struct bpf_code *code, u8 test, u8 left, u8 right, int label);
void bpf_jump(struct bpf_code *code, int label);
void bpf_place(struct bpf_code *code, int label);

/* These return a descriptor, or -1 and errno. The first frees the code, and adds its return. */
int bpf_attach(struct bpf_code *code, const char *tracepoint);
int bpf_map_create(enum bpf_map_type type, u32 key_size, u32 value_size, u32 entries);

/* BPF_MAP_LOOKUP_ELEM, BPF_MAP_UPDATE_ELEM or BPF_MAP_GET_NEXT_KEY. */
bool bpf_map_do(enum bpf_cmd command, int map, const void *key, void *value);
