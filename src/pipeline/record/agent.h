/* Sampling that never stops, cut into recordings that each stand alone. */
#pragma once

#include "pipeline/live/request.h"

struct agent_request {
    struct record_request record;
    const char *folder;
    u64 every, keep;
    u64 max_dwarf; /* the size of its dwarf_allowance */
    /* Gets each finished window, before older ones are removed. May be NULL. */
    void (*on_window)(void *context, const char *path);
    void *context;
};

/* Runs until the target ends, the time is up or a signal comes. Sets the number of windows. */
struct error *agent_run(struct agent_request *request, const struct diag *diag,
                        u64 *windows) MUST_CHECK;
