/* The table of `report -T`, in perf's two layouts or as JSON. */
#pragma once

#include "profile/filter.h"
#include "profile/thread_counts.h"
#include "view/json.h"

struct thread_count_view {
    const thread_counts *counts;
    const struct evlist *events;
    const struct sample_filter *filter; /* its pids and tids choose the rows */
};

/* With `is_raw`, each count has a line of its own. */
void thread_counts_print_text(struct out *out, const struct thread_count_view *view, bool is_raw);
void thread_counts_print_json(struct json *json, const struct thread_count_view *view);
