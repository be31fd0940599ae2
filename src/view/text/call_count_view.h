/* A gmon.out's flat profile and callers. */
#pragma once

#include "analysis/stacks/call_counts.h"
#include "view/json.h"

/* `json` is NULL for text. */
void call_counts_print(struct out *out, struct json *json, const struct call_counts *counts,
                       bool demangles);
