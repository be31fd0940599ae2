/*
 * Charges a run's time to its causes. A program that ends has a critical path. A server has none:
 * there idle waits are set aside, and the others are charged to whoever kept them waiting.
 */
#pragma once

#include "analysis/causes/critical_path.h"
#include "analysis/causes/suspects.h"
#include "formats/recording.h"

/* The waits of one place, and what they were kept waiting by. */
struct blame {
    u32 place;
    charge_list charges;
    double time;
};

enum inquiry_kind {
    INQUIRY_NONE, /* the recording does not have its threads' lives */
    INQUIRY_OF_PATH,
    INQUIRY_OF_SERVER,
};

struct inquiry {
    enum inquiry_kind kind;
    const struct history *history;
    struct wakers wakers;
    struct places places;
    struct lineup lineup;
    struct critical_path path;

    charge_list charges;      /* the path's; or all running and all waits that are not idle */
    double whole;             /* their time, with what is unknown of the path */
    double divided;           /* as in `struct walk` */
    VEC(struct blame) blames; /* of the longest waits */
    u32 timer;                /* the place whose sleep sets the length of the run, or NO_PLACE */
};

/* It must stay where it is. The profile's history is finished, and may be empty. */
void inquiry_init(struct inquiry *inquiry, const struct recording *recording,
                  struct profile *profile, struct symbolizer *symbolizer);
void inquiry_deinit(struct inquiry *inquiry);

static inline const struct place *inquiry_place(const struct inquiry *inquiry, u32 place)
{
    return &inquiry->places.all.items[place];
}

/* The time of the waits for locks that count: on a path, those that its threads caused. */
double inquiry_lock_time(const struct inquiry *inquiry);
/* Of the lock that a sample of that place waits for; or NULL. The caller frees. */
char *inquiry_name_lock(const struct inquiry *inquiry, const struct recording *recording,
                        const struct place *place, u32 sample);
