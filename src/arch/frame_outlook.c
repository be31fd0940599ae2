#include "arch/frame_outlook.h"

#define BUDGET 48
#define WORD 8

static enum outlook_end end_at(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL                           ? OUTLOOK_CALLS
           : instruction->flow == FLOW_RETURN                       ? OUTLOOK_RETURNS
           : instruction->flow == FLOW_JUMP && !instruction->target ? OUTLOOK_JUMPS
                                                                    : OUTLOOK_GOES_ON;
}

void frame_outlook_take(const struct arch *arch, const struct outlook_query *query,
                        struct frame_outlook *outlook)
{
    bool takes_branch = query->takes_branch;
    u64 pc = query->pc;
    *outlook = (struct frame_outlook){OUTLOOK_GOES_ON, frame_trace_at_start(), pc};
    for (unsigned i = 0; i < BUDGET && !outlook->end; i++) {
        u8 code[INSTRUCTION_MAX_SIZE];
        struct instruction step;
        struct frame_trace next = outlook->trace;
        size_t size = query->code.read(query->code.context, pc, code, sizeof(code));
        if (!arch->trace_step(&next, code, size, pc, &step) || step.flow == FLOW_TRAP)
            return;
        struct traced_value fp = next.registers[arch->fp];
        outlook->last_pc = pc;
        outlook->end = end_at(&step);
        if (query->stops_at_fp && (fp.kind != TRACED_SUM || fp.base != arch->fp || fp.offset))
            outlook->end = fp.kind == TRACED_LOADED ? OUTLOOK_POPS_FP : OUTLOOK_SETS_FP;
        if (outlook->end != OUTLOOK_POPS_FP)
            outlook->trace = next;
        bool jumps = step.flow == FLOW_JUMP || (step.flow == FLOW_BRANCH && takes_branch);
        takes_branch &= step.flow != FLOW_BRANCH;
        pc = jumps ? step.target : pc + step.size;
    }
}

static struct way_out way_out_by_record(const struct frame_trace *trace, struct traced_value record)
{
    return (struct way_out){frame_trace_load(trace, traced_add(record, WORD)),
                            traced_add(record, 2 * WORD), frame_trace_load(trace, record)};
}

struct way_out way_out_by_size(const struct arch *arch, const struct frame_trace *trace, u32 size)
{
    return way_out_by_record(trace, traced_add(trace->registers[arch->sp], (i64)size - 2 * WORD));
}

struct way_out way_out_by_fp(const struct arch *arch, const struct frame_trace *trace)
{
    return way_out_by_record(trace, trace->registers[arch->fp]);
}

struct way_out way_out_with_no_frame(const struct arch *arch, const struct frame_trace *trace)
{
    struct traced_value sp = trace->registers[arch->sp], fp = trace->registers[arch->fp];
    return arch->has_link_register
               ? (struct way_out){trace->registers[arch->return_address], sp, fp}
               : (struct way_out){frame_trace_load(trace, sp), traced_add(sp, WORD), fp};
}

struct way_out way_out_by_jump(const struct arch *arch, const struct frame_trace *trace)
{
    return (struct way_out){trace->destination, trace->registers[arch->sp],
                            trace->registers[arch->fp]};
}
