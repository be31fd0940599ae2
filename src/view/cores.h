/* The shares of a hybrid CPU's kinds of core, as every view gives them. */
#pragma once

#include "profile/core_shares.h"
#include "view/json.h"

/* "97.0% cpu_core, 3.0% cpu_atom" */
void core_shares_put(buffer *line, const core_shares *shares, bool of_time);
/* "parts", unless there are none. `with_time` adds each one's share of the time on a CPU. */
void core_shares_put_json(struct json *json, const core_shares *shares, bool with_time);
