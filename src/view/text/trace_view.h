/* System calls, faults, tracepoints and their totals, in the layouts of `perf trace`. */
#pragma once

#include "analysis/waits/syscall_log.h"
#include "pipeline/trace/sample_teller.h"
#include "view/json.h"

struct trace_style {
    u64 start;       /* times count from it */
    u64 most_frames; /* 0 for all */
    bool hides_comm, hides_thread;
    bool has_no_calls; /* a tracepoint's line then leaves no room for a duration */
};

void call_print_text(struct out *out, const struct finished_call *call,
                     const struct trace_style *style);
void traced_print_text(struct out *out, const struct traced_sample *sample,
                       const struct trace_style *style);
/* Each is a line of its own. */
void call_print_json(struct out *out, const struct finished_call *call,
                     const struct trace_style *style);
void traced_print_json(struct out *out, const struct traced_sample *sample,
                       const struct trace_style *style);

/* One thread's faults and tracepoints. */
struct sample_total {
    i32 key; /* its id */
    u64 all, major_faults, minor_faults;
    char comm[COMM_SIZE];
};

struct trace_summary {
    const struct arch *arch;
    syscall_totals *totals;
    const struct sample_total *samples;
    const struct errno_total *errnos;
    size_t sample_count, errno_count;
    u64 most_totals;             /* of each thread; 0 for all */
    bool with_errnos, is_merged; /* all threads are then one, with the id 0 */
};

/* Sorts the totals, and adds empty ones. `json` is NULL for text. */
void totals_print(struct out *out, struct json *json, const struct trace_summary *summary);
