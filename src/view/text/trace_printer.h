/* Takes what `trace` hears of, and prints the lines that are asked for, in the order of time. */
#pragma once

#include "view/text/trace_view.h"

struct trace_choice {
    u64 least_duration, least_stack;
    u64 most_events;     /* 0 for no limit */
    u64 most_totals;     /* of each thread; likewise */
    bool merges_threads; /* in the totals */
    bool only_failures, only_summary, with_summary, with_errnos, as_json;
    bool shows_clock; /* times are the clock's own, and do not count from the start */
};

struct held_line {
    u64 time, order;
    char *text;
};

struct trace_printer {
    const struct trace_choice *choice;
    struct trace_style style;
    struct syscall_log log;
    struct out out;
    TABLE(struct sample_total) samples;
    /* May be set, where lines come from two sources. They then wait for trace_printer_release(). */
    bool holds_lines;
    VEC(struct held_line) held;
    u64 heard, printed;
};

/* It must stay where it is. `shown` and `filter` are for the log. It prints to standard error. */
void trace_printer_init(struct trace_printer *printer, const struct trace_choice *choice,
                        const struct trace_style *style, const struct arch *arch, const bool *shown,
                        const struct trace_filter *filter);
void trace_printer_deinit(struct trace_printer *printer);

struct trace_sink trace_printer_sink(struct trace_printer *printer);
/* Nothing from before `time` is still to come. */
void trace_printer_release(struct trace_printer *printer, u64 time);
/* Prints the rest. It adds to `totals`, which the kernel has kept; with NULL there is no summary.
 */
void trace_printer_finish(struct trace_printer *printer, syscall_totals *totals, u64 lost);

static inline bool trace_printer_is_full(const struct trace_printer *printer)
{
    return printer->choice->most_events && printer->printed >= printer->choice->most_events;
}
