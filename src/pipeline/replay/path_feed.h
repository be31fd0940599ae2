/*
 * Makes a reader's records those of a critical path. A sample that lies on it gets its weight there
 * and becomes one of the recording's last event; any other is dropped. Time that no sample stands
 * for comes as made-up samples, each with a label for a stack.
 */
#pragma once

#include "formats/reader.h"
#include "profile/path.h"

struct path_feed {
    struct path path; /* owned */
    u32 event;
    bool hides_kernel; /* the samples of running do */

    size_t next_sample, next_piece, next_gap, labels_named;
    bool holds, has_ended;
    struct record held; /* read, but later than a gap that is still to come */
    u64 chain[2];
    interval_vec parts;
    struct interval_list list;
};

/* Takes `path`. */
void path_feed_init(struct path_feed *feed, struct path *path, const struct evlist *events);
/* A zeroed one too. */
void path_feed_deinit(struct path_feed *feed);

/* As reader_next(). The reader must be at its start, and is used by no one else. */
bool path_feed_next(struct path_feed *feed, struct reader *reader, struct record *record);
