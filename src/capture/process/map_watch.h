/* Stands in for the kernel's mmap records where there are none, by reading /proc again. */
#pragma once

#include "capture/process/snapshot.h"

struct watched_record {
    u64 hash;
    u64 start, size; /* of a map */
};

typedef VEC(struct watched_record) watched_records;

/* For one process, from its last exec on. A zeroed one has seen nothing. */
struct map_watch {
    watched_records seen; /* at the last look, by hash */
    u64 next_look;
};

/* Passes on the names and maps that are new. */
void map_watch_look(struct map_watch *watch, i32 pid, const struct record_sink *sink);
/* The same, but only so often that looking takes a small share of the time. */
void map_watch_look_if_due(struct map_watch *watch, i32 pid, const struct record_sink *sink);
void map_watch_deinit(struct map_watch *watch);
