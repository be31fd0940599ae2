/* Programs that were announced, and have not said hello. A zeroed list is empty. */
#pragma once

#include "base/idmap.h"
#include "capture/heap/omissions.h"

struct launches {
    struct idmap by_ticket;
};

/* `pid` may be 0. Replaces what was said of this ticket before. */
void launches_add(struct launches *launches, u64 ticket, const char *path, i32 pid,
                  enum heap_obstacle obstacle);
/* It has said hello, or was not started after all. */
void launches_remove(struct launches *launches, u64 ticket);
/* Whether one was given the library so lately that it may be about to load it. */
bool launches_are_under_way(const struct launches *launches);
/* Lists the rest as not followed, and empties the list. `omissions` may be NULL. */
void launches_finish(struct launches *launches, struct omissions *omissions);
