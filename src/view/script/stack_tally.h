/* Samples counted by their stacks, for the output of perf's scripts stackcollapse and flamegraph.
 */
#pragma once

#include "profile/symbolizer.h"
#include "view/json.h"

enum stack_root {
    ROOT_OF_COMM,    /* "name", "name-PID", "name-TID" or "name-PID/TID" */
    ROOT_OF_PROCESS, /* "name (PID)" */
    ROOT_OF_NOTHING,
};

struct stack_style {
    enum stack_root root;
    bool with_pid, with_tid;
    bool marks_kernel, tidies_java;
};

struct counted_frame {
    struct {
        const char *name; /* equal names are equal pointers */
        u32 caller, is_kernel;
    } key;
    u64 samples; /* its own */
    u32 first_callee, next;
};

struct stack_tally {
    const struct stack_style *style;
    struct locations *locations;
    struct symbolizer *symbolizer;

    TABLE(struct counted_frame) frames; /* the first is the root of all */
    VEC(const char *) names;            /* by function */
    struct strpool strings;
    stack_frames stack;
    buffer text;
};

/* All three must outlive it. */
void stack_tally_init(struct stack_tally *tally, const struct stack_style *style,
                      struct locations *locations, struct symbolizer *symbolizer);
void stack_tally_deinit(struct stack_tally *tally);

/* `location` is the sample's own. */
void stack_tally_add(struct stack_tally *tally, const struct thread *thread,
                     const struct perf_event_attr *attr, const struct record *record, u32 location);

/* "name;main;hot 12", in the order of the text. */
void stack_tally_print_lines(struct out *out, const struct stack_tally *tally);
/* Once: the tree that d3-flame-graph takes. */
void stack_tally_print_tree(struct out *out, struct stack_tally *tally);
