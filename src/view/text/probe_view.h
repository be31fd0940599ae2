/* Probes, and the places and variables for them, in the layouts of `perf probe`. */
#pragma once

#include "base/out.h"
#include "capture/probes/named/plan.h"

/* A line for each site of an event that has just been added. */
void probe_print_added(struct out *out, const struct probe_event *event,
                       const struct probe_spec *spec);
/* A line for each site of those that the kernel has. */
void probes_print_listed(struct out *out, const probe_events *events,
                         const struct debug_search *search);

/* Sorts the names, and prints each once if the filter accepts it. */
void probe_print_functions(struct out *out, string_vec *names, const char *filter, bool demangles);
void probe_print_variables(struct out *out, const struct probed_file *file,
                           struct probe_point *point, const char *filter);

struct line_range {
    u64 from, to; /* in the file; both are included */
};

/* `text` is the source file's, and is spoiled. Lines that can take a probe get their numbers. */
void probe_print_lines(struct out *out, const struct probe_lines *lines, const char *function,
                       struct line_range range, char *text);
