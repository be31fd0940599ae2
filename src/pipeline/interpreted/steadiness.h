/*
 * Decides whether a sample's native frames belong under interpreted frames that were read a moment
 * later. They do if the thread was at the same place at its last reading, before the sample, and
 * has not been elsewhere in between. That cannot be seen, but its chance can: it is how often, of
 * three readings in a row, the middle one was elsewhere than the two around it. Readings keep the
 * samples' beat, and a loop that keeps it too seems to stand still; so some middle ones are
 * glances, taken at random times.
 *
 * A place is a hash of frames from the root. A reading has one for each group of frames that a
 * native frame of the loop runs, and one for the whole stack without its last line.
 */
#pragma once

#include "pipeline/interpreted/namer.h"

struct place_record {
    u64 key;
    u32 returns, strays; /* of those, where the reading between was elsewhere */
    u32 glances;         /* of those, where it was a glance */
};

/* A zeroed one is empty. Threads share it. */
typedef TABLE(struct place_record) place_records;

/* A thread's last readings, the latest first: the whole stack's place, then each group's. */
struct recent_places {
    u64_vec readings[3];
    u64_vec glance; /* since the latest, or empty */
};

/* `frames` may be empty, for a thread that was not running. */
void steadiness_note(place_records *records, struct recent_places *recent,
                     const script_frames *frames);
bool steadiness_wants_glance(const place_records *records, const struct recent_places *recent);
void steadiness_note_glance(struct recent_places *recent, const script_frames *frames);
/* Of the latest reading: the whole stack, or its groups from the root down to this one. */
bool steadiness_of_stack(const place_records *records, const struct recent_places *recent);
bool steadiness_of_group(const place_records *records, const struct recent_places *recent,
                         size_t group);
void recent_places_deinit(struct recent_places *recent);
