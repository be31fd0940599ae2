/* The samples of a recording, in time order, with the machine as it was at each and stacks unwound.
 */
#pragma once

#include "event/tally.h"
#include "formats/reader.h"
#include "pipeline/replay/event_switch.h"
#include "pipeline/replay/file_modules.h"
#include "pipeline/replay/path_feed.h"
#include "pipeline/replay/window_series.h"
#include "profile/call_ranges.h"
#include "profile/core_shares.h"
#include "profile/folding.h"
#include "profile/thread_counts.h"

struct replay_options {
    const char *path;
    bool force;
    u64 since; /* for a folder of windows; 0 for all */
    const char *symfs, *kallsyms, *vmlinux;
    const char *cache;   /* perf's build-id cache; NULL for ~/.debug */
    bool shows_native;   /* interpreters' own frames are not folded; see profile/folding.h */
    bool reads_no_dwarf; /* lines and inline frames are only those that the recording holds */
    bool ignores_vmlinux;
    bool may_be_live; /* a pipe is read as it arrives, and so only once */
    struct event_switch_options switching;
};

struct replay {
    struct input_file file;
    struct recording recording;
    struct reader *reader; /* of a folder, that of the present window; then it may be NULL */
    struct window_series windows;
    struct machine machine;
    struct tally tally;
    /* Of the first event: what replay_into() has met, also outside the filter's times. */
    u64 first_event_period;
    core_shares first_event_parts;
    u32 outside_lives;           /* after that, the location that gap_rows_add() returned */
    const struct arch *arch;     /* NULL if ferv has none for it */
    bool unwinds;                /* clear it if stacks are of no interest */
    struct call_ranges calls;    /* may be set, to count as a part of any filter's times */
    thread_counts thread_counts; /* of the records so far */
    bool omits_gaps;             /* set it for a profile that has only what was sampled */
    bool yields_task_records;    /* set it for switches, execs and exits among the samples */

    char *cache;
    struct dwarf_allowance no_dwarf;
    struct debug_search search;
    struct file_modules modules;
    struct unwinder *unwinder;
    struct folder folder;
    struct event_switch switching;
    struct record_sink watcher; /* see replay_watch() */
    bool wants_file_order;
    size_t functions_known;
    struct record leader; /* a sample that stands for several events */
    size_t member;
    bool in_group;
    struct sample_filter placed; /* has only times: see replay_place_percents() */
    struct clipped_intervals clipped, clipped_to_calls;
    struct profile *historian; /* see replay_keep_history() */
    bool follows_path;
    struct path_feed feed;
};

/* The replay must stay where it is. Close it also after a failure. */
struct error *replay_open(struct replay *replay, const struct replay_options *options,
                          const struct diag *diag) MUST_CHECK;
void replay_close(struct replay *replay);

/* Before the first sample: the profile's history gets all, and is finished after the last. */
void replay_keep_history(struct replay *replay, struct profile *profile);
/* Reads the whole file once on the side, for a history with no stacks. */
struct error *replay_read_history(struct replay *replay, struct history *history) MUST_CHECK;
/* The same, from switch records, for a history that has only running. */
struct error *replay_read_turns(struct replay *replay, struct history *history) MUST_CHECK;
/* Before a filter that has percents is used: reads the whole file on the side, for its span. */
struct error *replay_place_percents(struct replay *replay,
                                    const struct sample_filter *filter) MUST_CHECK;
/* Before the first sample: gives only what lies on the path, which it takes. See path_feed.h. */
void replay_follow_path(struct replay *replay, struct path *path);

/*
 * Before the first sample: `watcher` gets each record of the file, of every type and with no
 * filter. The machine has taken it by then, and a sample has not been unwound.
 */
void replay_watch(struct replay *replay, struct record_sink watcher, bool in_file_order);

/* The sample and its thread are valid until the next call. */
bool replay_next(struct replay *replay, struct record *record, struct thread **thread);
/* The same, for what lies in the filter's times; see filter_clip_sample(). */
bool replay_next_in_times(struct replay *replay, const struct sample_filter *filter,
                          struct record *record, struct thread **thread);
/* Reads all the rest into a profile, and adds the gaps of its books. */
void replay_into(struct replay *replay, const struct sample_filter *filter,
                 struct profile *profile);
/* What ended the reading early, if that is a failure. */
struct error *replay_error(const struct replay *replay) MUST_CHECK;
