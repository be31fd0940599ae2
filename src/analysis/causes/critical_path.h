/* What the end of a run waited for: the walk from its last moment back to its first. */
#pragma once

#include "analysis/causes/walk.h"

struct critical_path {
    u32 last_life; /* NO_LIFE if no thread ever ran */
    bool has_end;  /* else the target went on, and the path ends in the thread that ran last */
    u64 start, end;
    charge_list charges;
    double unknown;           /* the rest of the wall time */
    double inferred, divided; /* as in `struct walk` */
};

/* `wall` may be 0 if it is unknown. `weights`, if it is not NULL, gets the path for a replay. */
void critical_path_find(struct critical_path *path, const struct wakers *wakers, u64 wall,
                        struct path *weights);
void critical_path_deinit(struct critical_path *path);

/* What a reader should know of how wakers were found, as a sentence; or NULL. The caller frees. */
char *causes_caveat(const struct wakers *wakers, double inferred, double divided, double whole);
