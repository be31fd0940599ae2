/* The tables of `ferv lock`. */
#pragma once

#include "analysis/waits/holders.h"
#include "view/json.h"

/* `json` is NULL for text. Otherwise each table is a member of the object that it has open. */
void locks_print(struct out *out, struct json *json, struct holders *holders, enum lock_order order,
                 u64 most_rows);
