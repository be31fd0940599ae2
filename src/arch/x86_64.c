#include "arch/x86_64.h"

#include <elf.h>

#include "arch/frame_trace.h"
#include "base/cursor.h"

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RIP,
    NONE = ARCH_NO_REGISTER,
};

#define WORD 8
#define SYSCALL_EXIT 60
#define SYSCALL_EXIT_GROUP 231
#define LONGEST_CALL 8
#define DIRECT_CALL_SIZE 5
#define CALL_OPCODE 0xe8
#define JUMP_OPCODE 0xe9

struct decoded {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static enum instruction_flow flow_of(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        break;
    }
    bool traps = info->mnemonic == ZYDIS_MNEMONIC_UD2 || info->mnemonic == ZYDIS_MNEMONIC_INT3 ||
                 info->mnemonic == ZYDIS_MNEMONIC_HLT;
    return traps ? FLOW_TRAP : FLOW_NEXT;
}

struct instruction x86_64_instruction_of(const ZydisDecodedInstruction *info,
                                         const ZydisDecodedOperand *operands, u64 address)
{
    struct instruction instruction = {info->length, flow_of(info), 0, 0};
    u64 next = address + instruction.size;
    if (instruction.flow == FLOW_NEXT || !info->operand_count_visible)
        return instruction;
    if (operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands->imm.is_relative)
        instruction.target = next + operands->imm.value.u;
    else if (operands->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             operands->mem.base == ZYDIS_REGISTER_RIP)
        instruction.slot = next + (u64)operands->mem.disp.value;
    return instruction;
}

static bool decode_full(const u8 *code, size_t size, u64 address, struct decoded *decoded,
                        struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&decoder, code, size, &decoded->info, decoded->operands)))
        return false;
    *instruction = x86_64_instruction_of(&decoded->info, decoded->operands, address);
    return true;
}

/* Operands take a third of the time, and only those of calls and jumps matter here. */
static bool decode(const u8 *code, size_t size, u64 address, struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    struct decoded decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, &context, code, size, &decoded.info)) ||
        (flow_of(&decoded.info) != FLOW_NEXT && decoded.info.operand_count_visible &&
         !ZYAN_SUCCESS(
             ZydisDecoderDecodeOperands(&decoder, &context, &decoded.info, decoded.operands, 1))))
        return false;
    *instruction = x86_64_instruction_of(&decoded.info, decoded.operands, address);
    return true;
}

/* Direct calls and jumps, nop, and the push of a register. */
static bool is_emulated(const u8 *code, const struct instruction *instruction)
{
    u8 last = code[instruction->size - 1];
    bool is_short = instruction->size == 1 || (instruction->size == 2 && code[0] == 0x41);
    return instruction->target || (is_short && (last == 0x90 || (last >= 0x50 && last <= 0x57)));
}

static bool call_before(const struct code_reader *reader, u64 address, struct instruction *call)
{
    /* The direct call comes first: the tail of its operand can look like an indirect one. */
    static const u8 sizes[] = {5, 6, 2, 3, 4, 7, LONGEST_CALL};
    array_each (size, sizes) {
        u8 code[LONGEST_CALL];
        if (reader->read(reader->context, address - *size, code, *size) == *size &&
            decode(code, *size, address - *size, call) && call->flow == FLOW_CALL &&
            call->size == *size)
            return true;
    }
    return false;
}

static size_t find_way_to(const u8 *code, size_t size, u64 address, u64 target)
{
    for (size_t next = DIRECT_CALL_SIZE; next <= size; next++) {
        const u8 *start = code + next - DIRECT_CALL_SIZE;
        if (load_u32(start + 1, false) == (u32)(target - address - next) &&
            (*start == CALL_OPCODE || *start == JUMP_OPCODE))
            return next;
    }
    return 0;
}

static size_t next_exit(const u8 *code, size_t size, size_t at, u64 address, u64 *target)
{
    /* By opcode, how many bytes follow. A conditional jump is 0x0f, 0x8N and four. */
    static const u8 sizes[256] = {[JUMP_OPCODE] = 4, [0xeb] = 1, [0x0f] = 5};
    for (; at < size; at++) {
        size_t next = at + 1 + sizes[code[at]];
        if (next == at + 1 || next > size || (code[at] == 0x0f && code[at + 1] >> 4 != 8))
            continue;
        i64 step = next == at + 2 ? (int8_t)code[at + 1] : (i32)load_u32(code + next - 4, false);
        *target = address + next + (u64)step;
        if (*target - address >= size)
            return at + 1;
    }
    return 0;
}

static u8 dwarf_number(ZydisRegister name)
{
    static const u8 in_encoding_order[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                           R8,  R9,  R10, R11, R12, R13, R14, R15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return NONE;
    return in_encoding_order[whole - ZYDIS_REGISTER_RAX];
}

static struct traced_value address_of(const struct frame_trace *trace,
                                      const ZydisDecodedOperand *operand)
{
    u8 base = dwarf_number(operand->mem.base);
    if (base == NONE || operand->mem.index != ZYDIS_REGISTER_NONE)
        return (struct traced_value){0};
    return traced_add(trace->registers[base], operand->mem.disp.value);
}

static struct traced_value value_of(const struct frame_trace *trace,
                                    const ZydisDecodedOperand *operand)
{
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return frame_trace_load(trace, address_of(trace, operand));
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        dwarf_number(operand->reg.value) != NONE)
        return trace->registers[dwarf_number(operand->reg.value)];
    return (struct traced_value){0};
}

static void assign(struct frame_trace *trace, const ZydisDecodedOperand *operand,
                   struct traced_value value)
{
    if (operand->size != 64)
        value = (struct traced_value){0};
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && dwarf_number(operand->reg.value) != NONE)
        trace->registers[dwarf_number(operand->reg.value)] = value;
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && value.kind != TRACED_UNKNOWN)
        frame_trace_store(trace, address_of(trace, operand), value);
}

static void push(struct frame_trace *trace, struct traced_value value)
{
    trace->registers[RSP] = traced_add(trace->registers[RSP], -WORD);
    frame_trace_store(trace, trace->registers[RSP], value);
}

static struct traced_value pop(struct frame_trace *trace)
{
    struct traced_value value = frame_trace_load(trace, trace->registers[RSP]);
    trace->registers[RSP] = traced_add(trace->registers[RSP], WORD);
    return value;
}

/* The instructions that build and take down frames. */
static bool trace_frame_work(struct frame_trace *trace, const struct decoded *decoded)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    switch (decoded->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(trace, value_of(trace, to));
        return true;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        assign(trace, to, pop(trace));
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        trace->registers[RSP] = trace->registers[RBP];
        trace->registers[RBP] = pop(trace);
        return true;
    case ZYDIS_MNEMONIC_MOV:
        assign(trace, to, value_of(trace, from));
        return true;
    case ZYDIS_MNEMONIC_LEA:
        assign(trace, to, address_of(trace, from));
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        i64 amount = from->imm.value.s * (decoded->info.mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1);
        assign(trace, to, traced_add(value_of(trace, to), amount));
        return true;
    default:
        return false;
    }
}

/* Hand-written entries end with the system call, and have nothing after it. */
static bool trace_exit(struct frame_trace *trace, const struct decoded *decoded,
                       struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    if (decoded->info.mnemonic == ZYDIS_MNEMONIC_SYSCALL &&
        trace->registers[RAX].kind == TRACED_EXIT)
        instruction->flow = FLOW_TRAP;
    if (decoded->info.mnemonic != ZYDIS_MNEMONIC_MOV || to->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        dwarf_number(to->reg.value) != RAX || from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
        (from->imm.value.u != SYSCALL_EXIT && from->imm.value.u != SYSCALL_EXIT_GROUP))
        return false;
    trace->registers[RAX] = (struct traced_value){.kind = TRACED_EXIT};
    return true;
}

static bool trace_step(struct frame_trace *trace, const u8 *code, size_t size, u64 address,
                       struct instruction *instruction)
{
    struct decoded decoded;
    if (!decode_full(code, size, address, &decoded, instruction))
        return false;
    if (instruction->flow == FLOW_JUMP && decoded.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
        trace->destination = value_of(trace, &decoded.operands[0]);
    if (trace_exit(trace, &decoded, instruction) || instruction->flow != FLOW_NEXT ||
        trace_frame_work(trace, &decoded))
        return true;
    for (size_t i = 0; i < decoded.info.operand_count; i++)
        if (decoded.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            assign(trace, &decoded.operands[i], (struct traced_value){0});
    return true;
}

static bool read_plt_stub(const u8 *code, size_t size, struct plt_stub *stub)
{
    struct decoded decoded;
    struct instruction instruction;
    size = MIN(size, stub->size);
    for (size_t at = 0; at < size; at += instruction.size) {
        if (!decode_full(code + at, size - at, stub->address + at, &decoded, &instruction))
            return false;
        if (decoded.info.mnemonic == ZYDIS_MNEMONIC_PUSH) {
            if (decoded.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
                return false; /* the PLT's header */
            stub->relocation = decoded.operands[0].imm.value.s;
            return true;
        }
        if (instruction.flow == FLOW_JUMP) {
            stub->slot = instruction.slot;
            return stub->slot != 0;
        }
    }
    return false;
}

static bool is_signal_return(const u8 *code, size_t size)
{
    /* mov $__NR_rt_sigreturn, %rax or %eax; syscall */
    static const u8 wide[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    static const u8 narrow[] = {0xb8, 15, 0, 0, 0, 0x0f, 0x05};
    return (size >= sizeof(wide) && memcmp(code, wide, sizeof(wide)) == 0) ||
           (size >= sizeof(narrow) && memcmp(code, narrow, sizeof(narrow)) == 0);
}

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .sp = RSP,
    .fp = RBP,
    .return_address = RIP,
    .has_precise_events = true,
    .pointer_mask = ~UINT64_C(0),
    .callee_saved = BIT(RBX) | BIT(RBP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15),
    /* All general registers: hand-written code keeps its CFA in any of them. */
    .global_register = R15,
    .goroutine_register = R14,
    .sample_mask = 0xff01ff,
    .sample_pc = 8,
    .sample_to_dwarf = {RAX,  RBX,  RCX,  RDX,  RSI,  RDI,  RBP,  RSP,  RIP,  NONE, NONE,
                        NONE, NONE, NONE, NONE, NONE, R8,   R9,   R10,  R11,  R12,  R13,
                        R14,  R15,  NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE},
    .syscall = {2, {0x0f, 0x05}},
    .syscall_column = 0,
    .saved = {15, 10, {14, 13, 12, 7, 9, 8}, 17, 0, {10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20,
                                                     0,  0, 0,  0,  9,  8,  7, 6,  3,  2,  1,  0}},
    .decode = decode,
    .is_emulated = is_emulated,
    .call_before = call_before,
    .find_way_to = find_way_to,
    .next_exit = next_exit,
    .trace_step = trace_step,
    .read_plt_stub = read_plt_stub,
    .is_signal_return = is_signal_return,
    .signal_registers_offset = 40, /* the head of ucontext */
    .signal_registers = {R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX,
                         RSP, RIP},
};
