/*
 * Who held the GIL, or its like. Its waits end by a timeout as often as by a hand-over, so the
 * holder is the thread of that process which was interpreting meanwhile.
 */
#pragma once

#include "profile/history.h"

static inline bool segment_awaits_interpreter(const struct history *history,
                                              const struct life_segment *segment)
{
    return segment->sample != NO_SAMPLE &&
           history->samples.items[segment->sample].address == INTERPRETER_LOCK_ADDRESS;
}

/* It ran, or was put off its CPU; a holder keeps the lock through both. */
static inline bool segment_may_hold(const struct history *history,
                                    const struct life_segment *segment)
{
    return segment->state != STATE_BLOCKED && !segment_awaits_interpreter(history, segment);
}

/* The one of the lives that held it last during the wait, or NO_LIFE. */
u32 interpreter_lock_holder(const struct history *history, const struct life_segment *wait,
                            const u32_vec *lives);
