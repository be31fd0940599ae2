/* The files of tracefs in which probes are defined, a line for each. */
#pragma once

#include "base/error.h"

static inline const char *probe_control_name(bool is_kernel)
{
    return is_kernel ? "kprobe_events" : "uprobe_events";
}

/* Opens one to append to. `what` is for the error. The caller closes both, also after a failure. */
struct error *probe_control_open(bool is_kernel, const char *what, int *tracefs,
                                 int *control) MUST_CHECK;
/* For a definition of `event` that failed with `cause`, with the kernel's reason if it gave one. */
struct error *probe_control_refusal(int tracefs, const char *what, const char *event,
                                    int cause) MUST_CHECK;
