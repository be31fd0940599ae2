/* The events of one recording, and which of them a record's id stands for. */
#pragma once

#include "base/table.h"
#include "event/abi.h"

struct event {
    struct perf_event_attr attr;
    char *name;
    u64_vec ids;
    bool most_precise; /* the P modifier */
};

struct event_id {
    u64 key;
    u32 event;
    u64 last_count; /* for leader sampling, whose samples hold running totals */
};

/* A zeroed list is empty. */
struct evlist {
    VEC(struct event) events;
    TABLE(struct event_id) ids;
    bool swap; /* records have the other byte order */
};

/* `name` is copied, and made up from the attr if NULL. The result lasts until the next addition. */
struct event *evlist_add(struct evlist *list, const struct perf_event_attr *attr, const char *name);
void evlist_add_id(struct evlist *list, u32 event, u64 id);
/* Only before any id is added. */
void evlist_remove(struct evlist *list, size_t index);
struct event *evlist_find_id(const struct evlist *list, u64 id);
void evlist_deinit(struct evlist *list);

/* Takes `name`. */
void event_rename(struct event *event, char *name);

/* Whether the period is in nanoseconds. */
bool event_counts_time(const struct perf_event_attr *attr);
/* Whether it exists only to carry mmap and task records. */
bool event_is_dummy(const struct perf_event_attr *attr);
bool event_is_hardware(const struct perf_event_attr *attr);
/* Whether its samples hold registers and stack bytes for ferv to unwind. */
bool event_copies_stack(const struct perf_event_attr *attr);
/* Whether its samples' branch records are the CPU's call stack. */
bool event_has_lbr_stack(const struct perf_event_attr *attr);
