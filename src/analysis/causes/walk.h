/*
 * Walks back through time from a thread, and at each wait crosses to the thread that ended it:
 *
 *     main     ====|- - - - - - - - - - - - - -|==     = is charged
 *     worker       |=====|- - - - -|===========|
 *     reader   ..........|=========|............
 *
 * Each moment of the walk is charged to the sample that says what its thread did then. Where
 * several may have ended a wait, the walk divides, and its parts join again where they meet.
 */
#pragma once

#include "analysis/causes/wakers.h"
#include "profile/path.h"

struct charge {
    u32 sample; /* NO_SAMPLE for running that no sample saw */
    u32 life;
    double time;
};

typedef VEC(struct charge) charge_list;

struct walker {
    u64 time;
    u32 life;
    u8 hops; /* since time last moved */
    double weight;
};

struct life_account {
    double ran, sampled;
    u64 samples;
};

struct walk {
    const struct wakers *wakers;
    const struct history *history;
    const bool *stops; /* by sample: waits that are not crossed. May be NULL. */
    struct path *path; /* gets the pieces of waits. May be NULL. */

    /* In weighted time, since the charges were last taken. */
    double unknown;           /* in which the thread's state is not known */
    double inferred, divided; /* the waits that were crossed so */
    u64 steps;

    VEC(struct walker) walkers; /* in order of time */
    double *by_sample;
    struct life_account *by_life;
    u32_vec samples, lives; /* those of the two that are in use */
};

void walk_init(struct walk *walk, const struct wakers *wakers);
void walk_deinit(struct walk *walk);

/* From `to` back to `from`. Each nanosecond is charged `weight` times. */
void walk_back(struct walk *walk, u32 life, u64 from, u64 to, double weight);
/* The same from the end of a wait, which is crossed whether or not it is a stop. */
void walk_from_wait(struct walk *walk, struct wait_ref ref, u64 from, double weight);

/* Charges all of a thread's running once, and walks nowhere. */
void walk_all_running(struct walk *walk, u32 life);
/* Multiplies all that has been charged. */
void walk_scale(struct walk *walk, double factor);

/* Appends the charges and starts afresh. Samples of running are fitted to the time that ran. */
void walk_take_charges(struct walk *walk, charge_list *charges);
