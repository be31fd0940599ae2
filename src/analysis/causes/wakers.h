/*
 * Who ended each wait. With privilege the scheduler has said so. Otherwise it is inferred from the
 * recorder's clues and from the threads that ran just then, and several may share it. See
 * docs/causes.md for the rules.
 */
#pragma once

#include "profile/history.h"

struct wait_ref {
    u64 end;
    u32 life, segment;
};

struct wakers {
    const struct history *history;
    u32_vec lives;              /* each wait has some of these; see `struct life_segment` */
    VEC(struct wait_ref) waits; /* all that are blocked, by their ends */
};

/* Fills in the wakers of the history's segments. It must be finished, and outlive them. */
void wakers_init(struct wakers *wakers, struct history *history);
void wakers_deinit(struct wakers *wakers);

static inline u32 waker_of(const struct wakers *wakers, const struct life_segment *wait,
                           size_t index)
{
    return wakers->lives.items[wait->first_waker + index];
}

static inline const struct life_segment *wait_at(const struct history *history, struct wait_ref ref)
{
    return &history->lives.items[ref.life].segments.items[ref.segment];
}
