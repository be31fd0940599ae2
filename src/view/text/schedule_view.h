/* The scheduler's tables, in the layouts of `perf sched`. `json` is NULL for text. */
#pragma once

#include "analysis/waits/schedule.h"
#include "view/json.h"

/* Sorts the tasks, so nothing can be added afterwards. */
void latency_print(struct out *out, struct json *json, struct schedule *schedule);

void turns_print_heading(struct out *out);
void turn_print(struct out *out, struct json *json, const struct turn *turn);
