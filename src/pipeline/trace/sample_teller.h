/* Turns samples, live or from a file, into what `trace` shows: calls, faults and tracepoints. */
#pragma once

#include "capture/syscall_event.h"
#include "event/trace_formats.h"
#include "pipeline/trace/stack_names.h"

enum traced_kind {
    TRACED_NOTHING,
    TRACED_MINOR_FAULT,
    TRACED_MAJOR_FAULT,
    TRACED_TRACEPOINT,
    TRACED_ENTRY, /* these two go to the sink of calls */
    TRACED_RETURN,
};

struct traced_place {
    const char *name; /* NULL if unknown; the offset is then the address */
    u64 offset;
};

struct traced_sample {
    enum traced_kind kind;
    u64 time;
    i32 pid, tid, cpu;
    const char *comm;
    const char *const *stack; /* as in `struct syscall_event` */

    struct traced_place code, data; /* of a fault: its function, and the file that it touched */
    bool is_in_kernel;
    const char *event, *fields; /* of a tracepoint */
};

struct trace_sink {
    struct syscall_sink calls;
    void (*add_sample)(void *context, const struct traced_sample *sample); /* with that context */
};

struct sample_teller_setup {
    const struct evlist *events;
    const buffer *tracing_data;
    const struct machine *machine;
    const struct arch *arch;
    struct trace_sink sink;
    bool joins_calls;      /* raw_syscalls are calls, and not just tracepoints */
    bool prints_as_kernel; /* fields are in the tracepoint's own format */
};

struct told_event {
    enum traced_kind kind;
    struct trace_field number, values; /* of a call: its arguments, or its result */
};

struct sample_teller {
    struct sample_teller_setup setup;
    VEC(struct told_event) events; /* the owner may set a kind to TRACED_NOTHING */
    struct trace_formats *formats;
    struct stack_names stack;
    buffer text;
};

/* It must stay where it is. */
void sample_teller_init(struct sample_teller *teller, const struct sample_teller_setup *setup);
void sample_teller_deinit(struct sample_teller *teller);

void sample_teller_add(struct sample_teller *teller, const struct thread *thread,
                       const struct record *record);
