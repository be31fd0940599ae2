#include "capture/live_source.h"

#include "capture/process/process_memory.h"

#define FIRST_STACK_READ (8 * KIB)

void source_unwind_copy(const struct source_sink *sink, const struct arch *arch,
                        const struct thread_state *state, const u8 *stack, size_t size,
                        enum stack_reach reach, struct record *record)
{
    u64 registers[ARCH_REGISTERS], count = 0;
    for (u64 left = state->mask; left; left &= left - 1)
        registers[count++] = state->registers[__builtin_ctzll(left)];

    record->type = PERF_RECORD_SAMPLE;
    record->misc = PERF_RECORD_MISC_USER;
    record->sample = (struct sample){.ip = state->registers[arch->sample_pc],
                                     .registers_abi = state->is_32_bit ? PERF_SAMPLE_REGS_ABI_32
                                                                       : PERF_SAMPLE_REGS_ABI_64,
                                     .registers = {(u8 *)registers, count, false},
                                     .stack = stack,
                                     .stack_size = size,
                                     .stands_for_time = true};
    if (state->mask || state->is_32_bit)
        sink->unwind(sink->records.context, record, state->mask, reach);
    record->sample.registers = (struct words){0};
    record->sample.stack = NULL;
    record->sample.stack_size = 0;
}

void source_unwind_thread(const struct source_sink *sink, const struct arch *arch,
                          const struct thread_state *state, struct record *record)
{
    u8 stack[FIRST_STACK_READ];
    size_t size =
        process_memory_read(record->tid, thread_state_sp(arch, state), stack, sizeof(stack));
    source_unwind_copy(sink, arch, state, stack, size, REACH_ALL, record);
}
