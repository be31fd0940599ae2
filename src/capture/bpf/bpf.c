#include "capture/bpf/bpf.h"

#include <sys/syscall.h>

#include "base/file.h"

static void put(struct bpf_code *code, unsigned opcode, u8 to, u8 from, int offset, i32 value)
{
    vec_push(&code->instructions,
             (struct bpf_insn){(u8)opcode, to & 0xf, from & 0xf, (short)offset, value});
}

void bpf_apply(struct bpf_code *code, u8 operation, u8 to, i32 value)
{
    put(code, BPF_ALU64 | operation, to, 0, 0, value);
}

void bpf_combine(struct bpf_code *code, u8 operation, u8 to, u8 from)
{
    put(code, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

void bpf_load_wide(struct bpf_code *code, u8 to, u64 value)
{
    put(code, BPF_DW, to, 0, 0, (i32)value);
    put(code, 0, 0, 0, 0, (i32)(value >> 32));
}

void bpf_load_map(struct bpf_code *code, u8 to, int map)
{
    put(code, BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map);
    put(code, 0, 0, 0, 0, 0);
}

void bpf_point_at(struct bpf_code *code, u8 to, u8 base, i32 offset)
{
    bpf_combine(code, BPF_MOV, to, base);
    bpf_apply(code, BPF_ADD, to, offset);
}

void bpf_load(struct bpf_code *code, u8 size, u8 to, u8 base, int offset)
{
    put(code, BPF_LDX | BPF_MEM | size, to, base, offset, 0);
}

void bpf_store(struct bpf_code *code, u8 size, u8 base, int offset, u8 from)
{
    put(code, BPF_STX | BPF_MEM | size, base, from, offset, 0);
}

void bpf_store_value(struct bpf_code *code, u8 size, u8 base, int offset, i32 value)
{
    put(code, BPF_ST | BPF_MEM | size, base, 0, offset, value);
}

void bpf_add_atomically(struct bpf_code *code, u8 base, int offset, u8 from)
{
    put(code, BPF_STX | BPF_XADD | BPF_DW, base, from, offset, 0);
}

void bpf_call(struct bpf_code *code, enum bpf_func_id helper)
{
    put(code, BPF_JMP | BPF_CALL, 0, 0, 0, (i32)helper);
}

/* Until the program is loaded, a jump's offset holds its label. */
void bpf_jump_if(struct bpf_code *code, u8 test, u8 left, i32 value, int label)
{
    put(code, BPF_JMP | test, left, 0, label, value);
}

void bpf_jump_if_register(struct bpf_code *code, u8 test, u8 left, u8 right, int label)
{
    put(code, BPF_JMP | test | BPF_X, left, right, label, 0);
}

void bpf_jump(struct bpf_code *code, int label)
{
    bpf_jump_if(code, BPF_JA, 0, 0, label);
}

void bpf_place(struct bpf_code *code, int label)
{
    code->labels[label] = code->instructions.count;
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* An initialiser would clear only the union's first member. */
#define EMPTY_ATTR(name)                                                                           \
    union bpf_attr name;                                                                           \
    memset(&name, 0, sizeof(name))

int bpf_attach(struct bpf_code *code, const char *tracepoint)
{
    for (size_t i = 0; i < code->instructions.count; i++) {
        struct bpf_insn *jump = &code->instructions.items[i];
        if (BPF_CLASS(jump->code) == BPF_JMP && BPF_OP(jump->code) != BPF_CALL)
            jump->off = (short)(code->labels[jump->off] - i - 1);
    }
    bpf_apply(code, BPF_MOV, R0, 0);
    put(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    EMPTY_ATTR(load);
    load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    load.insns = (uintptr_t)code->instructions.items;
    load.insn_cnt = (u32)code->instructions.count;
    load.license = (uintptr_t) "Dual MIT/GPL"; /* the kernel's helpers for tracing ask for it */
    strcpy(load.prog_name, "ferv_trace");
    AUTO_CLOSE int program = bpf(BPF_PROG_LOAD, &load);
    vec_deinit(&code->instructions);
    EMPTY_ATTR(attach);
    attach.raw_tracepoint.name = (uintptr_t)tracepoint;
    attach.raw_tracepoint.prog_fd = (u32)program;
    return program < 0 ? -1 : bpf(BPF_RAW_TRACEPOINT_OPEN, &attach);
}

int bpf_map_create(enum bpf_map_type type, u32 key_size, u32 value_size, u32 entries)
{
    EMPTY_ATTR(attr);
    attr.map_type = type;
    attr.key_size = key_size;
    attr.value_size = value_size;
    attr.max_entries = entries;
    return bpf(BPF_MAP_CREATE, &attr);
}

bool bpf_map_do(enum bpf_cmd command, int map, const void *key, void *value)
{
    EMPTY_ATTR(attr);
    attr.map_fd = (u32)map;
    attr.key = (uintptr_t)key;
    attr.value = (uintptr_t)value;
    return bpf(command, &attr) == 0;
}
