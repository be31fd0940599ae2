/*
 * Tells where an interrupted frame keeps its caller, in code that may be building that frame or
 * taking it down. It runs the code on paper along one path, up to a place where the runtime's
 * usual rule holds, and applies the rule there:
 *
 *     push rbp          <- interrupted here
 *     sub  rsp, 32
 *     call ...          <- the frame has 48 bytes here, so the return address is at sp now
 */
#pragma once

#include "arch/frame_trace.h"

enum outlook_end {
    OUTLOOK_GOES_ON, /* nothing below has happened within the budget */
    OUTLOOK_CALLS,
    OUTLOOK_RETURNS,
    OUTLOOK_JUMPS,   /* to a computed address */
    OUTLOOK_SETS_FP, /* it has made a frame record */
    OUTLOOK_POPS_FP, /* it was about to; the trace is from before that */
};

struct outlook_query {
    struct code_reader code;
    u64 pc;
    bool stops_at_fp;  /* else the last two ends are not used */
    bool takes_branch; /* the first one; any other is passed by */
};

struct frame_outlook {
    enum outlook_end end;
    struct frame_trace trace;
    u64 last_pc; /* of the last instruction that it looked at */
};

/* The caller's registers, in terms of those of the interrupted frame. */
struct way_out {
    struct traced_value pc, sp, fp;
};

void frame_outlook_take(const struct arch *arch, const struct outlook_query *query,
                        struct frame_outlook *outlook);

/* Each takes the frame to be so at the end of the trace. A frame record lies at its top. */
struct way_out way_out_by_size(const struct arch *arch, const struct frame_trace *trace, u32 size);
struct way_out way_out_by_fp(const struct arch *arch, const struct frame_trace *trace);
struct way_out way_out_with_no_frame(const struct arch *arch, const struct frame_trace *trace);
/* It has popped its return address, and jumps there. */
struct way_out way_out_by_jump(const struct arch *arch, const struct frame_trace *trace);
