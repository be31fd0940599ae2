/* Instructions have one size and regular fields, so the few that matter are decoded here. */
#include <elf.h>

#include "arch/arch.h"
#include "arch/frame_trace.h"
#include "base/cursor.h"

enum {
    X8 = 8,
    X17 = 17,
    FP = 29,
    LR = 30,
    SP = 31,
    PC = 32,
};

#define INSTRUCTION_SIZE 4
#define WORD 8
#define LONGEST_PLT_STUB 24
#define WIDE 0x80000000
#define MOV_X8_EXIT 0xd2800ba8
#define MOV_X8_EXIT_GROUP 0xd2800bc8
#define SVC_0 0xd4000001
#define BTI_C 0xd503245f
#define BR_X17 0xd61f0220

static u32 bits(u32 word, unsigned low, unsigned count)
{
    return (word >> low) & ((1U << count) - 1);
}

static i64 signed_bits(u32 word, unsigned low, unsigned count)
{
    i64 value = bits(word, low, count);
    return value >> (count - 1) ? value - (INT64_C(1) << count) : value;
}

static bool matches(u32 word, u32 mask, u32 pattern)
{
    return (word & mask) == pattern;
}

static bool decode(const u8 *code, size_t size, u64 address, struct instruction *instruction)
{
    static const struct {
        u32 mask, pattern;
        enum instruction_flow flow;
        u8 low, count; /* the field that holds a direct target */
    } forms[] = {
        {0xfc000000, 0x94000000, FLOW_CALL, 0, 26},   /* bl */
        {0xfc000000, 0x14000000, FLOW_JUMP, 0, 26},   /* b */
        {0xff000000, 0x54000000, FLOW_BRANCH, 5, 19}, /* b.cond */
        {0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14}, /* tbz, tbnz */
        {0xfefff000, 0xd63f0000, FLOW_CALL, 0, 0},    /* blr, signed or not */
        {0xfefff000, 0xd61f0000, FLOW_JUMP, 0, 0},    /* br */
        {0xfffff000, 0xd65f0000, FLOW_RETURN, 0, 0},  /* ret */
        {0xffe0001f, 0xd4200000, FLOW_TRAP, 0, 0},    /* brk */
        {0xffff0000, 0x00000000, FLOW_TRAP, 0, 0},    /* udf */
    };
    if (size < INSTRUCTION_SIZE)
        return false;
    u32 word = load_u32(code, false);
    *instruction = (struct instruction){.size = INSTRUCTION_SIZE};
    array_each (form, forms) {
        if (!matches(word, form->mask, form->pattern))
            continue;
        instruction->flow = form->flow;
        if (form->count)
            instruction->target =
                address + (u64)(signed_bits(word, form->low, form->count) * INSTRUCTION_SIZE);
    }
    return true;
}

static bool is_emulated(UNUSED const u8 *code, const struct instruction *instruction)
{
    return instruction->flow != FLOW_NEXT;
}

static bool call_before(const struct code_reader *reader, u64 address, struct instruction *call)
{
    u8 code[INSTRUCTION_SIZE];
    address -= INSTRUCTION_SIZE;
    size_t size = reader->read(reader->context, address, code, sizeof(code));
    return decode(code, size, address, call) && call->flow == FLOW_CALL;
}

static size_t find_way_to(const u8 *code, size_t size, u64 address, u64 target)
{
    for (size_t at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
        u32 word = load_u32(code + at, false);
        if (matches(word, 0x7c000000, 0x14000000) && /* b or bl */
            address + at + (u64)(signed_bits(word, 0, 26) * INSTRUCTION_SIZE) == target)
            return at + INSTRUCTION_SIZE;
    }
    return 0;
}

static size_t next_exit(const u8 *code, size_t size, size_t at, u64 address, u64 *target)
{
    for (; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
        u32 word = load_u32(code + at, false);
        *target = address + at + (u64)(signed_bits(word, 0, 26) * INSTRUCTION_SIZE);
        if (matches(word, 0xfc000000, 0x14000000) && *target - address >= size) /* b */
            return at + INSTRUCTION_SIZE;
    }
    return 0;
}

/* A load or store of one register or a pair, with the base updated before, after or not at all. */
struct transfer {
    i64 offset;
    bool pair, after, updates;
    bool moves_words; /* of general registers, as opposed to vectors or narrower values */
};

static void trace_transfer(struct frame_trace *trace, u32 word, struct transfer transfer)
{
    struct traced_value *base = &trace->registers[bits(word, 5, 5)];
    struct traced_value updated = traced_add(*base, transfer.offset);
    struct traced_value address = transfer.after ? *base : updated;
    const u32 numbers[] = {bits(word, 0, 5), bits(word, 10, 5)};
    for (size_t i = 0; i <= transfer.pair && transfer.moves_words; i++) {
        if (numbers[i] != SP && bits(word, 22, 1)) /* 31 is the zero register here */
            trace->registers[numbers[i]] = frame_trace_load(trace, address);
        else if (numbers[i] != SP)
            frame_trace_store(trace, address, trace->registers[numbers[i]]);
        address = traced_add(address, WORD);
    }
    if (transfer.updates)
        *base = updated;
}

static void trace_memory(struct frame_trace *trace, u32 word)
{
    bool vector = bits(word, 26, 1);
    u32 width = bits(word, 30, 2);
    struct transfer transfer = {.moves_words = !vector && width == 3};
    if (matches(word, 0x3a000000, 0x28000000)) {
        transfer.offset = signed_bits(word, 15, 7) * (4 << (vector ? width : width / 2));
        transfer.pair = true;
        transfer.after = bits(word, 23, 2) == 1;
        transfer.updates = bits(word, 23, 1);
        transfer.moves_words = !vector && width == 2;
    } else if (matches(word, 0x3b200000, 0x38000000)) {
        transfer.offset = signed_bits(word, 12, 9);
        transfer.after = bits(word, 10, 2) == 1;
        transfer.updates = bits(word, 10, 1);
    } else if (matches(word, 0xff800000, 0xf9000000)) {
        transfer.offset = (i64)bits(word, 10, 12) * WORD;
    } else {
        return;
    }
    trace_transfer(trace, word, transfer);
}

static void trace_arithmetic(struct frame_trace *trace, u32 word)
{
    u32 to = bits(word, 0, 5);
    if (matches(word, 0xbf800000, 0x91000000)) { /* add or sub of a constant, and mov of sp */
        i64 amount = (i64)bits(word, 10, 12) << (bits(word, 22, 1) ? 12 : 0);
        trace->registers[to] =
            traced_add(trace->registers[bits(word, 5, 5)], bits(word, 30, 1) ? -amount : amount);
    } else if (matches(word, 0xffe0ffe0, 0xaa0003e0) && to != SP && bits(word, 16, 5) != SP) {
        trace->registers[to] = trace->registers[bits(word, 16, 5)]; /* mov */
    } else if (to != SP || matches(word, 0xbfe00000, 0x8b200000) ||
               matches(word, 0xff800000, 0x92000000)) { /* only these two forms write sp */
        trace->registers[to] = (struct traced_value){0};
    }
}

static bool trace_step(struct frame_trace *trace, const u8 *code, size_t size, u64 address,
                       struct instruction *instruction)
{
    if (!decode(code, size, address, instruction))
        return false;
    u32 word = load_u32(code, false);
    if (word == BR_X17) /* how a PLT stub or a veneer leaves */
        instruction->flow = FLOW_RETURN;
    else if ((word | WIDE) == MOV_X8_EXIT || (word | WIDE) == MOV_X8_EXIT_GROUP)
        trace->registers[X8] = (struct traced_value){.kind = TRACED_EXIT};
    else if (word == SVC_0 && trace->registers[X8].kind == TRACED_EXIT)
        instruction->flow = FLOW_TRAP; /* hand-written entries have nothing after it */
    else if (matches(word, 0x0a000000, 0x08000000))
        trace_memory(trace, word);
    else if (matches(word, 0x1c000000, 0x10000000) || matches(word, 0x0e000000, 0x0a000000))
        trace_arithmetic(trace, word);
    return true;
}

/* [bti c;] adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716;] br x17 */
static bool read_plt_stub(const u8 *code, size_t size, struct plt_stub *stub)
{
    struct cursor cursor = cursor_over(code, MIN(size, LONGEST_PLT_STUB), false);
    u32 adrp = cursor_u32(&cursor);
    if (adrp == BTI_C)
        adrp = cursor_u32(&cursor);
    u64 page = (stub->address + cursor_offset(&cursor) - INSTRUCTION_SIZE) & ~UINT64_C(0xfff);
    u32 load = cursor_u32(&cursor);
    stub->size = INSTRUCTION_SIZE;
    if (!matches(adrp, 0x9f00001f, 0x90000010) || !matches(load, 0xffc0001f, 0xf9400000 | X17))
        return false;
    page += (u64)((signed_bits(adrp, 5, 19) * 4 + bits(adrp, 29, 2)) * 4096);
    stub->slot = page + (u64)bits(load, 10, 12) * WORD;
    while (cursor_left(&cursor) && cursor_u32(&cursor) != BR_X17)
        continue;
    stub->size = cursor_offset(&cursor);
    return true;
}

static bool is_signal_return(const u8 *code, size_t size)
{
    /* mov x8, #__NR_rt_sigreturn; svc #0 */
    return size >= 8 && load_u64(code, false) == UINT64_C(0xd4000001d2801168);
}

const struct arch arch_arm64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .sp = SP,
    .fp = FP,
    .return_address = LR,
    .has_link_register = true,
    .copy_shortfall = 128,
    .pointer_mask = BIT(48) - 1,
    .callee_saved = BIT(FP + 1) - BIT(19),
    .global_register = 28,
    .goroutine_register = 28,
    .sample_mask = BIT(PC + 1) - 1,
    .sample_pc = PC,
    .sample_to_dwarf = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                        17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, FP, LR, SP, PC},
    .syscall = {4, {0x01, 0x00, 0x00, 0xd4}},
    .syscall_column = 1,
    .saved = {8, 0, {0, 1, 2, 3, 4, 5}, 33, MODE_BIT, {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                       11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                       22, 23, 24, 25, 26, 27, 28, FP, LR, SP, PC}},
    .decode = decode,
    .is_emulated = is_emulated,
    .call_before = call_before,
    .find_way_to = find_way_to,
    .next_exit = next_exit,
    .trace_step = trace_step,
    .read_plt_stub = read_plt_stub,
    .is_signal_return = is_signal_return,
    /* siginfo, the head of ucontext, and the fault address. */
    .signal_registers_offset = 128 + 176 + 8,
    .signal_registers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                         17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, FP, LR, SP, PC},
};
