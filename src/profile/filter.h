/* Which samples and functions a view is to show. An empty list, and a zeroed filter, pass all. */
#pragma once

#include "event/calls.h"
#include "event/evlist.h"
#include "profile/symbolizer.h"

struct time_range {
    u64 from, to;
};

/* From the first sample of a recording, at 0, to its last, at 100. */
struct percent_range {
    double from, to;
};

/* Who was running. */
struct context {
    struct {
        const char *comm; /* equal names are equal pointers */
        i32 pid, tid, cpu;
        u32 event;
        const struct event_part *part;  /* on a hybrid CPU, which of the event's it was */
        const char *cmdline;            /* as in `struct process` */
        u64 parallelism;                /* see parallelism.h; 0 if it is not kept */
        u64 slice;                      /* the start of its quantum of time plus one; or 0 */
        const struct trace_text *trace; /* see trace_texts.h; NULL if it is not kept */
        const char *parent;             /* see trimming.h; equal names are equal pointers */
    } key;
};

/* Of the calls that were timed. Zero and an empty list leave none out. */
struct call_choice {
    string_vec names;
    double slowest; /* percent */
    u64 over;
};

/* The user has said which calls are slow. */
static inline bool call_choice_has_limit(const struct call_choice *choice)
{
    return choice->slowest || choice->over;
}

static inline bool call_choice_is_made(const struct call_choice *choice)
{
    return choice->names.count || call_choice_has_limit(choice);
}

struct sample_filter {
    struct call_choice calls; /* whoever reads the samples applies it: see call_ranges.h */
    string_vec comms, dsos, symbols;
    const char *symbol_part; /* that a function's name must hold; or NULL */
    bool needs_parent;
    i32_vec pids, tids, cpus, parallelisms;
    VEC(struct time_range) times; /* in order, and apart: see filter_add_time() */
    /* In place of those. They differ for each recording: see filter_place_percents(). */
    VEC(struct percent_range) percents;
    const char *times_as_given; /* may be NULL */
};

static inline bool filter_has_times(const struct sample_filter *filter)
{
    return filter->times.count || filter->percents.count;
}

struct context context_of(const struct thread *thread, const struct record *record);

void filter_add_time(struct sample_filter *filter, struct time_range range);
/* Adds the times that the percents of `filter` stand for, in a recording that spans `whole`. */
void filter_place_percents(struct sample_filter *placed, const struct sample_filter *filter,
                           struct time_range whole);
bool filter_accepts_time(const struct sample_filter *filter, u64 time);

struct clipped_intervals {
    struct interval_list list;
    interval_vec parts;
};

/*
 * Whether any of a sample lies in the times. One that has intervals is cut down to that part, and
 * then points into `clipped`.
 */
bool filter_clip_sample(const struct sample_filter *filter, struct record *record,
                        struct clipped_intervals *clipped);

/* Its list for the sort key "comm", "dso" or "symbol". NULL for any other. */
const string_vec *filter_names_for(const struct sample_filter *filter, const char *key);
bool filter_accepts_context(const struct sample_filter *filter, const struct context *context);
/* A symbol matches with or without its parameters, mangled or not. */
bool filter_accepts_function(const struct sample_filter *filter, const struct function *function);
void filter_deinit(struct sample_filter *filter);
