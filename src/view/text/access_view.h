/* The tables of `mem report`. */
#pragma once

#include "analysis/code/accesses.h"
#include "view/json.h"

/* One table by `keys`, or with 0 the usual few. `json` is NULL for text, and else inside an array.
 */
void accesses_print(struct out *out, struct json *json, const struct accesses *accesses, u32 keys);
