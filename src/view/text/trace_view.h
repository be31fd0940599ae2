/* System calls and their totals, in the layouts of `perf trace`. */
#pragma once

#include "analysis/waits/syscall_log.h"
#include "view/json.h"

/* Times count from `start`. */
void call_print_text(struct out *out, const struct finished_call *call, u64 start);
/* A line of its own. */
void call_print_json(struct out *out, const struct finished_call *call, u64 start);

/* Sorts the totals. `json` is NULL for text. */
void totals_print(struct out *out, struct json *json, const struct arch *arch,
                  syscall_totals *totals);
