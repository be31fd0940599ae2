/* What a stream of records says about its own completeness. A zeroed tally is empty. */
#pragma once

#include "base/strpool.h"
#include "event/interpreted.h"
#include "event/record.h"

struct throttle {
    struct {
        u32 event;
        i32 cpu;
    } key;
    u64 since; /* 0 while sampling runs */
};

/* What a recorder gave up, apart from samples for which the kernel had no room. */
enum given_up {
    GIVEN_UP_SIDE_BAND, /* mmap and task records, in full rings */
    GIVEN_UP_SWITCHES,  /* switch records, the same */
    GIVEN_UP_DROPPED,   /* those of the lost samples that its own backlog had no room for */
    GIVEN_UP_THINNED,   /* samples for which others stand */
    GIVEN_UP_TIME,      /* in which an event had no counter */
    GIVEN_UP_OUT_OF,    /* all the time in which that event should have run */
    GIVEN_UP_COUNT,
};

/* A runtime whose code is unlike a C compiler's. */
struct code_maker {
    const char *name;
    const char *remedy; /* for code that cannot be unwound; NULL if none is known */
};

/* Where walks have ended, and why. */
struct cut_place {
    struct {
        const char *module; /* its label, or NULL; equal labels are equal pointers */
        u64 end;
    } key;
    struct code_maker maker; /* zero unless the code is of a known one */
    u64 stacks;
};

struct tally {
    u64 samples;
    u64 first_time, last_time;
    u64 walks[WALK_END_COUNT];
    u64 lost_in_rings, lost_by_event;
    u64 given_up[GIVEN_UP_COUNT]; /* no record in a file tells of these */
    u64 throttles, throttled_time;
    TABLE(struct throttle) throttled;
    TABLE(struct cut_place) cut_places; /* see unwind/cut_places.h */
    struct strpool strings;
    u64 interpreted, marks[MARK_COUNT]; /* running samples with such frames, and each mark */
    u64 chains, callerless_chains;      /* of user code, by frame pointers */
};

void tally_add(struct tally *tally, const struct record *record);
void tally_deinit(struct tally *tally);

u64 tally_lost(const struct tally *tally);
/* Stacks that ferv unwound, and those of them that did not reach the root. */
u64 tally_walked(const struct tally *tally);
u64 tally_cut(const struct tally *tally);
/* Rounded down, so that 100.0 means all. A completed stack is not whole. */
double tally_whole_percent(const struct tally *tally);
double tally_completed_percent(const struct tally *tally);
/* Appends those two to a list, each after a comma. Nothing if no stack was unwound. */
void tally_put_stack_shares(buffer *line, const struct tally *tally);
